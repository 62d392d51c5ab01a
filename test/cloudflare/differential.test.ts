import { readFileSync } from "node:fs";
import { Miniflare } from "miniflare";
import { expect, it, onTestFinished } from "vitest";
import { project, startProcess } from "../support/cli.ts";

const source = readFileSync(new URL("fixtures/cases.js", import.meta.url), "utf8");
const vars = { GREETING: "hello" };

async function onCloudflare() {
  const miniflare = new Miniflare({
    ...{ host: "127.0.0.1", cf: false, modules: true, script: source, name: "cases" },
    compatibilityDate: "2026-04-01",
    bindings: vars,
    workflows: { CASES: { name: "cases", className: "Cases" } },
    handleRuntimeStdio: (...streams) => streams.map((stream) => stream.resume()),
  });
  onTestFinished(() => miniflare.dispose());
  return JSON.parse(await (await miniflare.dispatchFetch("http://localhost/")).text());
}

async function onStepwell() {
  const cwd = project({
    "cases.js": source.replace(/cloudflare:\w+/g, "stepwell/cloudflare"),
    "main.js": `import { createEngine } from "stepwell";
      import { binding, fromEntrypoint } from "stepwell/cloudflare";
      import worker, { Cases } from "./cases.js";
      const cases = fromEntrypoint(Cases, { env: ${JSON.stringify(vars)} });
      const engine = await createEngine({ workflows: [cases] });
      console.log(await (await worker.fetch(null, { CASES: binding(engine, cases) })).text());
      await engine.close();`,
  });
  const ended = await startProcess(process.execPath, ["main.js"], { cwd }).ended;
  expect(ended.stderr).toBe("");
  return ended.json;
}

it("gives the outputs and the order of steps that Cloudflare's local engine gives", async () => {
  const [theirs, ours] = await Promise.all([onCloudflare(), onStepwell()]);
  expect(ours).toEqual(theirs);
  expect(Object.values(theirs).filter(({ status }) => status === "complete")).toHaveLength(11);
}, 90_000);
