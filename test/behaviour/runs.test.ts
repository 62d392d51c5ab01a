import { RunFailedError } from "stepwell";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { latch, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import {
  begin,
  caught,
  deploy,
  fail,
  flow,
  mark,
  outputOf,
  range,
  refusal,
  untilAborted,
  wait,
} from "./app.ts";

const echo = flow((_, input) => input);
const waiter = flow(async (wf) => (await wait(wf, "go")).payload);

describe.each(stores)("the runs API on $name", (store) => {
  it("gives one run for a key, however many nodes start it together", async () => {
    const app = await deploy(store, echo);
    const nodes = [app.engine, await app.join(), await app.join([])];
    const runs = await Promise.all(
      range(12).map((n) => nodes[n % 3].runs.start({ workflow: "flow", input: n, idempotencyKey: "注文-1" })),
    );
    expect(new Set(runs.map(({ runId }) => runId)).size).toBe(1);
    expect(await app.runs.wait("注文-1")).toBe(runs[0].input);
    expect((await app.runs.list()).runs).toHaveLength(1);
  });

  it("refuses another workflow's key, and keys that look like ids", async () => {
    const app = await deploy(store, [echo, flow(() => 1, { name: "other" })]);
    await app.start(1, { idempotencyKey: "k" });
    await expect(app.start(1, { workflow: "other", idempotencyKey: "k" })).rejects.toEqual(
      refusal("key_in_use", /"k"/),
    );
    for (const idempotencyKey of ["run_1", "schedule:1"])
      await expect(app.start(1, { idempotencyKey })).rejects.toEqual(
        refusal("invalid_argument", /may not begin/),
      );
  });

  it("starts many in order, and none when one is refused", async () => {
    const typed = flow((_, n) => n, { input: z.number() });
    const { runs } = await deploy(store, [typed, flow(() => 1, { name: "other" })]);
    await expect(runs.startMany([1, "two"].map((input) => ({ workflow: typed, input })))).rejects.toEqual(
      refusal("invalid_input", /Start 1/),
    );
    await expect(
      runs.startMany(["flow", "other"].map((workflow) => ({ workflow, input: 1, idempotencyKey: "k" }))),
    ).rejects.toMatchObject({ code: "key_in_use" });
    expect((await runs.list()).runs).toEqual([]);
    const started = await runs.startMany(
      range(50).map((input) => ({ workflow: typed, input, idempotencyKey: `k${input % 40}` })),
    );
    expect(await Promise.all(started.map(({ runId }) => runs.wait(runId)))).toEqual(
      range(50).map((n) => n % 40),
    );
  });

  it("applies a schema's transforms once, whichever process starts the run", async () => {
    const app = await deploy(
      store,
      flow((_, input) => input, {
        input: z.object({ n: z.string().transform(Number), unit: z.string().default("kg") }),
      }),
    );
    for (const { runs } of [app.engine, await app.join([])]) {
      const { runId } = await runs.start({ workflow: "flow", input: { n: "3" } });
      expect(await runs.wait(runId)).toEqual({ n: 3, unit: "kg" });
      await expect(runs.start({ workflow: "flow", input: { n: 3 } })).rejects.toEqual(
        refusal("invalid_input", /n: /),
      );
    }
  });

  it.each([
    ["failed", () => fail(), "boom"],
    ["stopped", (wf) => wf.stop("100% enough"), "100% enough"],
  ])("throws RunFailedError for a run that %s", async (status, code, message) => {
    const error = await caught(outputOf(store, code));
    expect(error).toBeInstanceOf(RunFailedError);
    expect(error).toMatchObject({
      name: "RunFailedError",
      code: "run_failed",
      run: { status, phase: null, error: { message } },
    });
  });

  it("pages through every run once, latest first, by each filter", async () => {
    const app = await deploy(store, [
      flow((wf, n) => (n % 3 ? wait(wf, "go") : fail())),
      flow(() => 1, { name: "other" }),
    ]);
    const started = await app.runs.startMany(
      range(30).map((input) => ({ workflow: input < 24 ? "flow" : "other", input })),
    );
    await until(async () =>
      (await app.runs.list()).runs.every(({ phase }) => phase === null || phase === "waiting"),
    );
    async function inputs(filter) {
      const found = [];
      for (let cursor: string; cursor !== null; ) {
        const page = await app.runs.list({ ...filter, cursor, limit: 4 });
        found.push(...page.runs);
        cursor = page.cursor;
      }
      expect(found).toEqual(found.toSorted((a, b) => b.updatedAt - a.updatedAt));
      return found.map(({ input }) => input).sort((a, b) => a - b);
    }
    expect(await inputs({})).toEqual(range(started.length));
    expect(await inputs({ workflow: "other" })).toEqual([24, 25, 26, 27, 28, 29]);
    expect(await inputs({ status: "failed" })).toEqual(range(8).map((n) => 3 * n));
    expect(await inputs({ workflow: "flow", phase: "waiting" })).toEqual(range(24).filter((n) => n % 3));
    expect(await inputs({ status: "failed", phase: "waiting" })).toEqual([]);
  });

  it("lets any node watch a run to its end, from any point", async () => {
    const run = await begin(store, async (wf) => {
      for (const n of range(40)) await wf.do("a", () => n);
      await wait(wf, "go");
    });
    const other = await run.app.join([]);
    const watch = async ({ runs }, after = undefined) => {
      const events = [];
      for await (const event of runs.watch(run.id, { after })) events.push(event);
      return events;
    };
    const watched = Promise.all([watch(run.app), watch(other), watch(other, 5)]);
    await run.waitsAt("go");
    await run.signal("go").then(run.result);
    const journal = await run.journal();
    expect(await watched).toEqual([journal, journal, journal.slice(6)]);
    expect(await watch(other, journal.length + 5)).toEqual([]);
  });

  it("stops waiting and watching when the caller's signal aborts, or the engine closes", async () => {
    const { app, id } = await begin(store, waiter);
    const drain = async (events) => {
      for await (const _ of events);
    };
    const follow = (signal) =>
      Promise.all(
        [
          app.runs.wait(id, { signal }),
          drain(app.runs.watch(id, { signal })),
          drain(app.runs.stream(id, { signal })),
        ].map(caught),
      );
    expect((await follow(AbortSignal.timeout(20))).map(({ name }) => name)).toEqual(
      range(3).fill("TimeoutError"),
    );
    const following = follow(undefined);
    await app.engine.close();
    expect((await following).map(({ code }) => code)).toEqual(range(3).fill("engine_closed"));
    await expect(app.start()).rejects.toMatchObject({ code: "engine_closed" });
  });

  it("leaves an ended run as it is when it is cancelled", async () => {
    const run = await begin(store, echo, { input: 1 });
    await run.result();
    expect(await run.app.runs.cancel(run.id)).toMatchObject({ status: "succeeded", output: 1 });
  });

  it("takes commands from a node without the code while the owner is busy", async () => {
    let steps = 0;
    const run = await begin(store, async (wf) => {
      const signals = (async () => {
        for (;;) wf.progress((await wait(wf, "n")).payload);
      })();
      const work = (async () => {
        for (;;) await wf.do("a", () => void steps++);
      })();
      await Promise.all([signals, work]);
    });
    const { runs } = await run.app.join([]);
    for (const payload of range(10))
      await runs.signal(run.id, { event: "n", payload, eventId: `e${payload}` });
    await until(async () => (await run.view()).progress === 9);
    expect((await runs.pause(run.id)).phase).toBe("paused");
    await runs.resume(run.id);
    expect((await runs.cancel(run.id)).status).toBe("cancelled");
    await run.ended();
    expect((await run.journal("wait.completed")).map(({ payload }) => payload)).toEqual(range(10));
    expect(await run.attempts()).not.toContain("a 2 succeeded");
    expect((await run.journal("step.started")).length).toBeGreaterThanOrEqual(steps);
  });

  it("drives only its own runs and their children with drive: started", async () => {
    const child = flow(() => "child", { name: "child" });
    const parent = flow((wf) => wf.child("one", child));
    const app = await deploy(store, parent, { drive: "started" });
    const foreign = await (await app.join([])).runs.start({ workflow: "flow" });
    expect(await (await app.start()).result()).toBe("child");
    expect((await app.handle(foreign.runId).view()).phase).toBe("queued");
    await app.engine.adopt(foreign.runId);
    expect(await app.runs.wait(foreign.runId)).toBe("child");
  });

  it("closes gracefully: commits a short step, hands an endless one back, and begins no more", async () => {
    const effects = [];
    const short = latch();
    const code = flow(async (wf, kind) => {
      await wf.do(
        kind,
        (context) =>
          effects.push(kind) &&
          (kind === "short" ? short.opened : context.attempt === 1 && untilAborted(context)),
      );
      await mark(wf, effects, `after ${kind}`);
    });
    const app = await deploy(store, code, { lease: "1h" });
    const runs = [await app.start("short"), await app.start("endless")];
    await until(() => effects.length === 2);
    const closed = app.engine.close({ grace: 300 });
    short.open();
    await closed;
    expect(effects).toEqual(["short", "endless"]);
    await app.restart();
    await Promise.all(runs.map((run) => run.result()));
    expect(await runs[0].attempts()).toEqual(["short 1 succeeded", "after short 1 succeeded"]);
    expect(await runs[1].attempts()).toEqual([
      "endless 1 lost",
      "endless 2 succeeded",
      "after endless 1 succeeded",
    ]);
  });

  it("lets a step use the engine while it closes gracefully", async () => {
    const [begun, closing] = [latch(), latch()];
    const app = await deploy(store, [
      flow((wf) =>
        wf.do("hand on", { effect: "at-most-once" }, async () => {
          begun.open();
          await closing.opened;
          await engine.runs.start({ workflow: "next", input: 1, idempotencyKey: "next" });
        }),
      ),
      flow((_, n) => n, { name: "next" }),
    ]);
    const { engine } = app;
    const run = await app.start();
    await begun.opened;
    const closed = engine.close();
    closing.open();
    await closed;
    await app.restart();
    await run.result();
    expect(await app.runs.wait("next")).toBe(1);
  });

  it("answers every call that was made before it closed", async () => {
    const app = await deploy(store, waiter);
    const starts = Promise.allSettled(
      range(40).map((n) => app.runs.start({ workflow: "flow", idempotencyKey: n % 2 ? `k${n}` : undefined })),
    );
    await app.restart();
    const outcomes = await starts;
    for (const { reason } of outcomes) expect(reason?.code ?? "engine_closed").toBe("engine_closed");
    expect((await app.runs.list()).runs).toHaveLength(outcomes.filter(({ value }) => value).length);
  });
});

describe.each(stores)("why on $name", (store) => {
  it.each([
    [
      "a timer",
      (wf) => wf.sleep("nap", "2h"),
      "sleeping",
      /sleeping at "nap" until 2\d{3}-.* \(in (2h|1h 59m)\)/,
    ],
    [
      "an event",
      (wf) => wait(wf, "paid", { key: "order-1" }),
      "waiting",
      /event "paid" to be published with key "order-1"/,
    ],
    [
      "a retry",
      (wf) => wf.do("pay", { retries: { delay: "1h" } }, () => fail("No route.\nat x")),
      "sleeping",
      /retry step "pay" at .* attempt 1 failed with "No route"/,
    ],
    [
      "a child",
      (wf) =>
        wf.child(
          "one",
          flow((inner) => wait(inner, "x"), { name: "child" }),
        ),
      "waiting",
      /child run run_\w+ to end/,
    ],
    [
      "a worker",
      (wf) => wf.task("resize", { type: "image" }),
      "working",
      /worker to claim a task of type "image"/,
    ],
    [
      "many things, briefly",
      (wf) => wf.parallel(range(50), (item) => wf.sleep(`nap ${item}`, "1h")),
      "sleeping",
      /and 47 more\.$/,
    ],
    [
      "things that are alike, once",
      (wf) => wf.parallel(range(50), () => wf.task("resize", { type: "image" })),
      "working",
      /^It is waiting at "resize" [^,]*, and 49 more\.$/,
    ],
    [
      "who may answer",
      (wf) => wf.approval("sign-off", { approvers: ["kim@example.test", "lee@example.test"] }),
      "waiting",
      /an answer from kim@example.test, or lee@example.test/,
    ],
  ])("names %s", async (_, code, phase, sentence) => {
    const run = await begin(store, code);
    await run.reaches(phase);
    await expect.poll(run.why, { timeout: 20_000 }).toMatch(sentence);
  });

  it("names a signal that no wait has taken", async () => {
    const run = await begin(store, waiter);
    await run.reaches("waiting");
    await run.signal("og");
    await expect.poll(run.why, { timeout: 20_000 }).toMatch(/the event "go".*no wait has taken "og"/);
  });

  it("names the version that no node holds", async () => {
    const run = await begin(store, waiter);
    await run.reaches("waiting");
    await run.app.restart(flow(() => 2, { version: 2 }));
    await run.signal("go");
    expect(await run.why()).toMatch(/no running node holds version 1 of flow/);
  });
});
