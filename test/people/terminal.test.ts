import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, MAIN, project, startCli, startProcess } from "../support/cli.ts";
import { openEngine } from "../support/engine.ts";

const LEAD = "lead@example.test";

const SOURCE = `import { defineWorkflow } from "stepwell";
export default defineWorkflow({
  meta: { name: "budget" },
  async run(wf) {
    const cap = await wf.approval("cap", { details: { team: "ops" }, schema: { type: "integer" } });
    const own = await wf.approval("own", { notBy: ["${LEAD}"] });
    return [cap, own].map(({ decision, by, note, value }) => [decision, by, note, value].join("|"));
  },
});`;

test("the person at the terminal is asked, under the same rules and the same name", async () => {
  const cwd = project({ "w.ts": SOURCE });
  const typed = ["maybe", "yes", '"ten"', "y, within plan", "10"].join("\n");
  // `script` gives the command a terminal, and types what it is sent.
  const line = `(echo '${typed}'; sleep 600) | script -qec '"${process.execPath}" "${MAIN}" run w.ts' /dev/null`;
  const running = startProcess("sh", ["-c", line], { cwd, env: { STEPWELL_PERSON: LEAD, TERM: "dumb" } });
  await running.printed(/You are not asked about "own": lead@example.test may not decide/);
  expect(running.output).toMatch(/asks you, lead@example.test, for "cap":[\s\S]*"team": "ops"/);
  const engine = await openEngine({ db: join(cwd, ".stepwell/stepwell.db") });
  const [{ approvalId, runId }] = (await engine.approvals.list()).approvals;
  await engine.approvals.decide(approvalId, { decision: "rejected", by: "second@example.test" });
  expect(await engine.runs.wait(runId)).toEqual([
    `approved|${LEAD}|within plan|10`,
    "rejected|second@example.test||",
  ]);
  const { entries } = (await cli(["audit", "--json"], { cwd })).json;
  expect(entries.map(({ who, outcome }) => [who.email, outcome === "allowed"])).toEqual([
    [LEAD, true],
    [LEAD, false],
  ]);
  expect((await cli(["runs", "show", runId], { cwd })).stdout).toContain(`cap, approved by ${LEAD}`);
});

test("a pipe is nobody, and approves nothing", async () => {
  const cwd = project({ "w.ts": SOURCE });
  const running = startCli(["run", "w.ts"], { cwd, stdin: "yes\n10\n", env: { STEPWELL_PERSON: LEAD } });
  await running.printed(/for a person to answer/);
  expect((await running.kill("SIGTERM")).output).not.toContain("asks you");
  const engine = await openEngine({ db: join(cwd, ".stepwell/stepwell.db") });
  expect((await engine.approvals.list()).approvals).toMatchObject([{ name: "cap" }]);
});
