// What the command line says when a run needs somebody, and whether doing as it says works.
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { cli, MAIN, project, startCli, startProcess } from "../support/cli.ts";
import { openEngine } from "../support/engine.ts";

vi.setConfig({ testTimeout: 120_000 });

const LEAD = "lead@example.test";

const projectOf = (run, more = "") =>
  project({
    "w.ts": `import { defineWorkflow } from "stepwell";
export default defineWorkflow({ meta: { name: "w" }, ${more} run: ${run} });`,
  });

test("an approval is listed, and answered from another terminal but not from a pipe", async () => {
  const cwd = projectOf(`(wf) => wf.approval("sign-off", { approvers: ["${LEAD}"], details: { cents: 9 } })`);
  const env = { STEPWELL_PERSON: LEAD, TERM: "dumb" };
  const running = startCli(["run", "w.ts", "--key", "r1"], { cwd });
  const [, command] = await running.printed(/to answer: stepwell (approvals answer run_\w+)/);
  const [listed, piped] = await Promise.all([
    cli(["approvals", "r1"], { cwd }),
    cli(command.split(" "), { cwd, env, stdin: "yes\n" }),
  ]);
  expect(listed.stdout).toMatch(/run_\w+ +w +sign-off +lead@example.test +never +\{ cents: 9 \}/);
  expect(piped).toMatchObject({ code: 2, stderr: expect.stringContaining("Only a person") });
  // `script` gives the command a terminal, and types what it is sent.
  const line = `(echo 'no, too dear'; sleep 600) | script -qec '"${process.execPath}" "${MAIN}" ${command}' /dev/null`;
  await startProcess("sh", ["-c", line], { cwd, env }).printed(/Answered/);
  expect((await running.ended).json).toMatchObject({ decision: "rejected", by: LEAD, note: "too dear" });
});

test("a task says that its worker needs a server", async () => {
  const cwd = projectOf(`(wf) => wf.parallel([1, 2], () => wf.task("resize", { type: "image" }))`);
  const running = startCli(["run", "w.ts", "--db", "jobs.db"], { cwd });
  await running.printed(/resize \[1\]/);
  expect(running.output.match(/workers: .* stepwell serve --db jobs.db/g)).toHaveLength(1);
});

test("a run that has spent its cap goes on in a fork, with what it paid for", async () => {
  const step = `({ usage }) => { usage({ model: "m", inputTokens: 1, outputTokens: 1, costUsd: 1 }); return n; }`;
  const cwd = projectOf(
    `(wf) => wf.parallel([1, 2, 3], (n) => wf.do("ask", ${step}), { concurrency: 1 })`,
    "limits: { maxCostUsd: 2 },",
  );
  const { stderr } = await cli(["run", "w.ts"], { cwd });
  expect(stderr).not.toContain("undoing");
  const [, runId] = /stepwell runs fork (run_\w+)/.exec(stderr);
  const { runs } = await openEngine({ db: join(cwd, ".stepwell/stepwell.db") });
  const fork = await runs.fork(runId);
  expect((await cli(["run", "w.ts", "--continue", fork.runId], { cwd })).json).toEqual([1, 2, 3]);
  expect((await runs.get(fork.runId)).run.costUsd).toBe(1);
});
