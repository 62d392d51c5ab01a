import { NonRetryableError, RetryAfterError, serveTasks } from "stepwell/client";
import { listen } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { openServer, upTo } from "../server/support.ts";
import { project, startProcess } from "../support/cli.ts";
import { latch, runToEnd, until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

async function openWorker({ url, apiKey }, tasks, options = {}) {
  const worker = await serveTasks({ url, apiKey, tasks, onError() {}, ...options });
  onTestFinished(() => worker.stop({ grace: 0 }));
  return worker;
}

const aborted = ({ signal }) =>
  new Promise((resolve) => signal.addEventListener("abort", () => resolve(signal.reason)));

describe.each(stores)("$name", (store) => {
  test("a worker serves each task once, within its concurrency", async () => {
    const server = await openServer(store);
    const calls = { now: 0, most: 0, all: 0 };
    const double = async (n, { merge, state }) => {
      calls.all++;
      calls.most = Math.max(calls.most, ++calls.now);
      await new Promise(setImmediate);
      calls.now--;
      merge({ last: n });
      return [n * 2n, state.last];
    };
    await openWorker(server, { double }, { concurrency: 8 });
    const runs = upTo(30).map((n) =>
      runToEnd(server.engine, "tasks", [
        { type: "double", input: BigInt(n) },
        { type: "double", input: 1n, effect: "at-most-once" },
      ]),
    );
    const expected = upTo(30).map((n) => [
      [BigInt(2 * n), undefined],
      [2n, BigInt(n)],
    ]);
    expect(await Promise.all(runs)).toEqual(expected);
    expect(calls.all).toBe(60);
    expect(calls.most).toBeLessThanOrEqual(8);
  });

  test("a worker killed in mid-step: its task runs again under the same key, unless it is at-most-once", async () => {
    const server = await openServer(store, { workerLease: "1s" });
    const { engine, url, apiKey } = server;
    const start = (more) =>
      engine.runs.start({ workflow: "tasks", input: [{ type: "work", retries: { limit: 0 }, ...more }] });
    const [again, once] = [
      await start({ input: "again" }),
      await start({ input: "once", effect: "at-most-once" }),
    ];
    const source = `import { serveTasks } from "stepwell/client";
      const work = (input, task) => new Promise(() => console.log(input, task.idempotencyKey));
      await serveTasks({ url: process.argv[2], apiKey: process.argv[3], tasks: { work } });`;
    const doomed = startProcess(process.execPath, ["w.js", url, apiKey], {
      cwd: project({ "w.js": source }),
    });
    const [, key] = await doomed.printed(/again (\S+)\n/);
    await doomed.printed(/once/);
    await doomed.kill();
    const inputs = [];
    await openWorker(server, { work: (input, task) => inputs.push(input) && task.idempotencyKey });
    expect(await engine.runs.wait(again.runId)).toEqual([key]);
    await expect(engine.runs.wait(once.runId)).rejects.toMatchObject({ cause: { code: "outcome_unknown" } });
    expect(inputs).not.toContain("once");
  });
});

test("heartbeats hold a task past its lease, and its signal aborts when the run is cancelled", async () => {
  const server = await openServer(sqlite, { workerLease: "1500ms" });
  const told = latch();
  const expiries = [];
  const work = async (_, task) => {
    expiries.push(task.expiresAt.getTime());
    told.open(await aborted(task));
  };
  await openWorker(server, { work });
  const { runId } = await server.engine.runs.start({ workflow: "tasks", input: [{ type: "work" }] });
  await until(() => Date.now() > expiries[0] + 600);
  expect((await server.engine.runs.get(runId)).attempts).toMatchObject([{ status: "running" }]);
  await server.engine.runs.cancel(runId);
  expect((await told.opened).code).toBe("run_terminal");
});

test("what a handler throws decides the retry, and a result that cannot be stored fails at once", async () => {
  const server = await openServer(sqlite);
  const tasks = {
    later(_, { attempt }) {
      if (attempt === 1) throw new RetryAfterError("Busy", "1ms");
      return attempt;
    },
    never: () => Promise.reject(new NonRetryableError("Declined")),
    odd: () => ({ callback() {} }),
  };
  await openWorker(server, tasks);
  const run = (type) => runToEnd(server.engine, "tasks", [{ type, retries: { limit: 3, delay: "1h" } }]);
  expect(await run("later")).toEqual([2]);
  await expect(run("never")).rejects.toMatchObject({
    cause: { name: "NonRetryableError", message: "Declined" },
  });
  await expect(run("odd")).rejects.toThrow("value.callback is a function");
});

test("a stopping worker finishes what it can, and hands the rest back", async () => {
  const server = await openServer(sqlite, { workerLease: "1h" });
  const { engine } = server;
  const [release, told] = [latch(), latch()];
  const begun = [];
  const worker = await openWorker(server, {
    short: () => begun.push("short") && release.opened,
    endless: async (_, task) => begun.push("endless") && told.open(await aborted(task)),
  });
  const [short, endless] = ["short", "endless"].map((type) => runToEnd(engine, "tasks", [{ type }]));
  await until(() => begun.length === 2);
  const stopped = worker.stop({ grace: "200ms" });
  release.open("finished");
  await stopped;
  expect([await short, (await told.opened).code]).toEqual([["finished"], "worker_stopped"]);
  await openWorker(server, { endless: () => "taken over" });
  expect(await endless).toEqual(["taken over"]);
});

test("a result that is ready while the server is down is delivered when it is back", async () => {
  const server = await openServer(sqlite);
  const [release, troubled] = [latch(), latch()];
  let calls = 0;
  await openWorker(server, { work: () => ++calls && release.opened }, { onError: troubled.open });
  const output = runToEnd(server.engine, "tasks", [{ type: "work" }]);
  await until(() => calls === 1);
  await server.server.close();
  release.open("kept");
  await troubled.opened;
  const again = await listen(server.engine, { port: Number(new URL(server.url).port) });
  onTestFinished(() => again.close());
  expect([await output, calls]).toEqual([["kept"], 1]);
});

test("a worker without the scope is refused at its start", async () => {
  const { url, as } = await openServer(sqlite);
  const { apiKey } = await as("execute");
  await expect(serveTasks({ url, apiKey, tasks: { work() {} } })).rejects.toMatchObject({
    code: "forbidden",
  });
});

test("a report that cannot be sent fails its own task, and no other in its batch", async () => {
  const server = await openServer(sqlite);
  const together = latch();
  const inputs = [];
  const work = async (input, { usage }) => {
    if (inputs.push(input) === 3) together.open();
    await together.opened;
    if (input === "spendthrift")
      for (const _ of upTo(1001)) usage({ model: "m", inputTokens: 1, outputTokens: 1 });
    return input === "large" ? "x".repeat(2 << 20) : input;
  };
  // As nginx does by default.
  const proxy = async (url, init) =>
    init.body.length > 1 << 20 ? new Response("Too large", { status: 413 }) : fetch(url, init);
  await openWorker(server, { work }, { fetch: proxy });
  const outcomeOf = (input) =>
    runToEnd(server.engine, "tasks", [{ type: "work", input }]).catch(({ message }) => message);
  expect(await Promise.all(["spendthrift", "fine", "large"].map(outcomeOf))).toEqual([
    expect.stringMatching(/usage.*1000/),
    ["fine"],
    expect.stringContaining("refused the request as too large"),
  ]);
  expect(inputs).toHaveLength(3);
});
