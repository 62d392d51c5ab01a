import { describe, expect, it } from "vitest";
import { sleep } from "../../src/engine/runtime.ts";
import { LIVE_QUOTAS, MAX_PROJECT_RUNS, PREVIEW_QUOTAS } from "../../src/flows/limits.ts";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { fakeApp, nodeFor, onVirtualTime, outcomeOf, RAVI, reply, T0 } from "./support.ts";

const wait = { event: "paid", timeout: "3d", otherwise: "expire" };
const MIDNIGHT = "2027-03-02T00:00:00.000Z";
const times = (length, make) => Promise.all(Array.from({ length }, (_, index) => make(index)));

it("has the protocol's figures for hosted apps", () => {
  expect([LIVE_QUOTAS, PREVIEW_QUOTAS, MAX_PROJECT_RUNS]).toEqual([
    { stepsAtOnce: 50, stepsADay: 50_000, unfinishedRuns: 10_000 },
    { stepsAtOnce: 10, stepsADay: 10_000, unfinishedRuns: 1000 },
    50_000,
  ]);
});

describe("steps a day", () => {
  it("pauses runs until 00:00 UTC, keeping their status, with one notice a day", async () => {
    const answer = ({ n }) => (n < 5 ? { next: "page" } : { done: true });
    const { app, start, runs, pass } = await onVirtualTime(answer, { pool: { stepsADay: 4 } });
    const [first, second] = [await start(), await start()];
    expect(await runs.read(first)).toMatchObject({ status: "running", step: "page", pausedUntil: MIDNIGHT });
    expect(await runs.read(second)).toMatchObject({ status: "starting", pausedUntil: MIDNIGHT });
    expect(app.notices).toMatchObject([{ kind: "paused", stepsADay: 4, until: new Date(MIDNIGHT) }]);
    await pass("3d");
    expect(app.calls.map(({ at }) => new Date(at).getUTCDate()).join("")).toBe("111122223333");
    expect(app.calls[4].at).toBe(Date.parse(MIDNIGHT));
    expect(app.notices).toHaveLength(2);
    for (const run of [first, second])
      expect(await runs.read(run)).toMatchObject({ status: "done", pausedUntil: null });
  });

  it("counts every try and wait, never holds a wait back, and spends no retry on a pause", async () => {
    const answers = [reply(500), { next: "ship", wait }, reply(500), { done: true }];
    const options = { pool: { stepsADay: 4 }, flow: { retries: 1 } };
    const { app, start, runs, pass } = await onVirtualTime(() => answers.shift(), options);
    const run = await start();
    await pass("1m");
    await runs.send(run, "paid", {}, RAVI);
    await pass("1h");
    expect([app.calls.length, (await runs.read(run)).pausedUntil]).toEqual([3, MIDNIGHT]);
    await pass("1d");
    expect(app.calls[3]).toMatchObject({ step: "ship", attempt: 2, at: Date.parse(MIDNIGHT) });
  });

  it("lets a paused run be cancelled, and leaves other pools alone", async () => {
    const { app, start, runs, pass } = await onVirtualTime(({ input }) => input ?? { next: "a" }, {
      pool: { stepsADay: 1 },
    });
    const run = await start();
    await runs.cancel(run);
    await pass(0);
    app.pool = { name: "the previews of shop", stepsADay: 1 };
    await start({ input: { done: true } }, { scope: "try--shop" });
    expect(app.steps()).toEqual(["start", "cancelled", "start"]);
  });
});

describe("steps at once", () => {
  it("has loops that never sleep take turns", async () => {
    const stage = await onVirtualTime(
      async ({ n }) => (await sleep(stage.clock, 20_000)) ?? (n < 2 ? { next: "a" } : { done: true }),
      { pool: { stepsAtOnce: 1 } },
    );
    for (const input of ["a", "b", "c"]) await stage.start({ input });
    await stage.pass("1h");
    expect(stage.app.calls.map(({ input }) => input).join("")).toBe("abcabcabc");
    expect(stage.app.gaps()).toEqual(Array(8).fill(20_000));
  });

  it("takes no slot for a run that sleeps, waits or backs off", async () => {
    const { app, start } = await onVirtualTime(({ input }) => input ?? reply(500), {
      pool: { stepsAtOnce: 1 },
    });
    for (const input of [{ next: "a", sleep: "1d" }, { next: "a", wait }, null, { done: true }])
      await start({ input });
    expect(app.calls).toHaveLength(4);
  });
});

describe("unfinished runs", () => {
  it("refuses a start, a retry and a fork past the quota, but not a used key, until a run ends", async () => {
    const { start, runs, engine, pass } = await onVirtualTime(({ input }) => input ?? { next: "a", wait }, {
      pool: { unfinishedRuns: 2 },
    });
    const failed = await start({ input: { fail: "no" } });
    const [first] = [await start({ key: "k" }), await start()];
    await expect(start()).rejects.toThrow("limit of 2 unfinished runs for the live runs of shop");
    expect(await outcomeOf(runs.retry(failed))).toBe("429 too_many_runs");
    expect(await outcomeOf(engine.runs.fork(failed))).toBe("429 too_many_runs");
    expect(await start({ key: "k" })).toBe(first);
    await runs.cancel(first);
    await pass(0);
    await runs.retry(failed);
    await pass(0);
    expect([await outcomeOf(start()), await outcomeOf(start())]).toEqual(["taken", "429 too_many_runs"]);
  });

  it("counts each pool apart and the project's together, and follows a lowered limit", async () => {
    const { start } = await onVirtualTime(() => ({ next: "a", wait }));
    const inPool = (name, unfinishedRuns) =>
      outcomeOf(start({}, { pool: { name, unfinishedRuns }, maxProjectRuns: 4 }));
    const outcomes = [];
    for (const pool of [
      ["a", 9],
      ["a", 9],
      ["a", 2],
      ["b", 9],
      ["b", 9],
      ["b", 9],
      ["c", 9],
    ])
      outcomes.push(await inPool(...pool));
    expect(outcomes.map((outcome) => outcome === "taken")).toEqual([
      true,
      true,
      false,
      true,
      true,
      false,
      false,
    ]);
  });
});

describe.each(stores)("across two nodes on $name", (store) => {
  async function twoNodes(app, options = {}) {
    const db = await store.newDb();
    return [await nodeFor(app, { db, ...options }), await nodeFor(app, { db, ...options })];
  }

  it("admits exactly as many unfinished runs as the quota has room for", async () => {
    const app = fakeApp(({ n }) => (n ? { done: true } : { next: "a", wait }), {
      pool: { unfinishedRuns: 15 },
    });
    const nodes = await twoNodes(app);
    const fill = async () => {
      const starts = await times(40, (index) =>
        nodes[index % 2].runs.start(app.flow()).catch((error) => error),
      );
      expect(starts.filter(({ code }) => code === "too_many_runs")).toHaveLength(25);
      return starts.flatMap(({ run }) => run ?? []);
    };
    const ids = await fill();
    await nodes[0].runs.cancelAll(["order"], "To make room.");
    for (const id of ids) await nodes[1].reaches(id, "cancelled");
    expect(await fill()).toHaveLength(15);
  });

  it("takes exactly the day's steps, with one notice", async () => {
    const clock = skippingClock(T0);
    const app = fakeApp(({ n }) => (n < 4 ? { next: "a" } : { done: true }), { pool: { stepsADay: 37 } });
    const nodes = await twoNodes(app, { clock });
    const starts = await times(12, (index) => nodes[index % 2].runs.start(app.flow()));
    const readings = () => Promise.all(starts.map(({ run }) => nodes[0].runs.read(run)));
    await until(async () =>
      (await readings()).every(({ status, pausedUntil }) => status === "done" || pausedUntil),
    );
    await until(() => app.notices.length > 0);
    await Promise.all(nodes.map(({ engine }) => engine.close()));
    expect([app.calls.length, app.notices.length]).toEqual([37, 1]);
  });

  it("never has more steps at once than the quota", async () => {
    const held = latch();
    let [running, most] = [0, 0];
    const app = fakeApp(
      async ({ n }) => {
        most = Math.max(most, ++running);
        await held.opened;
        await new Promise((resolve) => setTimeout(resolve, 2));
        running--;
        return n < 2 ? { next: "a" } : { done: true };
      },
      { pool: { stepsAtOnce: 3 } },
    );
    const nodes = await twoNodes(app);
    const starts = await times(20, (index) => nodes[index % 2].runs.start(app.flow()));
    await until(() => running >= 3);
    held.open();
    for (const { run } of starts) await nodes[0].reaches(run, "done");
    expect([most, app.calls.length]).toEqual([3, 60]);
  });

  it("counts a wait's sends on all nodes together", async () => {
    const clock = { ...skippingClock(), now: () => T0 };
    const app = fakeApp(({ n }) => (n ? { next: "b", sleep: "1d" } : { next: "a", wait }));
    const nodes = await twoNodes(app, { clock });
    const { run } = await nodes[0].runs.start(app.flow());
    await nodes[0].reaches(run, "waiting");
    const sends = await times(14, (click) => outcomeOf(nodes[click % 2].runs.send(run, "paid", {}, RAVI)));
    expect(sends.toSorted()).toEqual([
      ...Array(9).fill("409 already_sent"),
      ...Array(4).fill("429 rate_limited"),
      "taken",
    ]);
  });

  it("starts one run for a key, and gives a wait one answer", async () => {
    const app = fakeApp(({ n }) => (n ? { next: "b", sleep: "1d" } : { next: "a", wait }), {
      pool: { unfinishedRuns: 50 },
    });
    const nodes = await twoNodes(app);
    const starts = await times(8, (index) => nodes[index % 2].runs.start(app.flow(), { key: "k" }));
    expect([
      new Set(starts.map(({ run }) => run)).size,
      starts.filter(({ created }) => created).length,
    ]).toEqual([1, 1]);
    await nodes[0].reaches("k", "waiting");
    const sends = await times(8, (click) =>
      outcomeOf(nodes[click % 2].runs.send("k", "paid", { click }, RAVI)),
    );
    expect(sends.toSorted()).toEqual([...Array(7).fill("409 already_sent"), "taken"]);
    await nodes[1].reaches("k", "sleeping");
    expect(app.calls.map(({ event }) => event?.click)).toEqual([undefined, sends.indexOf("taken")]);
  });
});
