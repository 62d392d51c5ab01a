import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it, vi } from "vitest";
import { latch, runToEnd, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, DAY_MS, deploy, fail, flow, gauge, NO_RETRY, range, untilAborted, wait } from "./app.ts";

describe.each(stores)("concurrency on $name", (store) => {
  const perKey = (hold = false) => ({ concurrency: { limit: 1, key: ({ key }) => key, hold } });

  it("holds limits per key and per workflow exactly, across two nodes and a third without the code", async () => {
    const [all, ...byKey] = range(5).map(gauge);
    const filled = latch();
    const app = await deploy(
      store,
      flow(
        (wf, key) =>
          wf.do("a", () =>
            all.during(() =>
              byKey[key].during(() => {
                if (all.now === 5) filled.open();
                return filled.opened.then(() => delay(3));
              }),
            ),
          ),
        { concurrency: [{ limit: 5 }, { limit: 2, key: (key) => key }] },
      ),
    );
    const nodes = [app.engine, await app.join(), await app.join([])];
    await Promise.all(range(60).map((n) => runToEnd(nodes[n % 3], "flow", n % 4)));
    expect(all.peak).toBe(5);
    expect(Math.max(...byKey.map(({ peak }) => peak))).toBe(2);
  });

  it("begins a run in its start's own commit where there is room, with one read for many keys", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.do("a", untilAborted), {
        concurrency: [{ limit: 100 }, { limit: 1, key: (key) => key }],
        rateLimit: { limit: 100, period: "1h" },
      }),
    );
    const scans = vi.spyOn(app.engine.core.store, "scans");
    const runs = await app.runs.startMany(range(50).map((input) => ({ workflow: "flow", input })));
    expect(runs.map(({ phase }) => phase)).toEqual(Array(50).fill("working"));
    expect(scans).toHaveBeenCalledTimes(1);
  });

  it("lets no new run pass the line while a freed slot is being handed out", async () => {
    const begun = [];
    const app = await deploy(
      store,
      flow((wf, n) => wf.do("a", () => begun.push(n)), { concurrency: 1 }),
    );
    const ids = [];
    for (const n of range(150)) ids.push((await app.start(n)).id);
    await Promise.all(ids.map((id) => app.runs.wait(id)));
    expect(begun).toEqual(range(150));
  });

  it("gives the last slot to the most urgent of the runs that are started together", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.do("a", untilAborted), { concurrency: 1 }),
    );
    const runs = await app.runs.startMany([0, 5, 5].map((priority) => ({ workflow: "flow", priority })));
    expect(runs.map(({ phase }) => phase)).toEqual(["queued", "working", "queued"]);
  });

  it("starts a run into the line when another node takes the slot that it saw free", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.do("a", untilAborted), { concurrency: 1 }),
    );
    const other = await app.join();
    const { store: database } = app.engine.core;
    const read = database.scans.bind(database);
    const runs = [];
    vi.spyOn(database, "scans").mockImplementationOnce(async (queries) => {
      const pages = await read(queries);
      runs.push(await other.runs.start({ workflow: "flow" }));
      return pages;
    });
    const second = await app.runs.start({ workflow: "flow" });
    const [first] = runs;
    expect([first.phase, second.phase]).toEqual(["working", "queued"]);
    await other.runs.cancel(first.runId);
    await app.handle(second.runId).reaches("working");
  });

  it("lets a busy key starve nobody, and names the slot's holder", async () => {
    const app = await deploy(
      store,
      flow((wf, key) => wf.do("a", (context) => (key === "busy" ? untilAborted(context) : key)), {
        concurrency: [{ limit: 2 }, { limit: 1, key: (key) => key }],
      }),
      { maxConcurrentSteps: 5 },
    );
    const busy = await app.runs.startMany(range(300).map(() => ({ workflow: "flow", input: "busy" })));
    expect(await (await app.start("quiet")).result()).toBe("quiet");
    await app.handle(busy[0].runId).reaches("working");
    expect(await app.runs.why(busy[299].runId)).toMatch(`slot (limit 1) held by ${busy[0].runId}`);
  });

  it.each(["success", "error", "timeout", "cancel", "pause", "restart"])(
    "starts the next run when the holder ends by %s",
    async (ending) => {
      const clock = skippingClock();
      const [begun, held] = [latch(), latch()];
      const app = await deploy(
        store,
        flow(async (wf, { holder }) => {
          if (!holder) return "next";
          if (
            await wf.do(
              "a",
              { timeout: false },
              ({ attempt }) => attempt === 1 && (begun.open() ?? held.opened),
            )
          )
            fail();
          await wf.do("b", () => 1);
        }, perKey()),
        { clock },
      );
      const holder = await app.start({ key: "k", holder: true }, { timeout: "1h" });
      await begun.opened;
      const next = await app.start({ key: "k" });
      expect((await next.view()).phase).toBe("queued");
      await {
        success: () => held.open(false),
        error: () => held.open(true),
        timeout: () => clock.skip(3_600_000),
        cancel: () => app.runs.cancel(holder.id),
        pause: () => app.runs.pause(holder.id).then(() => held.open(false)),
        restart: () => app.restart(),
      }[ending]();
      // The body ignores its signal, so it keeps the slot for as long as it may.
      if (ending === "timeout" || ending === "cancel") await holder.ended().then(() => clock.skip(10_000));
      expect(await next.result()).toBe("next");
    },
  );

  it("holds no slot while waiting, unless told to", async () => {
    const code = (wf) => wait(wf, "go");
    const app = await deploy(store, [flow(code, perKey()), flow(code, { name: "holds", ...perKey(true) })]);
    for (const _ of range(2)) await (await app.start({ key: "k" })).reaches("waiting");
    const [first, second] = [
      await app.start({ key: "k" }, { workflow: "holds" }),
      await app.start({ key: "k" }, { workflow: "holds" }),
    ];
    await first.reaches("waiting");
    await app.restart();
    expect(await second.why()).toMatch(first.id);
    await first.signal("go");
    await second.reaches("waiting");
  });

  it.each([
    [false, { output: "leaf" }],
    [true, { error: { code: "concurrency_deadlock" } }],
  ])("never hangs a parent that awaits a child on its own key (hold: %s)", async (hold, outcome) => {
    const code = flow(
      (wf, { leaf }) =>
        leaf ? "leaf" : wf.do("outer", NO_RETRY, () => wf.child("one", code, { key: "k", leaf: true })),
      perKey(hold),
    );
    expect(await (await begin(store, code, { input: { key: "k" } })).ended()).toMatchObject(outcome);
  });

  it.each([
    [1, 3],
    [3, 1],
  ])("applies a limit that a deploy changed from %i to %i to the runs in line", async (before, after) => {
    const limited = (limit) => flow((wf) => wait(wf, "go"), { concurrency: { limit, hold: true } });
    const app = await deploy(store, limited(before));
    const holders = async (count) => (await app.runs.list({ phase: "waiting" })).runs.length === count;
    const runs = await app.runs.startMany(range(8).map(() => ({ workflow: "flow" })));
    await until(() => holders(before));
    await app.restart(limited(after));
    await app.runs.cancelMany({ phase: "waiting" });
    await until(() => holders(after));
    expect(await app.runs.why(runs[7].runId)).toMatch(`(limit ${after})`);
    expect((await app.runs.list({ phase: "queued" })).runs).toHaveLength(8 - before - after);
  });

  it.each([
    ["a slot", { concurrency: 1 }, {}],
    ["room on the node", {}, { maxConcurrentSteps: 1 }],
  ])("orders the runs that wait for %s by priority, then by age", async (_, limits, options) => {
    const order = [];
    const held = latch();
    const app = await deploy(
      store,
      flow((wf, name) => wf.do("a", () => order.push(name) && held.opened), limits),
      options,
    );
    const runs = [await app.start("holder")];
    await until(() => order.length);
    for (const [name, priority] of Object.entries({ low: -5, first: 0, second: undefined, high: 100 }))
      runs.push(await delay(2).then(() => app.start(name, { priority })));
    held.open();
    await Promise.all(runs.map((run) => run.result()));
    expect(order).toEqual(["holder", "high", "first", "second", "low"]);
  });
});

describe.each(stores)("rate limits, delays and debounce on $name", (store) => {
  it("begins at most so many runs in any period, for each key, across two nodes", async () => {
    const clock = skippingClock();
    const app = await deploy(
      store,
      flow((wf) => wf.sleep("nap", 1), { rateLimit: { limit: 3, period: "1h", key: (key) => key } }),
      { clock },
    );
    const nodes = [app.engine, await app.join()];
    const count = async (filter) => (await app.runs.list(filter)).runs.length;
    const started = await Promise.all(
      range(9).map((n) => nodes[n % 2].runs.start({ workflow: "flow", input: n < 8 ? "busy" : "quiet" })),
    );
    await until(async () => (await count({ status: "succeeded" })) === 4);
    expect(await app.runs.why((await app.runs.list({ phase: "queued" })).runs[0].runId)).toMatch(
      /rate limit of 3 starts in 1h/,
    );
    for (const done of [7, 9]) {
      clock.skip(3_600_000);
      await until(async () => {
        clock.skip(500);
        return (await count({ status: "succeeded" })) === done;
      });
    }
    const times = (
      await Promise.all(started.slice(0, 8).map(({ runId }) => app.handle(runId).journal("run.admitted")))
    )
      .map(([{ at }]) => +at)
      .sort();
    for (const index of range(5)) expect(times[index + 3] - times[index]).toBeGreaterThanOrEqual(3_600_000);
  });

  it("delays a start, across a restart, and counts its timeout from the end of the delay", async () => {
    const clock = skippingClock();
    const run = await begin(store, (wf) => wf.now(), { clock, start: { delay: "1d", timeout: "1h" } });
    await run.app.restart();
    expect(await run.why()).toMatch(/delayed until/);
    clock.skip(DAY_MS);
    const { output, createdAt } = await run.ended();
    expect(output - createdAt).toBeGreaterThanOrEqual(DAY_MS - 100);
  });

  const debounced = (more = {}, rule = {}) =>
    flow((_, { n }) => n, { debounce: { period: "1m", key: ({ key }) => key, ...rule }, ...more });

  it("collapses starts on two nodes into one run with the last input", async () => {
    const clock = skippingClock();
    const app = await deploy(store, debounced(), { clock });
    const nodes = [app.engine, await app.join()];
    const burst = await Promise.all(
      range(8).map((n) => nodes[n % 2].runs.start({ workflow: "flow", input: { key: "k", n } })),
    );
    const apart = await app.start({ key: "other", n: "apart" });
    clock.skip(40_000);
    const last = await app.start({ key: "k", n: "last" });
    expect(new Set(burst.map(({ runId }) => runId))).toEqual(new Set([last.id]));
    clock.skip(30_000);
    expect(await apart.result()).toBe("apart");
    expect(await last.why()).toMatch(/debounced until/);
    clock.skip(30_000);
    expect(await last.result()).toBe("last");
    expect((await app.start({ key: "k" })).id).not.toBe(last.id);
  });

  it("begins a debounced run by maxDelay, and starts afresh after a cancel", async () => {
    const clock = skippingClock();
    const app = await deploy(store, debounced({}, { period: "1h", maxDelay: "90m" }), { clock });
    const cancelled = await app.start({ key: "k" });
    await app.runs.cancel(cancelled.id);
    const run = await app.start({ key: "k", n: 1 });
    clock.skip(50 * 60_000);
    await app.start({ key: "k", n: 2 });
    clock.skip(40 * 60_000);
    expect(await run.result()).toBe(2);
  });

  it("counts a debounced run's timeout from when it begins", async () => {
    const clock = skippingClock();
    const app = await deploy(store, debounced({}, { period: "1h" }), { clock });
    await app.start({ key: "k", n: 1 }, { timeout: "10m" });
    clock.skip(30 * 60_000);
    const run = await app.start({ key: "k", n: 2 }, { timeout: "10m" });
    clock.skip(60 * 60_000);
    expect(await run.result()).toBe(2);
  });

  it("limits a debounced run under the key of the input that it runs with", async () => {
    const clock = skippingClock();
    const app = await deploy(
      store,
      flow((wf) => wait(wf, "go"), {
        debounce: { period: "1m" },
        concurrency: { limit: 1, key: (key) => key, hold: true },
      }),
      { clock },
    );
    const holder = await app.start("a");
    clock.skip(60_000);
    await holder.reaches("waiting");
    await app.start("a");
    const run = await app.start("b");
    clock.skip(60_000);
    await run.reaches("waiting");
  });
});
