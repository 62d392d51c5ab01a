import { setTimeout as delay } from "node:timers/promises";
import { OutcomeUnknownError, RetryAfterError, StepTimeoutError } from "stepwell";
import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import {
  begin,
  caught,
  deploy,
  fail,
  flow,
  gauge,
  liveAndReplayed,
  mark,
  NO_RETRY,
  outputOf,
  QUICK_RETRY,
  range,
  untilAborted,
  wait,
} from "./app.ts";

describe.each(stores)("steps on $name", (store) => {
  it("numbers a run's journal from 0 with no gaps", async () => {
    const run = await begin(
      store,
      async (wf, n) => (await wf.do("a", () => n + 1)) * (await wf.do("b", () => 3)),
      { input: 1 },
    );
    expect(await run.result()).toBe(6);
    const journal = await run.journal();
    expect(journal.map(({ seq }) => seq)).toEqual(range(journal.length));
    expect([journal[0].kind, journal.at(-1).kind]).toEqual(["run.started", "run.succeeded"]);
  });

  it("has an attempt, and every result before it, on disk before its body starts", async () => {
    const app = await deploy(
      store,
      flow(async (wf) => {
        await wf.do("a", () => 1);
        return wf.do("b", async () =>
          (await reader.runs.get(wf.runId)).attempts.map(({ name, status }) => [name, status]),
        );
      }),
    );
    const reader = await app.join([]);
    expect(await (await app.start()).result()).toEqual([
      ["a", "succeeded"],
      ["b", "running"],
    ]);
  });

  it("retries under one idempotency key, and gives every other step its own", async () => {
    const keys = [];
    const app = await deploy(
      store,
      flow(async (wf) => {
        await wf.do(
          "a",
          QUICK_RETRY,
          ({ attempt, idempotencyKey }) => keys.push(idempotencyKey) && attempt < 3 && fail(),
        );
        await wf.do("a", ({ idempotencyKey }) => keys.push(idempotencyKey));
      }),
    );
    const run = await app.start();
    await run.result();
    await (await app.start()).result();
    expect(await run.attempts()).toEqual(["a 1 failed", "a 2 failed", "a 3 succeeded", "a 1 succeeded"]);
    expect(new Set(keys.slice(0, 3)).size).toBe(1);
    expect(new Set(keys).size).toBe(4);
  });

  it.each([
    ["1 s, doubling, five times by default", undefined, [1000, 2000, 4000, 8000, 16_000]],
    ["constant", { limit: 3, delay: "1m", backoff: "constant" }, [60_000, 60_000, 60_000]],
    ["linear", { limit: 3, delay: "1m", backoff: "linear" }, [60_000, 120_000, 180_000]],
    ["capped at maxDelay", { limit: 3, delay: "1m", maxDelay: "3m" }, [60_000, 120_000, 180_000]],
    ["capped at an hour by default", { limit: 2, delay: "40m" }, [2_400_000, 3_600_000]],
  ])("backs off: %s", async (_, retries, delays) => {
    const clock = skippingClock();
    const run = await begin(store, (wf) => wf.do("a", { retries }, () => fail()), { clock });
    for (const index of delays.keys())
      clock.skipTo((await until(async () => (await run.journal("step.retrying"))[index])).dueAt);
    expect(await run.ended()).toMatchObject({ status: "failed", error: { message: "boom" } });
    expect((await run.journal("step.retrying")).map(({ at, dueAt }) => dueAt - at)).toEqual(delays);
  });

  it("takes the delay that RetryAfterError asks for", async () => {
    const run = await begin(store, (wf) =>
      wf.do("a", () => Promise.reject(new RetryAfterError("busy", "2h"))),
    );
    await run.reaches("sleeping");
    const [{ at, dueAt }] = await run.journal("step.retrying");
    expect(dueAt - at).toBe(7_200_000);
    expect((await run.detail()).timers).toMatchObject([{ kind: "retry", name: "a", at: dueAt }]);
  });

  it("keeps the count of retries across a restart", async () => {
    const clock = skippingClock();
    const run = await begin(store, (wf) => wf.do("a", { retries: { limit: 1, delay: "1h" } }, () => fail()), {
      clock,
    });
    await run.reaches("sleeping");
    await run.app.restart();
    clock.skip(3_600_000);
    await run.ended();
    expect(await run.attempts()).toEqual(["a 1 failed", "a 2 failed"]);
  });

  it("aborts the signal at the timeout and throws StepTimeoutError", async () => {
    let signal: AbortSignal;
    const run = await begin(store, async (wf) => {
      const error = await caught(
        wf.do("slow", { ...NO_RETRY, timeout: 20 }, (context) => {
          signal = context.signal;
          return untilAborted(context);
        }),
      );
      return [error instanceof StepTimeoutError, error.name, error.code];
    });
    expect(await run.result()).toEqual([true, "StepTimeoutError", "step_timeout"]);
    expect(signal.reason).toBeInstanceOf(StepTimeoutError);
  });

  it("times a step out after 10 minutes by default, and never with timeout: false", async () => {
    const clock = skippingClock();
    const held = latch();
    let begun = 0;
    const run = await begin(
      store,
      (wf) =>
        Promise.all([
          caught(wf.do("default", NO_RETRY, (context) => ++begun && untilAborted(context))).then(
            ({ message }) => message,
          ),
          wf.do("unbounded", { timeout: false }, () => ++begun && held.opened),
        ]),
      { clock },
    );
    await until(() => begun === 2);
    clock.skip(600_000);
    await until(async () => (await run.journal("step.failed")).length > 0);
    held.open("done");
    expect(await run.result()).toEqual([expect.stringContaining("10m"), "done"]);
  });

  describe("after a timeout", () => {
    async function timedOut() {
      const clock = skippingClock();
      const first = latch();
      const begun = [];
      const run = await begin(
        store,
        (wf) =>
          wf.do("a", { ...QUICK_RETRY, timeout: "1m" }, ({ attempt }) =>
            begun.push(attempt) === 1 ? first.opened : "second",
          ),
        { clock },
      );
      await run.app.join();
      await until(() => begun.length === 1);
      clock.skip(60_000);
      await until(async () => (await run.journal("step.due")).length > 0);
      await delay(100);
      expect(begun).toEqual([1]);
      return { run, clock, first };
    }

    it("holds the retry until the old body settles, and ignores its result", async () => {
      const { run, first } = await timedOut();
      first.open("first");
      expect(await run.result()).toBe("second");
    });

    it("retries after 90 s although the old body never settles", async () => {
      const { run, clock } = await timedOut();
      clock.skip(90_000);
      expect(await run.result()).toBe("second");
    });
  });

  it("starts an at-most-once step once, though it outlasts three leases amid signals", async () => {
    let begun = 0;
    const held = latch();
    const run = await begin(
      store,
      (wf) => wf.do("charge", { effect: "at-most-once" }, () => ++begun && held.opened),
      { lease: 1000 },
    );
    const other = await run.app.join();
    for (const index of range(30)) {
      await other.runs.signal(run.id, { event: "unrelated", payload: index });
      await delay(100);
    }
    held.open("charged");
    expect(await run.result()).toBe("charged");
    expect(begun).toBe(1);
  });

  it("never retries an at-most-once step after a timeout, whatever its retries", async () => {
    const run = await begin(store, (wf) =>
      wf.do("charge", { effect: "at-most-once", timeout: 10, retries: { limit: 3, delay: 1 } }, untilAborted),
    );
    expect((await run.ended()).error.code).toBe("step_timeout");
    expect(await run.attempts()).toEqual(["charge 1 failed"]);
  });

  it("never repeats an at-most-once step when the step around it is retried", async () => {
    let begun = 0;
    const run = await begin(store, (wf) =>
      wf.do("outer", { retries: { limit: 2, delay: 1 } }, () =>
        wf.do(
          "charge",
          { effect: "at-most-once", timeout: 10 },
          (context) => ++begun && untilAborted(context),
        ),
      ),
    );
    expect((await run.ended()).status).toBe("failed");
    expect(begun).toBe(1);
  });

  it("reports an at-most-once step that was cut off as of unknown outcome", async () => {
    let begun = 0;
    const run = await begin(
      store,
      async (wf) =>
        (await caught(
          wf.do("charge", { effect: "at-most-once" }, (context) => ++begun && untilAborted(context)),
        )) instanceof OutcomeUnknownError,
    );
    await until(() => begun);
    await run.app.restart();
    expect(await run.result()).toBe(true);
    expect(await run.attempts()).toEqual(["charge 1 lost"]);
  });

  it("spends no retry on a lost attempt, and repeats it under the same key", async () => {
    const keys = [];
    const run = await begin(store, (wf) =>
      wf.do("a", NO_RETRY, (context) =>
        keys.push(context.idempotencyKey) === 1 ? untilAborted(context) : "done",
      ),
    );
    await until(() => keys.length);
    await run.app.restart();
    expect(await run.result()).toBe("done");
    expect(await run.attempts()).toEqual(["a 1 lost", "a 2 succeeded"]);
    expect(keys[1]).toBe(keys[0]);
  });

  it("reuses nested successes and reruns nested failures when a step is retried", async () => {
    const effects = [];
    const output = await outputOf(store, (wf) =>
      wf.do("outer", QUICK_RETRY, async ({ attempt }) => [
        await mark(wf, effects, "kept"),
        await wf.parallel([1, 2], (n) => mark(wf, effects, `item ${n}`)),
        await wf.do("flaky", NO_RETRY, () => effects.push("flaky") && (attempt < 3 ? fail() : "fine")),
      ]),
    );
    expect(output).toEqual(["kept", ["item 1", "item 2"], "fine"]);
    expect(effects).toEqual(["kept", "item 1", "item 2", "flaky", "flaky", "flaky"]);
  });

  it("keeps nested results, sleeps and waits across a restart", async () => {
    const effects = [];
    const run = await begin(store, (wf) =>
      wf.do("outer", async () => {
        await mark(wf, effects, "before");
        await wf.sleep("nap", 1);
        const first = await wait(wf, "first");
        const second = await wait(wf, "second");
        return [first.payload, second.payload, await mark(wf, effects, "after")];
      }),
    );
    await run.signal("first", 1);
    await run.waitsAt("second");
    await run.app.restart();
    await run.signal("second", 2);
    expect(await run.result()).toEqual([1, 2, "after"]);
    expect(effects).toEqual(["before", "after"]);
  });

  it("pauses a step's clock and slot while it awaits nested operations", async () => {
    const clock = skippingClock();
    const run = await begin(
      store,
      (wf) =>
        wf.do("outer", { ...NO_RETRY, timeout: "1m" }, async () => {
          await wf.do("middle", () => wf.do("inner", () => 1));
          await wf.sleep("long", "1h");
          return "done";
        }),
      { clock, maxConcurrentSteps: 1 },
    );
    await run.reaches("sleeping");
    clock.skip(3_600_000);
    expect(await run.result()).toBe("done");
  });

  it("keeps names apart that look like parts of a path", async () => {
    const names = [
      "a",
      "a#1",
      "a#2",
      "a/step:b",
      "%2F",
      "/",
      "step:a",
      "__proto__",
      "\uFEFFa",
      "注文 🧾",
      "'; drop table runs; --",
    ];
    const seen = await liveAndReplayed(store, (wf) =>
      Promise.all(names.map((name) => wf.do(name, () => name))),
    );
    expect(seen).toEqual([names, names]);
  });

  it("bounds the step bodies in flight, within one run and across runs", async () => {
    const bodies = gauge();
    const app = await deploy(
      store,
      flow((wf) => Promise.all(range(6).map(() => wf.do("a", () => bodies.during(() => delay(2)))))),
      { maxConcurrentSteps: 3 },
    );
    const runs = await Promise.all(range(10).map(() => app.start()));
    await Promise.all(runs.map((run) => run.result()));
    expect(bodies.peak).toBe(3);
  });

  it("leaves runs in the store for another node while it has no room", async () => {
    const held = latch();
    const app = await deploy(
      store,
      flow((wf, hold) => wf.do("a", () => (hold ? held.opened : "free"))),
      { maxConcurrentSteps: 1 },
    );
    await (await app.start(true)).reaches("working");
    const queued = await app.start(false);
    expect(await queued.view()).toMatchObject({ phase: "queued" });
    expect(await queued.why()).toMatch(/room/);
    await app.join();
    expect(await queued.result()).toBe("free");
  });

  it("fails a run at maxSteps, even one that catches every error", async () => {
    const effects = [];
    const run = await begin(
      store,
      flow(
        async (wf) => {
          for (;;) await mark(wf, effects, "a").catch(() => {});
        },
        { limits: { maxSteps: 5 } },
      ),
    );
    expect(await run.ended()).toMatchObject({ status: "failed", error: { code: "max_steps" } });
    expect(effects).toHaveLength(5);
  });

  it("adds up what attempts spend, failed ones included", async () => {
    const run = await begin(store, (wf) =>
      wf.do("ask", QUICK_RETRY, ({ attempt, usage }) => {
        usage({ model: "m", inputTokens: 1, outputTokens: 2, costUsd: 0.25 });
        if (attempt === 1) fail();
      }),
    );
    expect((await run.ended()).costUsd).toBe(0.5);
  });

  it("cancels steps that are still running when the run returns", async () => {
    const begun = latch();
    const run = await begin(store, async (wf) => {
      wf.do("stray", (context) => begun.open(context.signal) ?? untilAborted(context));
      await wf.do("a", async () => void (await begun.opened));
    });
    await run.result();
    expect((await begun.opened).aborted).toBe(true);
    expect(await run.attempts()).toEqual(["stray 1 cancelled", "a 1 succeeded"]);
  });
});
