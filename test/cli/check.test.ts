import { readFileSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { cli, project } from "../support/cli.ts";
import { openEngine, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { effectsIn, projectOf, source } from "./workflows.ts";

const workflowNamed = (name, version = 1) =>
  defineWorkflow({
    meta: { name, version },
    async run(wf, extra) {
      await wf.do("charge", () => 1);
      if (extra) await wf.do("gift wrap", () => 1);
      await wf.waitForEvent("delivery", { type: "delivered" });
    },
  });

/** Leaves each `[project, workflow, input]` waiting, and closes the database. */
async function park(options, starts) {
  const engine = await openEngine({
    ...options,
    workflows: [...new Set(starts.map(([, workflow]) => workflow))],
  });
  const runIds = await Promise.all(
    starts.map(async ([name, workflow, input]) => {
      const { runs } = engine.project(name);
      const { runId } = await runs.start({ workflow, input });
      await until(async () => (await runs.get(runId)).run.phase === "waiting");
      return runId;
    }),
  );
  await engine.close();
  return runIds;
}

const job = workflowNamed("job");
const WITHOUT_WRAPPING = `
  console.log("replaying");
  await wf.do("charge", () => effect("charge"));
  await wf.waitForEvent("delivery", { type: "delivered" });
  await wf.do("added later", () => effect("added later"));`;

describe.each(stores)("on $name", (store) => {
  test("finds the blocked runs of every project, and those whose version is gone", async () => {
    const db = await store.newDb();
    const [, wrapped, stranded] = await park({ db }, [
      ["default", job, false],
      ["shop", job, true],
      ["default", workflowNamed("job", 2), false],
      ["default", workflowNamed("unrelated"), false],
    ]);
    const cwd = projectOf(WITHOUT_WRAPPING);
    const { code, json } = await cli(["check", ".", "--db", db, "--json"], { cwd });
    expect([code, effectsIn(cwd)]).toEqual([1, []]);
    expect(json).toMatchObject({ checked: 3, skipped: [{ workflow: "unrelated", runs: 1 }] });
    expect(Object.fromEntries(json.blocked.map((found) => [found.runId, found]))).toEqual({
      [wrapped]: expect.objectContaining({ project: "shop", step: "step:gift wrap#1" }),
      [stranded]: expect.objectContaining({
        step: null,
        reason: expect.stringContaining("version 2 of job"),
      }),
    });
  });
});

test("compatible code passes, in an encrypted database that stays the same byte for byte", async () => {
  const cwd = project({ "flows/job.ts": source(WITHOUT_WRAPPING) });
  const [db, key] = [join(cwd, "a.db"), "k".repeat(32)];
  await park({ db, encryptionKeys: [key] }, Array(450).fill(["default", job, false]));
  const before = readFileSync(db);
  const result = await cli(["check", "flows", "--db", db], { cwd, env: { STEPWELL_ENCRYPTION_KEYS: key } });
  expect(result).toMatchObject({ code: 0, stdout: "Checked 450 unfinished runs: none would be blocked.\n" });
  expect(readFileSync(db).equals(before)).toBe(true);
  expect(effectsIn(cwd)).toEqual([]);
});

test("it warns of code that may not replay, and refuses to pass without a database", async () => {
  const cwd = projectOf('if (Math.random() > 0.5) await wf.do("lucky", () => 1);');
  const { code, stderr } = await cli(["check", "job.ts"], { cwd });
  expect(code).toBe(2);
  expect(stderr).toMatch(/^job\.ts:\d+:\d+: warning: .*\[unstable_path\]\nerror: There is no database/);
});

test("a file that crashes the parser costs the check only its warnings", async () => {
  const cwd = project({
    "job.mjs": `import { defineWorkflow } from "stepwell";
      export default defineWorkflow({ meta: { name: "job" }, async run(wf) { await (await import("./deep.mjs")).go(wf); } });`,
    "deep.mjs": `export const go = (wf) => ${"[".repeat(100_000)}${"]".repeat(100_000)};`,
  });
  const { code, stderr } = await cli(["check", "job.mjs"], { cwd });
  expect(stderr).toMatch(/job\.mjs was not searched for warnings.*crashed\.\nerror: There is no database/);
  expect(code).toBe(2);
});
