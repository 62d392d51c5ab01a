import { describe, expect, it } from "vitest";
import { latch, runToEnd, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, deploy, flow, range, wait } from "./app.ts";

/** Counts the characters that an engine sends to its store, and gets from it. */
function meter({ core: { store } }) {
  const counts = { written: 0, read: 0 };
  for (const method of ["commit", "journals", "get", "scan", "scans", "take", "runs"]) {
    const call = store[method].bind(store);
    store[method] = async (argument) => {
      const result = await call(argument);
      if (method === "commit") counts.written += JSON.stringify(argument).length;
      // Polls find next to nothing, and their number depends on the machine's speed.
      else if (argument.space !== "node" && method !== "take")
        counts.read += JSON.stringify(result).replace(/^\[]$/, "").length;
      return result;
    };
  }
  return async (work) => {
    const before = { ...counts };
    await work();
    return { written: counts.written - before.written, read: counts.read - before.read };
  };
}

describe.each(stores)("growth on $name", { timeout: 120_000 }, (store) => {
  it("writes as much for late steps as for early ones, and reads nothing back", async () => {
    let entered = 0;
    const ends = range(4).map(latch);
    const run = await begin(store, async (wf) => {
      entered++;
      for (const end of ends) {
        await wait(wf, "block");
        for (const n of range(100)) await wf.do("a", () => n);
        end.open();
      }
    });
    await run.reaches("waiting");
    const measure = meter(run.app.engine);
    const costs = [];
    for (const end of ends) costs.push(await measure(() => run.signal("block").then(() => end.opened)));
    expect(costs[3].written).toBeLessThan(1.2 * costs[0].written);
    expect(costs[3].read).toBeLessThan(1000);
    expect(entered).toBe(1);
  });

  it("spends as much on a round of signal and step after a long history as after none", async () => {
    const steps = [];
    const run = await begin(store, async (wf) => {
      for (;;) {
        const { payload } = await wait(wf, "tick");
        await wf.parallel(range(payload), () => wf.do("a", () => 1));
        steps.push(payload);
      }
    });
    await run.reaches("waiting");
    const measure = meter(run.app.engine);
    const round = async (count) => {
      const { length } = steps;
      await run.signal("tick", count);
      await until(() => steps.length > length);
    };
    const twenty = () =>
      measure(async () => {
        for (const _ of range(20)) await round(1);
      });
    const early = await twenty();
    await round(3000);
    await run.reaches("waiting");
    const late = await twenty();
    expect(late.written).toBeLessThan(1.5 * early.written);
    expect(late.read).toBeLessThan(early.read + 50_000);
    expect((await measure(run.view)).read).toBeLessThan(50_000);
  });

  it.each([
    ["steps", (wf) => wf.do("a", () => 1)],
    ["sleeps", (wf, n) => wf.sleep("nap", n % 50)],
    ["races with a wait", (wf) => Promise.race([wait(wf, "never"), wf.do("a", () => 1)])],
  ])("writes a fan-out of %s, and reads it in a cold resume, in proportion to its width", async (_, item) => {
    const app = await deploy(
      store,
      flow((wf, width) => wf.parallel(range(width), (n) => item(wf, n)).then(() => wait(wf, "go"))),
      { maxCachedRuns: 0, maxConcurrentSteps: 50 },
    );
    const measure = meter(app.engine);
    const costs = [];
    for (const width of [500, 2000]) {
      let run: Awaited<ReturnType<typeof app.start>>;
      const { written } = await measure(async () => {
        run = await app.start(width);
        await run.waitsAt("go");
      });
      // The run shows as waiting a moment before it leaves memory.
      await until(() => !app.engine.core.residents.peek(run.id));
      costs.push({ written, read: (await measure(() => run.signal("go").then(run.result))).read });
    }
    expect(costs[1].written).toBeLessThan(6 * costs[0].written);
    expect(costs[1].read).toBeLessThan(6 * costs[0].read);
  });

  it("spends nothing on parked runs, or on the backlog of another key", async () => {
    const app = await deploy(
      store,
      flow((wf, key) => (key === "quiet" ? wf.do("a", () => 1) : wait(wf, "go")), {
        concurrency: { limit: 1, key: (key) => key, hold: true },
      }),
    );
    const measure = meter(app.engine);
    const quiet = () =>
      measure(async () => {
        for (const _ of range(20)) await runToEnd(app.engine, "flow", "quiet");
      });
    const empty = await quiet();
    await app.runs.startMany(range(1000).map((n) => ({ workflow: "flow", input: n % 4 ? "busy" : n })));
    await until(async () => (await app.engine.core.store.scan({ space: "gate", limit: 1 })).length === 0);
    await until(async () => (await app.runs.list({ phase: "working" })).runs.length === 0);
    const full = await quiet();
    expect(full.written).toBeLessThan(2 * empty.written);
    expect(full.read).toBeLessThan(2 * empty.read);
  });
});
