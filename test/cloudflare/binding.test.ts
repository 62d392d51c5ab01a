import { createEngine } from "stepwell";
import { binding, introspectWorkflow, introspectWorkflowInstance } from "stepwell/cloudflare";
import { describe, expect, it } from "vitest";
import { MemoryStore } from "../../src/store/sqlite/memory-store.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { latch } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { bound, failing, once, reach, workflowOf } from "./support.ts";

const go = { type: "go", payload: "sent" };
const echo = async (_, { payload, instanceId, workflowName }) => [payload, instanceId, workflowName];
const waiting = async (step) => (await step.waitForEvent("w", { type: "go" })).payload;

describe.each(stores)("$name", (store) => {
  it("gives each id to one instance of each workflow", async () => {
    const other = workflowOf(echo, { name: "other" });
    const { engine, flow } = await bound(echo, { store, others: [other] });
    const tries = await Promise.allSettled([1, 1, 1].map((params) => flow.create({ id: "a", params })));
    expect(tries.map(({ reason }) => reason?.code).sort()).toEqual([
      "instance.already_exists",
      "instance.already_exists",
      undefined,
    ]);
    expect(await reach(await flow.get("a"), "complete")).toEqual({
      status: "complete",
      output: [1, "a", "Flow"],
    });
    expect((await reach(await binding(engine, other).create({ id: "a" }), "complete")).output).toEqual([
      {},
      "a",
      "other",
    ]);

    const { id } = await flow.create();
    expect((await reach(await flow.get(id), "complete")).output[1]).toBe(id);
    await expect(flow.create({ id })).rejects.toThrow("instance.already_exists");
    await expect(binding(engine, other).get(id)).rejects.toThrow("instance.not_found");
    await expect(binding(engine, "Flow", { project: "theirs" }).get("a")).rejects.toThrow(
      "instance.not_found",
    );
    await expect(flow.create({ id: "a b" })).rejects.toThrow("instance.invalid_id");
  });

  it("creates and deletes in batches", async () => {
    const { flow } = await bound(waiting, { store });
    const ids = (instances) => instances.map(({ id }) => id);
    expect(ids(await flow.createBatch([{ id: "a" }, { id: "a" }]))).toEqual(["a"]);
    const { created, errors } = await flow.createBatch({
      instances: [{ id: "a" }, { id: "b" }, { id: "b" }, { params: () => {} }],
    });
    expect([ids(created), errors.map(({ index, code }) => [index, code])]).toEqual([
      ["b"],
      [
        [0, 10405],
        [2, 10415],
        [3, 10002],
      ],
    ]);
    expect(new Set(ids((await flow.createBatch({ count: 3, params: 1 })).created)).size).toBe(3);
    await expect(flow.createBatch({ count: 101 })).rejects.toThrow("1 to 100");
    expect(await flow.deleteBatch(["a", "nobody"])).toMatchObject({
      deleted: [{ id: "a" }],
      errors: [{ id: "nobody", code: 10400 }],
    });
    await expect(flow.get("a")).rejects.toThrow("instance.not_found");
    await reach(await flow.create({ id: "a" }), "waiting");
  });
});

it("passes through each status", async () => {
  const [work, undo, begun] = [latch(), latch(), latch()];
  const { flow } = await bound(
    async (step) => {
      await step.do("work", () => begun.open() ?? work.opened, { rollback: () => undo.opened });
      await waiting(step);
    },
    { concurrency: 1 },
  );
  const instance = await flow.create();
  await begun.opened;
  const second = await flow.create();
  expect([(await instance.status()).status, (await second.status()).status]).toEqual(["running", "queued"]);
  await second.delete();
  await instance.pause();
  await reach(instance, "waitingForPause");
  work.open();
  await reach(instance, "paused");
  await instance.resume();
  await reach(instance, "waiting");
  await instance.terminate({ rollback: true });
  await reach(instance, "rollingBack");
  undo.open();
  expect(await reach(instance, "terminated")).toEqual({ status: "terminated", output: null });
  await expect(instance.terminate()).rejects.toThrow("instance.cannot_terminate");
  await expect(instance.sendEvent(go)).rejects.toThrow("has ended");
});

it("restarts from the top, or from one use of a step", async () => {
  let calls = 0;
  const { flow } = await bound(async (step) => {
    const results = [await step.do("n", async () => ++calls), await step.do("n", async () => ++calls)];
    await step.waitForEvent("n", { type: "go" });
    return results;
  });
  const instance = await flow.create();
  const finish = async () => {
    await reach(instance, "waiting");
    await instance.sendEvent(go);
    return (await reach(instance, "complete")).output;
  };
  await reach(instance, "waiting");
  await expect(instance.restart({ from: { name: "n", count: 3 } })).rejects.toThrow(
    "instance.cannot_restart",
  );
  expect((await instance.status()).status).toBe("waiting");
  await instance.restart();
  expect(await finish()).toEqual([3, 4]);
  await instance.restart({ from: { name: "n", count: 2 } });
  expect(await finish()).toEqual([3, 5]);
  await instance.restart({ from: { name: "n", type: "waitForEvent" } });
  expect(await finish()).toEqual([3, 5]);
});

it("tells a subscriber what happens, from any cursor", async () => {
  const { flow } = await bound(async (step) => {
    const retries = { limit: 1, delay: 3 };
    await step.do(
      "a",
      { retries },
      async ({ attempt }) => (attempt > 1 ? "done" : Promise.reject(new Error("busy"))),
      { rollback() {} },
    );
    await step.sleep("z", 2);
    await step.waitForEvent("w", { type: "go", timeout: 1 });
  });
  const instance = await flow.create({ params: 7 });
  const read = async (options) => {
    const events = [];
    for await (const event of await instance.subscribe(options)) events.push(event);
    return events;
  };
  const events = await read({});
  expect(events.filter(({ type }) => !/running|waiting/.test(type))).toMatchObject([
    { type: "workflow_queued", instanceId: instance.id },
    { type: "workflow_started", params: 7 },
    { type: "step_started", stepName: "a-1" },
    { type: "attempt_started", attempt: 1 },
    { type: "attempt_errored", error: { message: "busy" }, retryDelayMs: 3 },
    { type: "attempt_started", attempt: 2 },
    { type: "attempt_completed" },
    { type: "step_completed", output: "done" },
    { type: "sleep_started", stepName: "z-1", durationMs: 2 },
    { type: "sleep_completed" },
    { type: "wait_started", eventType: "go" },
    { type: "wait_timed_out" },
    ...["started", "step_started", "attempt_started", "attempt_completed"].map((type) => ({
      type: `rollback_${type}`,
    })),
    { type: "rollback_step_completed", stepName: "a-1" },
    { type: "rollback_completed" },
    { type: "workflow_errored", error: { name: "WorkflowTimeoutError" } },
  ]);
  expect(await read({ cursor: events[3].eventId })).toEqual(events.slice(4));
  expect(await read({ filter: ["attempt_started"] })).toHaveLength(2);
});

it("ends a subscription that is disposed of while it waits", async () => {
  const { flow } = await bound(waiting);
  const subscription = await (await flow.create()).subscribe({ filter: ["workflow_completed"] });
  const next = subscription.next();
  subscription[Symbol.dispose]();
  expect((await next).done).toBe(true);
});

it("lets a workflow create instances through its env", async () => {
  const parent = (step, _, { CHILD }) =>
    step.do("spawn", async () => (await CHILD.create({ id: "c", params: 1 })).id);
  const { engine, flow } = await bound(parent, {
    workflows: { CHILD: "child" },
    others: [workflowOf(echo, { name: "child" })],
  });
  const { output } = await reach(await flow.create(), "complete");
  expect((await reach(await binding(engine, "child").get(output), "complete")).output).toEqual([
    1,
    "c",
    "child",
  ]);
});

it("runs a schedule on Cloudflare's weekdays, and tells the run of it", async () => {
  const seen = [];
  const schedules = ["0 9 * * 1", "0 10 * * 2-3", "0 11 * * 6L", "0 12 * * wed"];
  const workflow = workflowOf(
    async (_, { schedule }) =>
      seen.push([schedule.cron, new Date(schedule.scheduledTime).toUTCString().slice(0, 7)]),
    { schedules },
  );
  const clock = new VirtualClock(Date.UTC(2030, 0, 20));
  const engine = await createEngine({ db: new MemoryStore(), clock, workflows: [workflow] });
  for (let hours = 0; hours < 7 * 24; hours++) await clock.advance(3_600_000);
  await clock.finish(engine.close());
  expect(seen).toEqual([
    [schedules[0], "Sun, 20"],
    [schedules[1], "Mon, 21"],
    [schedules[1], "Tue, 22"],
    [schedules[3], "Wed, 23"],
    [schedules[2], "Fri, 25"],
  ]);
  expect(() => workflowOf(echo, { schedules: "0 9 * * 0" })).toThrow("1 (Sunday)");
});

describe("introspection", () => {
  const order = async (step) => {
    await step.sleep("cool off", "1 day");
    const price = await step.do("price", failing(new Error("the real service was called")));
    const second = await step.do("price", async () => "real");
    const { payload } = await step.waitForEvent("approval", { type: "approved" });
    const late = await step.waitForEvent("extra", { type: "extra" }).catch(({ name }) => name);
    return [price, second, payload, late];
  };
  const script = async (modifier) => {
    await modifier.disableSleeps();
    await modifier.disableRetryDelays();
    await modifier.mockStepResult({ name: "price" }, 5);
    await modifier.mockStepError({ name: "price" }, new Error("flaky"), 2);
    await modifier.forceStepTimeout({ name: "price" }, 1);
    await modifier.mockEvent({ type: "approved", payload: "yes" });
    await modifier.forceEventTimeout({ name: "extra" });
  };
  const expected = [5, "real", "yes", "WorkflowTimeoutError"];

  it("changes one instance and no other", async () => {
    const { engine, flow } = await bound(order);
    const mocked = await introspectWorkflowInstance(flow, "mocked");
    await mocked.modify(script);
    const result = mocked.waitForStepResult({ name: "price", index: 2 });
    const [, plain] = await flow.createBatch([{ id: "mocked" }, { id: "plain" }]);
    expect([await result, await mocked.getOutput()]).toEqual(["real", expected]);
    const { attempts } = await engine.runs.get("instance:Flow/mocked");
    expect(attempts.map(({ error }) => error?.name)).toEqual([
      "Error",
      "Error",
      "WorkflowTimeoutError",
      undefined,
      undefined,
    ]);
    await reach(plain, "waiting");
    await expect(mocked.waitForStatus("errored")).rejects.toThrow("is complete");
  });

  it("changes every instance until it is disposed of", async () => {
    const { flow } = await bound(order);
    const all = await introspectWorkflow(flow);
    await all.modifyAll(script);
    await flow.createBatch({ count: 2 });
    expect(await Promise.all(all.get().map((each) => each.getOutput()))).toEqual([expected, expected]);
    await all.dispose();
    const later = await flow.create();
    const subscription = await later.subscribe({ filter: ["sleep_started"] });
    expect((await subscription.next()).value.durationMs).toBe(86_400_000);
    await subscription.return();
  });

  it("gives the errors of a step and of its instance", async () => {
    const { flow } = await bound((step) => step.do("s", once, failing(new RangeError("no"))));
    const instance = await introspectWorkflowInstance(flow, (await flow.create()).id);
    await expect(instance.waitForStepResult({ name: "s" })).rejects.toThrow("no");
    expect(await instance.getError()).toEqual({ name: "RangeError", message: "no" });
  });
});
