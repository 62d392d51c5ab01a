import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { parseManifest } from "../../src/apps/manifest.ts";
import { readWrangler } from "../../src/cli/load/wrangler.ts";
import { resultOf } from "../../src/flows/reply.ts";
import { decode } from "../../src/values/codec.ts";
import { StepwellError } from "../../src/values/errors.ts";
import { tempDir } from "../support/stores.ts";
import { attempt, editedJson, editedText, fuzz, wordsOf } from "./support.ts";

const MARKS = [..."{}[]:,=.09", "12345678901234567890", "1e999"];

/** A document's text, with edits to its fields or to its characters. */
function textsOf(documents, words = []) {
  const sound = fc.constantFrom(...documents);
  return fc.oneof(
    {
      weight: 3,
      arbitrary: editedJson(sound, [...wordsOf(documents), ...words]).map((each) => JSON.stringify(each)),
    },
    editedText(
      sound.map((each) => JSON.stringify(each)),
      MARKS,
    ),
  );
}

const NOW = Date.parse("2027-01-01T00:00:00Z");
const ANSWERS = [
  { next: "b", state: { id: 7 }, sleep: "1d" },
  { next: "b", until: "2027-01-04T09:00:00+01:00" },
  { next: "b", wait: { event: "paid", timeout: "30s", otherwise: "late" } },
  { retry: "5m", state: [1] },
  { done: true, output: "ok" },
  { fail: "no" },
];

fuzz("a flow's answer is kept as it came, or fails the run with a remedy", 1500, textsOf(ANSWERS), (text) => {
  const body = Buffer.from(text);
  const { output, error } = resultOf({ status: 200, body }, { step: "a", retried: 0 }, 0, NOW);
  if (error?.code === "flow_failed") return true;
  return attempt(["invalid_answer"], () => {
    if (error) {
      expect(error.message).toMatch(/\. (Give|Use|Name|Send|It is not JSON)/);
      throw new StepwellError(error.code, error.message);
    }
    expect(JSON.stringify(decode(output))).toBe(JSON.stringify(JSON.parse(new TextDecoder().decode(body))));
  });
});

const MANIFEST = {
  app: "shop",
  server: "./server.js",
  flows: [{ name: "order", step_timeout: "5m", retries: 3 }],
  connections: [{ slug: "pay", hosts: ["api.example.test"], kind: "bearer" }],
  schedules: [
    { name: "nightly", cron: "0 3 * * 1-5", timezone: "Europe/Oslo", flow: "order", input: { a: 1 } },
  ],
  public_paths: ["/hooks/*"],
  quotas: { stepsAtOnce: 5 },
};

fuzz(
  "a manifest is read or refused",
  500,
  textsOf([MANIFEST], ["* ", "L ", "31 2 ", "/0", "@daily", "#"]),
  async (text) => {
    const manifest = await attempt(["invalid_manifest"], () => parseManifest(Buffer.from(text)));
    if (manifest)
      expect(await parseManifest(Buffer.from(`\ufeff${text}\r\n`.replace(/^\ufeff+/, "\ufeff")))).toEqual(
        manifest.value,
      );
    return manifest;
  },
);

const WRANGLER = {
  name: "shop",
  main: "src/index.ts",
  vars: { REGION: "eu" },
  workflows: [
    { name: "order", binding: "ORDER", class_name: "Order", limits: { steps: 10 }, schedules: ["0 3 * * *"] },
  ],
  exports: { Refund: { type: "workflow", name: "refund", concurrency: { limit: 2 } } },
  durable_objects: { bindings: [{ name: "ROOM" }] },
  kv_namespaces: [{ binding: "CACHE" }],
  env: { staging: { vars: { REGION: "us" } } },
};
const wranglers = fc.oneof(
  fc.tuple(fc.constant("wrangler.jsonc"), textsOf([WRANGLER])),
  fc.tuple(fc.constant("wrangler.toml"), editedText(fc.constant(stringify(WRANGLER)), MARKS)),
);
let folder: string;

fuzz("a Wrangler file gives named workflows, or is refused", 300, wranglers, async ([name, text]) => {
  folder ??= tempDir();
  writeFileSync(join(folder, name), text);
  const config = await attempt(["invalid_syntax", "invalid_config"], () => readWrangler(join(folder, name)));
  for (const { className, options } of config?.value.workflows ?? [])
    expect([typeof className, typeof options.name]).toEqual(["string", "string"]);
  return config;
});

test.each(["\n", "\r\n", "\r"])(
  "every secret is read past blank lines and indented comments, with %j",
  async (end) => {
    const dir = tempDir();
    const lines = ["\ufeffA=1", "  ", 'B="two', '  lines"', "  # note", "export C=3", "  # D=4", "\tE=5"];
    writeFileSync(join(dir, ".dev.vars"), lines.join(end));
    writeFileSync(join(dir, "wrangler.json"), "{}");
    expect((await readWrangler(join(dir, "wrangler.json"))).env).toEqual({
      A: "1",
      B: "two\n  lines",
      C: "3",
      E: "5",
    });
  },
);
