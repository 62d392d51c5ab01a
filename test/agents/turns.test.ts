import { DeadlineExceededError } from "stepwell";
import { answer, noAnswer, scripted, testWorkflow } from "stepwell/testing";
import Type from "typebox";
import { expect, test } from "vitest";
import { z } from "zod";
import longJob from "../../examples/agents/long-job.ts";
import review from "../../examples/agents/review.ts";
import { turnsBy, workflowOf } from "./support.ts";

const MINUTE = 60_000;
const play = (script, ...turns) =>
  testWorkflow(turnsBy({}, ...turns), { agents: { a: script }, checkReplay: true });
const kinds = ({ output }) => output.map(({ kind }) => kind);
const open = (wf, key = "a") => wf.agents.open({ key, runtime: "claude" });

test("an answer comes back as its schema makes it, and the prompt carries that schema", async () => {
  const schema = z.object({ day: z.string().transform((day) => new Date(day)) });
  const usage = { model: "m", inputTokens: 3, outputTokens: 4, costUsd: 0.5 };
  const { output, turnsOf, run } = await play(answer({ day: "2030-01-01" }).spending(usage), { schema });
  expect(output).toEqual([
    {
      kind: "answered",
      answered: true,
      value: { day: new Date("2030-01-01") },
      usage: { inputTokens: 3, outputTokens: 4, costUsd: 0.5 },
    },
  ]);
  expect(turnsOf("a")[0].text).toContain('"required":["day"]');
  expect(run.costUsd).toBe(0.5);
});

test("a silent agent is nudged once by default, in our words if given, and not at all if told", async () => {
  const result = await play(noAnswer.silent(), {}, { nudge: { prompt: "Anything?" } }, { nudge: false });
  expect(kinds(result)).toEqual(["unanswered", "unanswered", "unanswered"]);
  expect(result.turnsOf("a").map(({ nudge }) => nudge)).toEqual([false, true, false, true, false]);
  expect(result.turnsOf("a")[3].text).toMatch(/^Anything\?\n\n.*submit_result/);
  expect(result.elapsedMs).toBe(0);
});

test("an agent that lingers gets 30 quiet seconds, then two minutes", async () => {
  const result = await play(scripted(noAnswer.silent(), { lingers: true }), {});
  expect([kinds(result), result.elapsedMs]).toEqual([["unanswered"], 150_000]);
});

test("waiting holds off each nudge, and never moves the deadline", async () => {
  const result = await play(noAnswer.waiting("a build"), { timeout: "5m" });
  expect([kinds(result), result.elapsedMs, result.turnsOf("a").length]).toEqual([
    ["timed-out"],
    5 * MINUTE,
    3,
  ]);
});

test.each([
  ["silent", "unanswered", true],
  ["blocked", "blocked", true],
  ["interrupted", "cancelled", true],
  ["timedOut", "timed-out", false],
  ["failed", "failed", false],
  ["needsLogin", "failed", false],
])("after noAnswer.%s, the turn is %s and the agent being open is %s", async (move, kind, staysOpen) => {
  const { run, attempts } = await play([noAnswer[move](), answer("yes")], {}, {});
  expect(attempts[0].output).toMatchObject({ kind, answered: false });
  expect(run.error?.code ?? run.output[1].value).toBe(staysOpen ? "yes" : "agent_closed");
});

test("turns queue, and the queueing counts against their timeout", async () => {
  const workflow = workflowOf(async (wf) => {
    const agent = await open(wf);
    const turns = ["1h", "15m", "1h"].map((timeout) => agent.run({ prompt: "Go.", timeout }));
    return (await Promise.all(turns)).map(({ outcome }) => outcome);
  });
  const result = await testWorkflow(workflow, {
    agents: { a: answer("ok").after("10m") },
    checkReplay: true,
  });
  expect([kinds(result), result.elapsedMs]).toEqual([["answered", "timed-out", "cancelled"], 15 * MINUTE]);
});

test("a group's deadline times its turn out and closes that agent, and later items never start", async () => {
  const workflow = workflowOf(async (wf) => {
    const agent = await open(wf);
    const each = async (key) =>
      (await open(wf, key)).run({ prompt: "Go.", schema: Type.String(), timeout: "1h" });
    const error = await wf
      .parallel(["a", "b"], each, { concurrency: 1, timeout: "20m" })
      .catch((error) => error);
    expect(error).toBeInstanceOf(DeadlineExceededError);
    expect(() => agent.run({ prompt: "More." })).toThrow(/is closed/);
  });
  const { run, attempts, elapsedMs } = await testWorkflow(workflow, {
    agents: { "*": noAnswer.hang() },
    checkReplay: true,
  });
  expect([run.error, elapsedMs]).toEqual([null, 20 * MINUTE]);
  expect(attempts).toMatchObject([{ agent: "a", output: { kind: "timed-out" } }]);
});

test("the run's deadline wins over a turn's later one", async () => {
  const options = { agents: { a: noAnswer.hang() }, timeout: "2m" };
  const { run, attempts } = await testWorkflow(turnsBy({}, { timeout: "1h" }), options);
  expect([run.status, attempts[0].output.kind]).toEqual(["timed_out", "timed-out"]);
});

test("an agent that loses a race stays open, and close() cancels its turn", async () => {
  const workflow = workflowOf(async (wf) => {
    const agent = await open(wf);
    await wf.race({ turn: () => agent.run({ prompt: "Go." }), timer: () => wf.sleep("first", "1m") });
    const turn = agent.run({ prompt: "Again." });
    await wf.sleep("second", "1m");
    await agent.close();
    return [(await turn).outcome];
  });
  const result = await testWorkflow(workflow, { agents: { a: noAnswer.hang() }, checkReplay: true });
  expect([kinds(result), result.turnsOf("a").length]).toEqual([["cancelled"], 2]);
});

const curious = answer(({ kind, text }) =>
  kind === "reply" ? text.split("\n")[0] : noAnswer.asks("Which?"),
);
const decide = async ({ approvals }) => {
  const [{ approvalId, details }] = (await approvals.list()).approvals;
  expect(details).toEqual({ agent: "a", question: "Which?" });
  await approvals.decide(approvalId, { decision: "approved", value: "blue", by: "lead@example.test" });
};

test.each([
  ["a signal", { event: "answer:a", payload: "blue" }],
  ["the approvals", { act: decide }],
])("a turn's clock stops for a question, which is answered by %s", async (_, event) => {
  const options = { agents: { a: curious }, events: [{ at: "2d", ...event }] };
  const { output } = await testWorkflow(turnsBy({}, { timeout: "1m" }), options);
  expect(output[0].value).toBe("The person replied: blue");
});

test("a question does not stop the deadline around its turn", async () => {
  const { run } = await testWorkflow(turnsBy({}, { timeout: "1m" }), {
    agents: { a: curious },
    timeout: "1h",
  });
  expect(run.endedAt - run.createdAt).toBe(60 * MINUTE);
});

test("a test fails on an agent with no script, a list that runs out, or an answer that does not fit", async () => {
  await expect(testWorkflow(turnsBy({}, {}))).rejects.toThrow(/"a" has no script/);
  await expect(play([answer("one")], {}, {})).rejects.toThrow(/no move for turn 2/);
  await expect(play(answer(7), {})).rejects.toThrow(/must be a string/);
});

test.each([
  [{ prompt: "" }, /prompt of a turn/],
  [{ timout: "1m" }, /unknown key "timout"/],
  [{ timeout: "soon" }, /not a duration/],
  [{ schema: z.date() }, /no JSON Schema/],
])("a mistaken turn is refused by name: %#", async (turn, message) => {
  expect((await play(answer("x"), turn)).run.error.message).toMatch(message);
});

test("the review example keeps the work of those who were in time", async () => {
  const concerns = [{ file: "a.ts", concern: "No test", serious: false }];
  const agents = { "claude-1": answer({ concerns }).after("3m"), "codex-2": noAnswer.hang() };
  const { output } = await testWorkflow(review, {
    input: { minutes: 15, runtimes: ["claude", "codex"] },
    agents,
  });
  expect(output).toEqual({ reviewers: 1, concerns });
});

test("the long job example works for an hour and no longer", async () => {
  const agents = { worker: answer({ did: "a piece", finished: false }).after("25m") };
  const { output, elapsedMs } = await testWorkflow(longJob, {
    input: { job: "Tidy", runtime: "claude" },
    agents,
  });
  expect([output.done.length, elapsedMs]).toEqual([2, 60 * MINUTE]);
});
