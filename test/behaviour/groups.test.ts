import { setTimeout as delay } from "node:timers/promises";
import { DeadlineExceededError } from "stepwell";
import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import {
  begin,
  caught,
  DAY_MS,
  deploy,
  fail,
  flow,
  gauge,
  liveAndReplayed,
  mark,
  NO_RETRY,
  outputOf,
  range,
  untilAborted,
  wait,
} from "./app.ts";

describe.each(stores)("groups and deadlines on $name", (store) => {
  it("gives results in the order of the items, within the concurrency", async () => {
    const bodies = gauge();
    const output = await outputOf(store, (wf) =>
      wf.parallel(
        new Set(range(12)),
        (n, index) => wf.do("a", () => bodies.during(() => delay(12 - n, n + index))),
        { concurrency: 3 },
      ),
    );
    expect(output).toEqual(range(12).map((n) => 2 * n));
    expect(bodies.peak).toBe(3);
  });

  it("takes no items, and items that take no step", async () => {
    const seen = await liveAndReplayed(store, async (wf) => [
      await wf.parallel([], fail),
      (await wf.parallel(range(20_000), (n) => n, { concurrency: 1 })).length,
    ]);
    expect(seen).toEqual([
      [[], 20_000],
      [[], 20_000],
    ]);
  });

  it("keeps each item's results across a restart in mid-flight", async () => {
    const effects = [];
    const run = await begin(store, (wf) =>
      wf.parallel(
        range(6),
        async (n) => {
          const first = await wf.do("a", () => delay(6 - n, n).finally(() => effects.push(n)));
          if (n === 1) await wait(wf, "go");
          return [first, await wf.do("a", () => -n - 1)];
        },
        { concurrency: 2 },
      ),
    );
    await run.waitsAt("go");
    await run.app.restart();
    await run.signal("go");
    expect(await run.result()).toEqual(range(6).map((n) => [n, -n - 1]));
    expect(effects.toSorted()).toEqual(range(6));
  });

  it("cancels the other items at the first error, and begins no more", async () => {
    const signals = [];
    const seen = await liveAndReplayed(store, (wf) =>
      caught(
        wf.parallel(
          range(5),
          (n) =>
            wf.do("a", NO_RETRY, (context) => {
              signals.push(context.signal);
              return n === 1 ? fail() : untilAborted(context);
            }),
          { concurrency: 2 },
        ),
      ),
    );
    expect(seen.map(({ message }) => message)).toEqual(["boom", "boom"]);
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, false]);
  });

  it("says what was finished when a group's deadline passes, live and replayed", async () => {
    const clock = skippingClock();
    const seen = [];
    const run = await begin(
      store,
      async (wf) => {
        seen.push(
          await caught(
            wf.parallel(range(3), (n) => (n === 1 ? wf.sleep("long", "1d") : wf.do("a", () => n * 10)), {
              timeout: "1h",
            }),
          ),
        );
        await wait(wf, "end");
      },
      { clock },
    );
    await run.reaches("sleeping");
    clock.skip(3_600_000);
    await run.waitsAt("end");
    expect((await run.detail()).timers).toEqual([]);
    await run.app.restart();
    await run.signal("end").then(run.result);
    expect(seen).toHaveLength(2);
    for (const error of seen) {
      expect(error).toBeInstanceOf(DeadlineExceededError);
      expect(error.finished).toEqual([
        { index: 0, value: 0 },
        { index: 2, value: 20 },
      ]);
    }
  });

  it.each([
    ["step", "StepTimeoutError"],
    ["inner", "inner"],
    ["outer", "outer"],
    ["run", "timed_out"],
  ])("lets the earliest deadline win: the %s's", async (earliest, outcome) => {
    const clock = skippingClock();
    const of = (level) => (level === earliest ? "1m" : "1h");
    const begun = latch();
    const run = await begin(
      store,
      async (wf) => {
        const step = () =>
          wf.do(
            "a",
            { ...NO_RETRY, timeout: of("step") },
            (context) => begun.open(context.signal) ?? untilAborted(context),
          );
        const inner = () => wf.race({ step }, { timeout: of("inner"), label: "inner" });
        const error = await caught(wf.parallel([1], inner, { timeout: of("outer"), label: "outer" }));
        return /inner|outer/.exec(error.message)?.[0] ?? error.name;
      },
      { clock, start: { timeout: of("run") } },
    );
    const signal = await begun.opened;
    clock.skip(60_000);
    const { output, status } = await run.ended();
    expect(output ?? status).toBe(outcome);
    expect(signal.aborted).toBe(true);
  });

  it("shows the run's deadline, and lets a start replace the workflow's", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.deadline, { limits: { timeout: "1h" } }),
    );
    const { output, createdAt } = await (await app.start()).ended();
    expect(output - createdAt).toBe(3_600_000);
    const timeout = new Date(Date.now() + DAY_MS);
    expect(await (await app.start(undefined, { timeout })).result()).toEqual(timeout);
  });

  it("cancels the losers of wf.race", async () => {
    const effects = [];
    const seen = await liveAndReplayed(store, (wf) =>
      wf.race({
        step: () => wf.do("endless", untilAborted).finally(() => mark(wf, effects, "too late")),
        event: () => wait(wf, "never"),
        nap: () => wf.sleep("nap", 10).then(() => "rested"),
      }),
    );
    expect(seen).toEqual(range(2).map(() => ({ winner: "nap", value: "rested" })));
    expect(effects).toEqual([]);
  });

  it("ends a race of sleeps with the short one, and leaves no timer", async () => {
    const run = await begin(store, (wf) => Promise.race([wf.sleep("short", 10), wf.sleep("long", "1h")]));
    await run.result();
    expect((await run.detail()).timers).toEqual([]);
    expect(await run.app.engine.core.store.scan({ space: "timer", limit: 1 })).toEqual([]);
  });

  it("replays a race that a branch with no step won", async () => {
    const seen = await liveAndReplayed(store, (wf) =>
      wf.race({ nap: () => wf.sleep("nap", "1h"), now: () => 1 }),
    );
    expect(seen.map(({ winner }) => winner)).toEqual(["now", "now"]);
  });

  it("holds 30 days on the real clock without firing, warning or spinning", async () => {
    const warnings = [];
    const warn = (warning) => warnings.push(warning.name);
    process.on("warning", warn);
    const run = await begin(
      store,
      (wf) =>
        Promise.race([
          wf.sleep("sleep", "30d"),
          wait(wf, "wait", { timeout: "30d" }),
          wf.do("retry", { retries: { delay: "30d" } }, () => fail()),
          wf.do("timeout", { timeout: "30d" }, untilAborted),
        ]),
      { start: { timeout: "30d" } },
    );
    await until(async () => (await run.detail()).timers.length === 4);
    await delay(100);
    const { length } = await run.journal();
    await delay(600);
    process.off("warning", warn);
    expect(await run.journal()).toHaveLength(length);
    expect(await run.attempts()).toEqual(["retry 1 failed", "timeout 1 running"]);
    expect(warnings).toEqual([]);
  });

  it("fires each kind of 30-day timer when it is due", async () => {
    const clock = skippingClock();
    const kinds = {
      sleep: (wf) => wf.sleep("a", "30d"),
      until: (wf) => wf.sleepUntil("a", new Date(+wf.now() + 30 * DAY_MS)),
      wait: (wf) => caught(wait(wf, "a", { timeout: "30d" })),
      retry: (wf) =>
        wf.do("a", { retries: { delay: "30d" }, timeout: false }, ({ attempt }) => attempt === 1 && fail()),
      deadline: (wf) => wait(wf, "a"),
    };
    const app = await deploy(
      store,
      flow((wf, kind) => kinds[kind](wf)),
      { clock },
    );
    const runs = await Promise.all(
      Object.keys(kinds).map((kind) => app.start(kind, { timeout: kind === "deadline" && "30d" })),
    );
    for (const run of runs) await until(async () => /sleeping|waiting/.test((await run.view()).phase));
    clock.skip(30 * DAY_MS - 60_000);
    await delay(50);
    clock.skip(60_000);
    const ended = await Promise.all(runs.map((run) => run.ended()));
    expect(ended.map(({ status }) => status)).toEqual([...range(4).fill("succeeded"), "timed_out"]);
    for (const { createdAt, endedAt } of ended)
      expect(endedAt - createdAt).toBeGreaterThanOrEqual(30 * DAY_MS);
  });

  it("returns at once from a sleep until a past time", async () => {
    expect(await outputOf(store, (wf) => wf.sleepUntil("past", new Date(-5000)).then(() => "awake"))).toBe(
      "awake",
    );
  });

  it("fires timers that fell due while no node was up, in their order", async () => {
    const clock = skippingClock();
    const run = await begin(
      store,
      (wf) => Promise.race(["2h", "1h"].map((time) => wf.sleep(time, time).then(() => time))),
      { clock },
    );
    await run.reaches("sleeping");
    await run.app.engine.close();
    clock.skip(DAY_MS);
    await run.app.restart();
    expect(await run.result()).toBe("1h");
  });
});
