import { join } from "node:path";
import { APICallError, simulateReadableStream, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { model } from "stepwell/agents";
import { expect, test } from "vitest";
import { z } from "zod";
import { journalOf, openEngine, runToEnd, until } from "../support/engine.ts";
import { tempDir } from "../support/stores.ts";
import { COUNT, turnsBy, workflowOf } from "./support.ts";

const finish = {
  type: "finish",
  finishReason: { unified: "stop" },
  usage: { inputTokens: { total: 10 }, outputTokens: { total: 2 } },
};
const says = (delta) => [
  { type: "text-start", id: "t" },
  { type: "text-delta", id: "t", delta },
  { type: "text-end", id: "t" },
];
const calls = (toolName, input) => [
  { type: "tool-call", toolCallId: crypto.randomUUID(), toolName, input: JSON.stringify(input) },
];
const submits = (count) => calls("submit_result", { result: { count } });

/** Gives each reply in turn. A reply may be a function, to throw or to hang. */
function mockModel(...replies) {
  return new MockLanguageModelV3({
    async doStream(options) {
      const reply = replies.shift();
      const chunks = [...(typeof reply === "function" ? await reply(options) : reply), finish];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  });
}

async function engineFor(runtime, db = join(tempDir(), "db")) {
  const workflow = turnsBy({ runtime }, { schema: COUNT });
  return { workflow, db, engine: await openEngine({ db, workflows: [workflow] }) };
}

/** What a reader is left with, once it has dropped what was withdrawn. */
async function shownBy(entries) {
  let shown = [];
  for await (const entry of entries)
    shown = entry.reset ? shown.filter(({ op }) => op !== entry.op) : [...shown, entry];
  return shown.map(({ chunk }) => chunk);
}

test("a turn that moves to another engine repeats no finished model call or tool call", async () => {
  const keys = [];
  const look = tool({
    inputSchema: z.object({}),
    execute: (_, { idempotencyKey }) => `seen ${keys.push(idempotencyKey)}`,
  });
  const hang = ({ abortSignal }) => new Promise((_, reject) => abortSignal.addEventListener("abort", reject));
  const mock = mockModel(calls("look", {}), hang, says("Thinking."), submits("x"), submits(2));
  const runtime = model(mock, { tools: { look } });
  const { engine, workflow, db } = await engineFor(runtime);
  const { runId } = await engine.runs.start({ workflow });
  await until(() => mock.doStreamCalls.length === 2);
  await engine.close({ grace: 0 });
  const second = (await engineFor(runtime, db)).engine;
  expect(await second.runs.wait(runId)).toMatchObject([{ value: { count: 2 }, usage: { inputTokens: 40 } }]);
  expect(keys).toEqual([expect.any(String)]);
  expect(mock.doStreamCalls[2].prompt).toEqual(mock.doStreamCalls[1].prompt);
  expect(JSON.stringify(mock.doStreamCalls[4].prompt)).toMatch(
    /seen 1.*Thinking.*stopped without.*must be integer/,
  );
});

test("a reply that breaks off is withdrawn, its tool call is never made, and both attempts are charged", async () => {
  let made = 0;
  const look = tool({ inputSchema: z.object({}), execute: () => ++made });
  const broken = [...says("Half"), ...calls("look", {}), { type: "error", error: new Error("cut") }];
  const mock = mockModel(broken, [...says("Whole"), ...submits(1)]);
  const { engine, workflow } = await engineFor(
    model(mock, { tools: { look }, modelStep: { retries: { delay: 0 } } }),
  );
  const { runId } = await engine.runs.start({ workflow });
  expect(await engine.runs.wait(runId)).toMatchObject([{ answered: true, usage: { inputTokens: 20 } }]);
  const shown = await shownBy(engine.runs.stream(runId));
  expect(shown.flatMap((chunk) => (chunk.type === "text" ? chunk.text : []))).toEqual(["Whole"]);
  expect(made).toBe(0);
});

test("a tool that needs approval is refused by default", async () => {
  let made = 0;
  const pay = tool({ inputSchema: z.object({}), needsApproval: true, execute: () => ++made });
  const { engine, workflow } = await engineFor(
    model(mockModel(calls("pay", {}), says("No."), says("No.")), { tools: { pay } }),
  );
  expect([await runToEnd(engine, workflow), made]).toMatchObject([[{ kind: "blocked" }], 0]);
});

test.each([
  ["asks a person", { pay: "user-approval" }, "read", false],
  ["asks a person, where all is allowed", { pay: "user-approval" }, "all", true],
  ["denies it by its input", { pay: ({ cents }) => cents > 5 && { type: "denied" } }, "all", false],
  ["denies every tool", ({ toolCall }) => (toolCall.toolName === "pay" ? "denied" : undefined), "all", false],
  ["names only another tool", { refund: "denied" }, "read", true],
])("a tool gets its context, and obeys a toolApproval that %s", async (_, toolApproval, allow, runs) => {
  const seen = [];
  const pay = tool({
    inputSchema: z.object({ cents: z.number() }),
    contextSchema: z.object({ account: z.string().default("main") }),
    execute: (_, { context }) => seen.push(context),
  });
  const settings = { toolApproval, toolsContext: { pay: {} } };
  const runtime = model(mockModel(calls("pay", { cents: 9 }), submits(1)), { tools: { pay }, settings });
  const workflow = turnsBy({ runtime, allow }, { schema: COUNT });
  const engine = await openEngine({ db: join(tempDir(), "db"), workflows: [workflow] });
  expect(await runToEnd(engine, workflow)).toMatchObject([{ answered: true }]);
  expect(seen).toEqual(runs ? [{ account: "main" }] : []);
});

test("cached tokens are reported as such", async () => {
  const usage = { ...finish.usage, inputTokens: { total: 10, cacheRead: 8 } };
  const mock = new MockLanguageModelV3({
    doStream: { stream: simulateReadableStream({ chunks: [...submits(1), { ...finish, usage }] }) },
  });
  const { engine, workflow } = await engineFor(model(mock));
  const { runId } = await engine.runs.start({ workflow });
  await engine.runs.wait(runId);
  const reports = (await journalOf(engine, runId)).filter(({ kind }) => kind === "usage");
  expect(reports).toMatchObject([{ usage: { inputTokens: 10, cacheReadTokens: 8 } }]);
});

test("a refused key fails the turn at once, and says what to do", async () => {
  const refuse = () =>
    Promise.reject(new APICallError({ message: "Bad key", url: "", requestBodyValues: {}, statusCode: 401 }));
  const { engine, workflow } = await engineFor(model(mockModel(refuse)));
  expect(await runToEnd(engine, workflow)).toMatchObject([
    { kind: "failed", retryable: false, login: expect.stringContaining("API key") },
  ]);
});

test("a retry asks a model that gave no answer again, and repeats no tool call", async () => {
  let made = 0;
  const look = tool({ inputSchema: z.object({}), execute: () => `seen ${++made}` });
  const mock = mockModel(calls("look", {}), says("Hm."), [], submits(3));
  const workflow = workflowOf(async (wf) => {
    const agent = await wf.agents.open({ key: "a", runtime: model(mock, { tools: { look } }) });
    const { outcome } = await agent.run({ prompt: "Count.", schema: COUNT });
    return outcome.answered ? outcome.value : wf.stop(outcome.kind);
  });
  const engine = await openEngine({ db: join(tempDir(), "db"), workflows: [workflow] });
  const { runId } = await engine.runs.start({ workflow });
  await expect(engine.runs.wait(runId)).rejects.toThrow(/unanswered/);
  await engine.runs.retry(runId);
  expect([await engine.runs.wait(runId), made]).toEqual([{ count: 3 }, 1]);
  expect(JSON.stringify(mock.doStreamCalls[3].prompt)).toMatch(/Count.*seen 1.*Hm/);
});

test("a reader sees each reply once and in order after its turn moves to another engine", async () => {
  const hang = ({ abortSignal }) => new Promise((_, reject) => abortSignal.addEventListener("abort", reject));
  const mock = mockModel(says("One."), hang, [...says("Two."), ...submits(2)]);
  const { engine, workflow, db } = await engineFor(model(mock));
  const { runId } = await engine.runs.start({ workflow });
  await until(() => mock.doStreamCalls.length === 2);
  await engine.close({ grace: 0 });
  const second = (await engineFor(model(mock), db)).engine;
  expect((await shownBy(second.runs.stream(runId))).map(({ kind, text }) => kind ?? text)).toEqual([
    ...["first", "One.", "nudge", "resume", "Two."],
    undefined,
  ]);
});

test("a live reader that saw half a reply and half a tool call ends with only the good reply", async () => {
  let made = 0;
  const look = tool({ inputSchema: z.object({}), execute: () => ++made });
  const seen = [];
  const halfCall = [
    { type: "tool-input-start", id: "c", toolName: "look" },
    { type: "tool-input-delta", id: "c", delta: "{" },
  ];
  const broken = [...says("Half"), ...halfCall, { type: "error", error: new Error("cut") }];
  const whole = () =>
    until(() => seen.some(({ chunk }) => chunk?.text === "Half")).then(() => [
      ...says("Whole"),
      ...submits(1),
    ]);
  const { engine, workflow } = await engineFor(
    model(mockModel(broken, whole), { tools: { look }, modelStep: { retries: { delay: 0 } } }),
  );
  const { runId } = await engine.runs.start({ workflow });
  for await (const entry of engine.runs.stream(runId)) seen.push(entry);
  const texts = seen.flatMap(({ chunk, attempt }) => (chunk?.type === "text" ? [[chunk.text, attempt]] : []));
  expect(texts).toEqual([
    ["Half", 1],
    ["Whole", 2],
  ]);
  expect(await shownBy(seen)).toMatchObject([{ type: "prompt" }, { text: "Whole" }, { type: "answer" }]);
  const { attempts } = await engine.runs.get(runId);
  expect([made, attempts.flatMap(({ usage }) => usage).length]).toEqual([0, 2]);
});

test("a sensitive tool's output reaches the model and no reader", async () => {
  const look = tool({ inputSchema: z.object({}), execute: () => "hunter2" });
  const mock = mockModel(calls("look", {}), submits(1));
  const { engine, workflow } = await engineFor(
    model(mock, { tools: { look }, toolStep: { sensitive: true } }),
  );
  const { runId } = await engine.runs.start({ workflow });
  const shown = [await shownBy(engine.runs.stream(runId)), await journalOf(engine, runId)];
  expect(JSON.stringify([shown, await engine.runs.get(runId)])).not.toContain("hunter2");
  expect(JSON.stringify(mock.doStreamCalls[1].prompt)).toContain("hunter2");
  expect(() => model(mock, { modelStep: { sensitive: true } })).toThrow(/modelStep.sensitive/);
});
