import { pbkdf2 } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { setTimeout as pause } from "node:timers/promises";
import { promisify } from "node:util";
import { defineWorkflow, NonRetryableError, RetryAfterError } from "stepwell";
import { attempts, testWorkflow, timesOut } from "stepwell/testing";
import { describe, expect, onTestFinished, test } from "vitest";

const DAY = 86_400_000;
let count = 0;
const flow = (run, more = {}) => defineWorkflow({ meta: { name: `flow-${count++}` }, run, ...more });
const never = () => {
  throw new NonRetryableError("the real thing ran");
};

describe("time", () => {
  test("a 30-day sleep ends exactly 30 days on", async () => {
    const workflow = flow(async (wf) => {
      await wf.sleep("trial", "30d");
      return wf.now();
    });
    const { output, elapsedMs } = await testWorkflow(workflow, { now: new Date("2030-01-01") });
    expect(output).toEqual(new Date("2030-01-31"));
    expect(elapsedMs).toBe(30 * DAY);
  });

  test.each([
    ["a timer", () => pause(80)],
    ["a file", () => readFile(import.meta.filename)],
    ["the thread pool", () => promisify(pbkdf2)("a", "b", 200_000, 8, "sha256")],
  ])("stands still while a step or the code waits for %s", async (_, work) => {
    const workflow = flow(async (wf) => {
      const step = wf.do("work", { timeout: "1h" }, async ({ signal }) => {
        signal.addEventListener("abort", () => {});
        await work();
      });
      await Promise.race([step.then(work), wf.sleep("limit", "1h")]);
    });
    const result = await testWorkflow(workflow);
    expect([result.run.status, result.elapsedMs, result.attempts.length]).toEqual(["succeeded", 0, 1]);
  });

  test("stands still during a request on a connection that is kept alive", async () => {
    const server = createServer((_, response) => void setTimeout(() => response.end("ok"), 120));
    await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const get = async ({ signal }) =>
      (await fetch(`http://127.0.0.1:${server.address().port}`, { signal })).text();
    const workflow = flow(async (wf) => [
      await wf.do("a", get),
      await wf.do("b", get),
      await wf.do("c", get),
    ]);
    expect(await testWorkflow(workflow)).toMatchObject({ output: ["ok", "ok", "ok"], elapsedMs: 0 });
  });

  test.each([
    ["on its signal", ({ signal }) => new Promise((resolve) => signal.addEventListener("abort", resolve))],
    ["on nothing", () => new Promise(() => {})],
  ])("a step that hangs %s times out", async (_, body) => {
    const { run, attempts } = await testWorkflow(
      flow((wf) => wf.do("hang", { retries: { limit: 2 } }, body)),
    );
    expect(run.error?.name).toBe("StepTimeoutError");
    expect(attempts.map((attempt) => attempt.endedAt - attempt.startedAt)).toEqual([
      600_000, 600_000, 600_000,
    ]);
  });

  test("real work that outlasts its timeout is cut off", async () => {
    const body = ({ signal }) => pause(DAY, undefined, { signal });
    const { run } = await testWorkflow(
      flow((wf) => wf.do("slow", { timeout: 30, retries: { limit: 0 } }, body)),
    );
    expect(run.error?.name).toBe("StepTimeoutError");
  });

  test("runFor gives a run that never ends as it stands", async () => {
    const workflow = flow(async (wf) => {
      for (;;) await wf.do("poll", () => {}).then(() => wf.sleep("rest", "1d"));
    });
    const { run, attempts, elapsedMs } = await testWorkflow(workflow, { runFor: "10d" });
    expect([run.phase, attempts.length, elapsedMs]).toEqual(["sleeping", 11, 10 * DAY]);
  });

  test("tests that run together keep their own time", async () => {
    const workflow = flow((wf, days) => wf.do("a", () => pause(5)).then(() => wf.sleep("s", days * DAY)));
    const results = await Promise.all([1, 2, 3].map((input) => testWorkflow(workflow, { input })));
    expect(results.map(({ elapsedMs }) => elapsedMs / DAY)).toEqual([1, 2, 3]);
  });

  test("schedules start nothing, and a debounce is waited out", async () => {
    const workflow = flow((wf) => wf.sleep("s", "1d"), {
      schedules: [{ name: "often", cron: "* * * * * *" }],
      debounce: { period: "1d" },
      concurrency: 1,
    });
    expect((await testWorkflow(workflow)).elapsedMs).toBe(2 * DAY);
  });
});

describe.each([
  ["step", (wf, name, config) => wf.do(name, config, never)],
  ["task", (wf, name, config) => wf.task(name, { type: "work", input: 20, ...config })],
])("a mocked %s", (kind, ask) => {
  const one = flow((wf) => ask(wf, "pay", { timeout: "1m", retries: { limit: 3, delay: "1s" } }));

  test.each([[{ at: new Date(5) }], [[1, 2]], [undefined], [null]])("gives %j", async (pay) => {
    const { run, output } = await testWorkflow(one, { steps: { pay } });
    expect([run.status, output]).toEqual(["succeeded", pay]);
  });

  test("is retried by the real policy", async () => {
    const pay = attempts(
      new Error("no"),
      timesOut(),
      new RetryAfterError("wait", "1d"),
      (step) => step.attempt,
    );
    const { output, elapsedMs } = await testWorkflow(one, { steps: { pay } });
    expect([output, elapsedMs]).toEqual([4, 1000 + 60_000 + 2000 + DAY]);
  });

  test("can fail for good", async () => {
    const { run, attempts } = await testWorkflow(one, { steps: { pay: new NonRetryableError("declined") } });
    expect([run.status, run.error?.message, attempts.length]).toEqual(["failed", "declined", 1]);
  });

  test("is found by occurrence, and unused mocks are listed", async () => {
    const twice = flow(async (wf) => [await ask(wf, "get", {}), await ask(wf, "get", {})]);
    const steps = { get: ({ input }) => input, "get#2": "second", gte: 0 };
    const { output, unusedMocks } = await testWorkflow(twice, { steps });
    expect([output, unusedMocks]).toEqual([[kind === "task" ? 20 : undefined, "second"], ["gte"]]);
  });
});

describe("children", () => {
  const double = flow(async (wf, n) => (await wf.do("factor", () => 2)) * n);
  const parent = flow(async (wf) => [await wf.child("a", double, 4), await wf.child("b", "named", 5)]);
  const named = defineWorkflow({
    meta: { name: "named" },
    run: (wf) => wf.sleep("s", "2d").then(() => "up"),
  });

  test("run for real, with the same mocks", async () => {
    const { output, children } = await testWorkflow(parent, { workflows: [named], steps: { factor: 10 } });
    expect(output).toEqual([40, "up"]);
    expect(children.map((child) => child.workflow)).toEqual([double.name, "named"]);
  });

  test("can be mocked whole, for one test only", async () => {
    const children = { [double.name]: (n) => -n, named: "mocked" };
    expect((await testWorkflow(parent, { children })).output).toEqual([-4, "mocked"]);
    const { run } = await testWorkflow(parent, { children: { named: new Error("down") } });
    expect(run.error?.message).toBe("down");
  });
});

describe("events", () => {
  const waiting = flow(async (wf, key) => {
    const { payload } = await wf.waitForEvent("reply", { type: "reply", key, timeout: "3d" });
    return payload;
  });

  test.each([
    [undefined, undefined, 0],
    [undefined, "2d", 2 * DAY],
    ["order-1", undefined, 0],
    ["order-1", new Date(DAY), DAY],
  ])("with key %s arrive at %s", async (key, at, elapsedMs) => {
    const events = [{ event: "reply", payload: "yes", key, at }];
    expect(await testWorkflow(waiting, { input: key, events, now: 0 })).toMatchObject({
      output: "yes",
      elapsedMs,
    });
  });

  test("one that comes too late leaves the wait to time out", async () => {
    const { run } = await testWorkflow(waiting, { events: [{ event: "reply", at: "4d" }] });
    expect(run.error?.name).toBe("WaitTimeoutError");
  });

  test("act reaches the engine, and its error fails the test", async () => {
    const cancel = { at: "1d", act: (engine, runId) => engine.runs.cancel(runId) };
    expect((await testWorkflow(waiting, { events: [cancel] })).run.status).toBe("cancelled");
    await expect(testWorkflow(waiting, { events: [{ act: never }] })).rejects.toThrow("the real thing ran");
  });
});

describe("refusals", () => {
  const child = flow((wf) => wf.waitForEvent("reply", { type: "approved" }));

  test.each([
    [(wf) => wf.child("c", child), /waiting at "reply" for the event "approved"/],
    [(wf) => wf.task("resize", { type: "image" }), /a task of type "image"/],
    [() => new Promise(() => {}), /awaiting something that is not a step/],
  ])("a run that can never move says why: %#", async (run, message) => {
    await expect(testWorkflow(flow(run))).rejects.toMatchObject({
      code: "test_stuck",
      message: expect.stringMatching(message),
    });
  });

  test.each([
    [{ step: {} }, /"step"/],
    [{ steps: [] }, /steps is an array/],
    [{ runFor: "soon" }, /runFor/],
    [{ events: [{ type: "x" }] }, /"type"/],
    [{ events: [{ event: "x", at: "later" }] }, /at/],
    [{ workflows: ["child"] }, /defineWorkflow/],
  ])("bad options are refused by name: %j", async (options, message) => {
    await expect(testWorkflow(child, options)).rejects.toThrow(message);
  });
});
