import { randomUUID } from "node:crypto";
import { setTimeout as pause } from "node:timers/promises";
import { defineWorkflow } from "stepwell";
import { attempts, testWorkflow } from "stepwell/testing";
import { expect, test } from "vitest";

let count = 0;
const flow = (run) => defineWorkflow({ meta: { name: `flow-${count++}` }, run });
const check = (run, options = {}) => testWorkflow(flow(run), { checkReplay: true, ...options });
const echo = flow(async (_, input) => input);
let executions = 0;

test.each([
  [
    "a random branch",
    (wf) => wf.do(Math.random() < 0.5 ? "heads" : "tails", () => 1),
    /has the step "(heads|tails)"/,
  ],
  ["a name from a counter", (wf) => wf.do(`step ${executions++}`, () => 1), /asks for "step \d+" instead/],
  ["a random output", async () => randomUUID(), /The run ended with .* and its replay with/],
  ["the real clock", (wf) => wf.sleep("s", 1).then(() => process.hrtime.bigint()), /The run ended with/],
  ["a random error", () => Promise.reject(new Error(randomUUID())), /The run ended with/],
  ["a child's random input", (wf) => wf.child("c", echo, randomUUID()).then(() => 1), /asked for "c" with/],
  [
    "a child that is at fault",
    (
      (child) => (wf) =>
        wf.child("c", child)
    )(flow(async () => randomUUID())),
    /ended/,
  ],
  [
    "a wait's random key",
    (wf) => wf.waitForEvent("w", { type: "t", key: randomUUID(), timeout: "1h" }),
    /asked for "w" with/,
  ],
  [
    "an output that a step left in memory",
    async (wf) => {
      let total = 0;
      await wf.do("add", () => void total++);
      return total;
    },
    /ended with 1, and its replay with 0/,
  ],
  [
    "a step that reads what another left in memory",
    async (wf) => {
      const session = {};
      await wf.do("log in", () => void Object.assign(session, { token: "abc" }));
      await wf.do("fetch", () => session.token.length);
    },
    /Step "fetch" gave 3, but after the crash it throws/,
  ],
])("reports %s", async (_, run, message) => {
  await expect(check(run)).rejects.toMatchObject({
    code: "not_deterministic",
    message: expect.stringMatching(message),
  });
});

test("passes deterministic code that uses every operation, whatever its steps give", async () => {
  let calls = 0;
  const { run, output } = await check(
    async (wf, round = 0) => {
      const id = await wf.do("id", () => randomUUID(), { rollback: () => {} });
      await wf.do("coin", () => Math.random() < 0.5);
      await wf.do("toggle", () => calls++ % 2);
      await wf.do("stream", ({ stream }) => stream("text"));
      await pause(1);
      await wf.do("outer", async () => wf.do(randomUUID(), () => 1));
      await wf.parallel([1, 2], (n) => wf.do("item", () => pause(3 - n)), { timeout: "1h" });
      await Promise.race([wf.waitForEvent("w", { type: "go" }), wf.sleepUntil("s", +wf.now() + 5000)]);
      await wf.task("task", { type: "t", input: wf.uuid() });
      const echoed = await wf.child("c", echo, id);
      return round === 0 ? wf.continueAsNew(1) : [echoed === id, wf.random() < 1];
    },
    { steps: { task: attempts(new Error("once"), 1) }, events: [{ event: "go", at: "1s" }] },
  );
  expect([run.status, output]).toEqual(["succeeded", [true, true]]);
});

test("passes a run that begins later than it was started", async () => {
  const late = defineWorkflow({
    meta: { name: "late" },
    debounce: { period: "1h" },
    run: async (wf) => wf.now(),
  });
  expect((await testWorkflow(late, { now: 0, checkReplay: true })).output).toEqual(new Date(3_600_000));
});

test("passes a run that fails and is rolled back, and one that is cancelled", async () => {
  const run = async (wf) => {
    await wf.do("book", () => 1, { rollback: () => {} });
    await wf.sleep("s", "1d");
    throw new Error("no room");
  };
  expect((await check(run)).run.status).toBe("failed");
  const events = [{ at: "1h", act: (engine, runId) => engine.runs.cancel(runId, { rollback: true }) }];
  expect((await check(run, { events })).run.status).toBe("cancelled");
});

test("makes a step again under the same key, and an at-most-once step never", async () => {
  const keys = { again: [], once: [] };
  await check(async (wf) => {
    await wf.do("again", ({ idempotencyKey }) => void keys.again.push(idempotencyKey));
    await wf.do(
      "once",
      { effect: "at-most-once" },
      ({ idempotencyKey }) => void keys.once.push(idempotencyKey),
    );
  });
  expect(keys).toEqual({ again: [keys.again[0], keys.again[0]], once: [expect.any(String)] });
});
