import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, project, writeFiles } from "../support/cli.ts";
import { openEngine } from "../support/engine.ts";
import { effectsIn, source } from "./workflows.ts";

// True only if the file's error class is the engine's.
const WORKFLOW = `defineWorkflow({
  meta: { name: "job" },
  run: (wf) => wf.do("a", () => { throw new NonRetryableError(word); }).catch((e) => e instanceof NonRetryableError && e.message),
})`;
const TYPESCRIPT = `
  import { defineWorkflow, NonRetryableError } from "stepwell";
  import { word } from "./word.js";
  export default ${WORKFLOW};`;
const COMMON = `
  const { defineWorkflow, NonRetryableError } = require("stepwell");
  const { word } = require("./word");
  module.exports = ${WORKFLOW};`;

test.for([
  [
    "TypeScript as Windows saves it, in an ESM project",
    '{"type":"module"}',
    "job #1.ts",
    `\ufeff${TYPESCRIPT.replaceAll("\n", "\r\n")}`,
  ],
  ["TypeScript in a CommonJS project", "{}", "job.ts", TYPESCRIPT],
  ["plain CommonJS", "{}", "job.js", COMMON],
])("%s loads, and gets the running copy of stepwell", async ([, manifest, file, text]) => {
  const cwd = project({
    "package.json": manifest,
    [file]: text,
    "word.ts": 'enum W { A = "ours" }; export const word: string = W.A;',
  });
  rmSync(join(cwd, "node_modules/stepwell"));
  writeFiles(cwd, { "node_modules/stepwell/index.js": 'throw new Error("another copy");' });
  expect(await cli(["run", file], { cwd })).toMatchObject({ code: 0, stdout: '"ours"\n' });
});

test("in a folder, scripts, tests and builds are not run", async () => {
  const stray = 'import { appendFileSync } from "node:fs"; appendFileSync("effects", "stray");';
  const cwd = project({
    "src/deep/job.ts": source(""),
    "src/seed.ts": stray,
    "src/job.test.ts": `${stray} // defineWorkflow`,
    "dist/job.js": `${stray} // defineWorkflow`,
  });
  await openEngine({ db: join(cwd, "a.db") });
  expect([(await cli(["check", ".", "--db", "a.db"], { cwd })).code, effectsIn(cwd)]).toEqual([0, []]);
});

test.for([
  ["is missing", undefined, /There is no file job\.ts/],
  ["has a syntax error", "const a = 1;\nconst = ;", /job\.ts:2:6/],
  ["throws", '\nthrow new Error("no API key");', /no API key\n +at .*job\.ts:2/],
  ["exports no workflow", "export default 1;", /holds no workflow/],
])("a file that %s is refused by name", async ([, text, message]) => {
  const { code, stderr } = await cli(["run", "job.ts"], { cwd: project(text && { "job.ts": text }) });
  expect(code).toBe(2);
  expect(stderr).toMatch(message);
  expect(stderr).not.toContain("node_modules");
});
