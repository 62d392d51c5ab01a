import { spawnSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { acp } from "stepwell/agents";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { cli, project, startProcess } from "../support/cli.ts";
import { journalOf, openEngine, runToEnd, until } from "../support/engine.ts";
import { stores, tempDir } from "../support/stores.ts";
import { COUNT, doing, smallAgent, submit, turnsBy, untilDead, workflowOf } from "./support.ts";

// Each test starts up to four processes, which takes long on a busy machine.
vi.setConfig({ testTimeout: 120_000 });

async function begin(agent, options, ...turns) {
  const workflow = turnsBy({ runtime: "small", ...options }, ...turns);
  const engine = await openEngine({
    db: join(tempDir(), "db"),
    workflows: [workflow],
    agents: { small: acp(agent.launch) },
  });
  const { runId } = await engine.runs.start({ workflow });
  return { engine, runId, outcomes: () => engine.runs.wait(runId) };
}

test("one session serves a silent prompt, a nudge, an invalid answer and a valid one, and the next turn", async () => {
  vi.stubEnv("STEPWELL_API_KEY", "a-secret");
  vi.stubEnv("OUR_OWN_DB", "postgres://a-secret");
  onTestFinished(() => void vi.unstubAllEnvs());
  const agent = smallAgent();
  const first = doing({
    first: [["say", "Hm"], ["say", "m."], ["env"]],
    nudge: [submit({ count: "3" }), ["cost", 0.25], submit({ count: 3 })],
  });
  const second = doing({ first: [["cost", 0.5], submit("done")] });
  const { engine, runId, outcomes } = await begin(
    agent,
    { instructions: "Be brief." },
    { prompt: first, schema: COUNT },
    { prompt: second },
  );
  expect(await outcomes()).toMatchObject([
    { value: { count: 3 }, usage: { inputTokens: 20, outputTokens: 4, costUsd: 0.25 } },
    { value: "done", usage: { costUsd: 0.5 } },
  ]);
  expect(agent.logged("receipt")[0].receipt).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("count: must be integer") }],
  });
  const prompts = agent.logged("text");
  expect(prompts.map(({ text }) => text.startsWith("Be brief."))).toEqual([true, false, false]);
  expect(new Set(prompts.map(({ pid }) => pid)).size).toBe(1);
  expect(JSON.stringify(agent.logged("env"))).toMatch(/^(?!.*a-secret).*"PATH"/);
  expect(agent.logged("env")[0].env.TRACEPARENT).toContain((await engine.runs.get(runId)).run.traceId);
  const streamed = [];
  for await (const { chunk } of engine.runs.stream(runId)) streamed.push(chunk.type);
  expect(streamed.join(" ")).toBe("prompt text text prompt invalid answer prompt answer");
  const [, token] = /agent result (\S+)/.exec(prompts[0].text);
  expect(JSON.stringify(await journalOf(engine, runId))).not.toContain(token);
  await untilDead({ ...prompts[0], children: [] });
});

test("a cancel kills the agent, its process group and its children outside that", async () => {
  const agent = smallAgent();
  const { engine, runId } = await begin(agent, {}, { prompt: doing({ first: [["hang"]] }) });
  const hung = await until(() => agent.logged("children")[0], 50_000);
  await engine.runs.cancel(runId);
  await untilDead(hung);
  expect((await engine.runs.get(runId)).attempts[0].output.kind).toBe("cancelled");
});

test("an agent that dies between turns is resumed by the next", async () => {
  const agent = smallAgent();
  const workflow = workflowOf(async (wf) => {
    const opened = await wf.agents.open({ key: "a", runtime: acp(agent.launch) });
    await opened.run({ prompt: doing({ first: [submit("one")] }) });
    await wf.do("kill", async () => {
      const [{ pid }] = agent.logged("text");
      process.kill(pid, "SIGKILL");
      // A process that has not been reaped still takes signals.
      await until(() => spawnSync("ps", ["-p", String(pid)]).status !== 0);
    });
    return (await opened.run({ prompt: doing({ first: [submit("two")] }) })).outcome.value;
  });
  const engine = await openEngine({ db: join(tempDir(), "db"), workflows: [workflow] });
  expect(await runToEnd(engine, workflow)).toBe("two");
  expect(new Set(agent.logged("text").map(({ sessionId }) => sessionId)).size).toBe(1);
});

test("by default an agent may read, and is blocked by what it may not do", async () => {
  const agent = smallAgent();
  const asks = [
    { kind: "execute", rawInput: { command: "git diff main" } },
    { kind: "execute", title: "stepwell: submit_result", rawInput: { command: "touch x" } },
    { kind: "edit", locations: [{ path: "x" }] },
  ];
  const { outcomes } = await begin(
    agent,
    {},
    { prompt: doing({ first: asks.map((ask) => ["permit", ask]) }) },
  );
  expect(await outcomes()).toMatchObject([{ kind: "blocked" }]);
  expect(agent.logged("permission").map(({ permission }) => permission)).toEqual([
    "allow_once",
    "reject_once",
    "reject_once",
  ]);
});

test('allow: "ask" puts a change to a person', async () => {
  const agent = smallAgent();
  const prompt = doing({
    first: [["permit", { kind: "execute", rawInput: { command: "make" } }], submit("ok")],
  });
  const { engine, outcomes } = await begin(agent, { allow: "ask" }, { prompt });
  const request = await until(async () => (await engine.approvals.list()).approvals[0]);
  expect(request).toMatchObject({ kind: "permission", details: { command: "make" } });
  await engine.approvals.decide(request.approvalId, { decision: "approved", by: "lead@example.test" });
  await outcomes();
  expect(agent.logged("permission")).toMatchObject([{ permission: "allow_once" }]);
});

test.each([
  [
    "is missing",
    () => acp({ command: "no-such-agent" }),
    { reason: expect.stringContaining("Install it"), retryable: false },
  ],
  ["is logged out", () => acp(smallAgent("logged-out").launch), { login: expect.stringContaining("Log in") }],
  [
    "crashes",
    () => acp(smallAgent().launch),
    { reason: expect.stringContaining("exit code 9"), retryable: true },
  ],
  [
    "speaks another version of the protocol",
    () => acp(smallAgent("newer").launch),
    { reason: expect.stringContaining("speaks version 9"), retryable: false },
  ],
  ["has an unknown runtime", () => "clod", { reason: expect.stringContaining("claude, codex") }],
])("the turn of an agent that %s fails, and says why", async (_, runtime, outcome) => {
  const workflow = turnsBy({ runtime: runtime() }, { prompt: doing({ first: [["exit", 9]] }) });
  const engine = await openEngine({ db: join(tempDir(), "db"), workflows: [workflow] });
  expect(await runToEnd(engine, workflow)).toMatchObject([{ kind: "failed", ...outcome }]);
});

test("a new session is charged in full, though it has the id of an old one", async () => {
  const runtime = acp(smallAgent("forgetful").launch);
  const workflow = workflowOf(async (wf) => {
    for (const _ of [1, 2]) {
      const agent = await wf.agents.open({ key: "a", runtime });
      await agent.run({ prompt: doing({ first: [["cost", 0.25], submit("done")] }) });
      await agent.close();
    }
  });
  const engine = await openEngine({ db: join(tempDir(), "db"), workflows: [workflow] });
  await runToEnd(engine, workflow);
  expect((await engine.runs.list()).runs).toMatchObject([{ costUsd: 0.5 }]);
});

test("a program that does not speak the protocol is given up on", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout"], shouldAdvanceTime: true });
  const closing = new AbortController();
  onTestFinished(() => closing.abort() ?? void vi.useRealTimers());
  let message = "";
  acp({ command: "sleep", args: ["600"] })
    .open({ cwd: tempDir(), signal: closing.signal, lost() {} })
    .catch((error) => {
      message = error.message;
    });
  await until(() => vi.advanceTimersByTime(60_000) && message);
  expect(message).toMatch(/did not answer within 2m.*Check that its args/);
});

test("an agent that runs into a limit of its own is nudged, and the outcome names the limit", async () => {
  const agent = smallAgent("long-winded");
  const { outcomes } = await begin(agent, {}, { prompt: doing({}) });
  expect(await outcomes()).toMatchObject([
    { kind: "unanswered", reason: expect.stringMatching(/after a nudge.*limit on tokens/) },
  ]);
});

describe.each(stores)("after SIGKILL of the engine, on $name", (store) => {
  /** Runs a finished turn and then `moves`, kills the engine once the agent hangs, and starts it again. */
  async function crash(moves, meanwhile = async (_agent, _db) => {}) {
    const agent = smallAgent();
    const db = await store.newDb();
    const prompts = [doing({ first: [["say", "The word is plum."], submit("one")] }), doing(moves)];
    const cwd = project({
      "app.js": `import { createEngine, defineWorkflow } from "stepwell";
        import { acp } from "stepwell/agents";
        const workflow = defineWorkflow({ meta: { name: "w" }, async run(wf) {
          const agent = await wf.agents.open({ key: "a", runtime: acp(${JSON.stringify(agent.launch)}) });
          const values = [];
          for (const prompt of ${JSON.stringify(prompts)}) values.push((await agent.run({ prompt, timeout: "5m" })).outcome.value);
          return values;
        } });
        const engine = await createEngine({ db: process.argv[2], workflows: [workflow] });
        await engine.runs.start({ workflow, idempotencyKey: "k" });
        console.log(JSON.stringify(await engine.runs.wait("k")));
        await engine.close();`,
    });
    const start = () => startProcess(process.execPath, ["app.js", db], { cwd });
    const first = start();
    const hung = await until(() => agent.logged("children")[0], 50_000);
    await first.kill();
    await untilDead(hung);
    await meanwhile(agent, db);
    expect((await start().ended).json).toEqual(["one", "two"]);
    return agent.logged("text");
  }
  const hangs = { first: [["hang"]], resume: [submit("two")] };

  test("the open turn resumes its session under a new token, and the finished one is not asked again", async () => {
    const [, open, resumed, ...more] = await crash(hangs);
    expect([resumed.sessionId, more]).toEqual([open.sessionId, []]);
    expect(resumed.text).not.toContain("<transcript>");
    const stale = await cli(["agent", "result", /agent result (\S+)/.exec(open.text)[1], '"late"']);
    expect(stale).toMatchObject({ code: 1, stdout: expect.stringContaining("turn is over") });
  });

  // The rest does not depend on the store.
  if (store !== stores[0]) return;

  test("without the agent's files, the conversation is rebuilt from the transcript", async () => {
    const prompts = await crash(hangs, async ({ folder }) => {
      for (const name of readdirSync(folder)) if (name !== "log") rmSync(join(folder, name));
    });
    expect(prompts[2].text).toContain("[you said] The word is plum.");
  });

  test("an answer that was acknowledged stands", async () => {
    expect(await crash({ first: [submit("two"), ["hang"]] })).toHaveLength(2);
  });

  test("a question stays open, and a reply sent meanwhile reaches the agent", async () => {
    const moves = { first: [["ask_person", { question: "Which?" }], ["hang"]], reply: [submit("two")] };
    const prompts = await crash(moves, async (_, db) => {
      await (await openEngine({ db })).runs.signal("k", { event: "answer:a", payload: "the second" });
    });
    expect(prompts[2].text).toContain("The person replied: the second");
  });
});
