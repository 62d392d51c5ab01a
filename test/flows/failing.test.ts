import { describe, expect, it } from "vitest";
import { commitStart, planStartOf } from "../../src/engine/api/start.ts";
import { checkFlow } from "../../src/flows/spec.ts";
import { ms, never, onVirtualTime, outcomeOf, RAVI, reply, T0 } from "./support.ts";

const wait = { event: "paid", timeout: "3d", otherwise: "expire" };
const keyOf = ({ headers }) => headers["x-wirl-idempotency-key"];
const PREVIEW = { scope: "try--shop", stage: "preview" };

describe("a blip", () => {
  it("is tried again up the ladder, and the run fails with the last error", async () => {
    const answer = ({ attempt }) =>
      attempt % 2 ? reply(500, `down ${attempt}`) : Promise.reject(new Error("reset"));
    const { app, start, runs, pass } = await onVirtualTime(answer, { flow: { retries: 8 } });
    const run = await start();
    await pass("2d");
    expect(app.gaps()).toEqual(["10s", "1m", "10m", "1h", "6h", "6h", "6h", "6h", 0].map(ms));
    expect(app.calls.slice(0, -1).map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
    expect(await runs.read(run)).toMatchObject({
      status: "failed",
      error: expect.stringMatching(/500 with "down 9"/),
    });
  });

  it.each([
    [undefined, 6],
    [0, 1],
  ])("with retries %s makes %i tries", async (retries, tries) => {
    const { app, start, pass } = await onVirtualTime(() => reply(502), { flow: { retries } });
    await start();
    await pass("8h");
    expect(app.steps()).toEqual([...Array(tries).fill("start"), "failed"]);
  });

  it("begins the ladder anew at each step, and not after a retry answer", async () => {
    const answers = [reply(500), { next: "a" }, reply(500), { retry: "30s" }, reply(500), reply(500)];
    const { app, start, pass } = await onVirtualTime(() => answers.shift(), { flow: { retries: 2 } });
    await start();
    await pass("1h");
    expect(app.gaps()).toEqual(["10s", 0, "10s", "30s", "1m", 0].map(ms));
    expect(app.steps().at(-1)).toBe("failed");
  });

  it.each([
    ["120", "2m"],
    ["1", "10s"],
    ["999999999999999999999999", "6h"],
    [new Date(T0 + ms("1h")).toUTCString(), "1h"],
    [new Date(T0 - ms("1h")).toUTCString(), "10s"],
    ["May 2030", "10s"],
  ])("honours Retry-After: %s as %s, and spends a retry", async (header, delay) => {
    const { app, start, pass } = await onVirtualTime(() => reply(503, "", header), { flow: { retries: 1 } });
    await start();
    await pass("1d");
    expect(app.steps()).toEqual(["start", "start", "failed"]);
    expect(app.gaps()[0]).toBe(ms(delay));
  });

  it("that ran out of time is aborted, and the next try waits at least 90 seconds", async () => {
    const flow = { step_timeout: "30s", retries: 3 };
    const { app, start, runs, pass } = await onVirtualTime(({ step }) => step === "start" && never(), {
      flow,
    });
    const run = await start();
    await pass("1h");
    expect(app.gaps()).toEqual([30 + 90, 30 + 90, 30 + 600, 30].map((seconds) => seconds * 1000));
    expect(app.calls[0].signal.aborted).toBe(true);
    expect((await runs.read(run)).error).toMatch("ran past its timeout of 30s");
  });
});

describe("the failed and cancelled calls", () => {
  it("tells of a failure once, with its reason and the failing step's state, whatever is answered", async () => {
    const answers = {
      start: { next: "pack", state: { box: 7 } },
      pack: { fail: "no tape" },
      failed: reply(500),
    };
    const { app, start, runs, pass } = await onVirtualTime(({ step }) => answers[step]);
    const run = await start({ input: 4 });
    await pass("1d");
    expect(app.steps()).toEqual(["start", "pack", "failed"]);
    expect(app.calls[2]).toMatchObject({
      reason: "no tape",
      state: { box: 7 },
      input: 4,
      event: null,
      attempt: 1,
    });
    expect(keyOf(app.calls[2])).toBe(`app_1:${run}:1:failed`);
    expect(await runs.read(run)).toMatchObject({ status: "failed", step: "pack", error: "no tape" });
  });

  it.each([
    ["running", never],
    ["sleeping", () => ({ next: "a", state: 1, sleep: "1d" })],
    ["waiting", () => ({ next: "a", state: 1, wait })],
    ["running", () => reply(500)],
  ])("stops a %s run, and tells of it once with no state", async (status, first) => {
    const { app, start, runs, pass } = await onVirtualTime(({ step }) =>
      step === "start" ? first() : { next: "more" },
    );
    const run = await start({ input: 4 });
    expect((await runs.read(run)).status).toBe(status);
    await Promise.all([runs.cancel(run, "out of stock"), runs.cancel(run, "twice")]);
    await pass("9d");
    expect(app.steps()).toEqual(["start", "cancelled"]);
    expect(app.calls[0].signal.aborted).toBe(first === never);
    expect(app.calls[1]).toMatchObject({ reason: "out of stock", state: null, input: 4, at: T0 });
    expect(keyOf(app.calls[1])).toBe(`app_1:${run}:${app.calls[1].n}:cancelled`);
    expect((await runs.read(run)).status).toBe("cancelled");
  });

  it.each([
    ["running", { next: "hang", state: 1 }],
    ["sleeping", { next: "a", state: 1, sleep: "1d" }],
    ["waiting", { next: "a", state: 1, wait }],
  ])("tells of a %s run that passes its timeout, and a retry takes it up there", async (status, first) => {
    const { app, engine, runs, pass, clock } = await onVirtualTime(({ step }) =>
      step === "start" ? first : step === "hang" && never(),
    );
    const plan = await planStartOf(engine.core, "default", app.flow(), { timeout: "1m" }, {});
    const { runId } = (await commitStart(engine.core, plan)).run;
    await pass("2m");
    expect(app.calls.filter(({ step }) => step === "failed")).toMatchObject([
      { reason: expect.stringContaining("deadline"), state: 1, at: T0 + ms("1m") },
    ]);
    expect((await engine.runs.get(runId)).run.status).toBe("timed_out");
    expect(app.notices).toMatchObject([{ kind: "failed" }]);
    await runs.retry(runId);
    await clock.settle();
    expect(await runs.read(runId)).toMatchObject({ status, step: first.next });
  });

  it("gives the cancelled call 30 seconds", async () => {
    const { app, start, runs, pass } = await onVirtualTime(never);
    const run = await start();
    await runs.cancel(run);
    await pass("1h");
    expect(await runs.show(run)).toMatchObject({
      status: "cancelled",
      endedAt: new Date(T0 + 30_000).toISOString(),
    });
    expect(app.steps()).toEqual(["start", "cancelled"]);
  });

  it("tells of the cancel of a run that is still in line", async () => {
    const { app, start, runs, pass } = await onVirtualTime(({ step }) => step === "start" && never(), {
      pool: { stepsAtOnce: 1 },
    });
    await start();
    const run = await start();
    expect((await runs.read(run)).status).toBe("starting");
    await runs.cancel(run);
    await pass(0);
    expect(app.calls[1]).toMatchObject({ run, step: "cancelled" });
    expect((await runs.read(run)).status).toBe("cancelled");
  });

  it.each([
    [{ gone: "No deploy declares it." }, "failed"],
    [{ gone: "No deploy declares it.", cancel: true }, "cancelled"],
  ])("makes neither once the code is gone (%j)", async (gone, status) => {
    const { app, start, runs, pass } = await onVirtualTime(
      ({ input }) => input ?? { next: "a", sleep: "1h" },
    );
    const [sleeping, cancelled, inFlight] = [await start(), await start(), await start({ input: gone })];
    app.gone = gone;
    await runs.cancel(cancelled);
    await pass("2h");
    expect(app.steps()).toEqual(["start", "start", "start"]);
    for (const run of [sleeping, inFlight])
      expect(await runs.read(run)).toMatchObject({ status, error: gone.gone });
    expect((await runs.read(cancelled)).status).toBe("cancelled");
  });

  it("cancels all of a scope's unfinished runs, and says how many", async () => {
    const { start, runs, scope, pass } = await onVirtualTime(({ input }) => input ?? { next: "a", wait });
    const [live, preview] = [
      await start(),
      await start({}, PREVIEW),
      await start(),
      await start({ input: { done: true } }),
    ];
    expect(await runs.countUnfinished("order")).toBe(2);
    expect(await runs.cancelAll(["order"], "The app was deleted.")).toBe(2);
    await pass(0);
    expect(await runs.read(live)).toMatchObject({ status: "cancelled", error: "The app was deleted." });
    expect((await scope("try--shop").read(preview)).status).toBe("waiting");
  });

  it("gives one notice a day of a live flow's failures, with nothing that the app wrote, and none for a preview", async () => {
    const { app, start, pass } = await onVirtualTime(() => ({ fail: "secret" }));
    await start({}, PREVIEW);
    const [first] = [await start(), await start()];
    await pass("1d");
    const next = await start();
    expect(app.notices.map(({ kind, run }) => [kind, run.runId])).toEqual([
      ["failed", first],
      ["failed", next],
    ]);
    expect(JSON.stringify(app.notices)).not.toMatch("secret");
  });
});

describe("retrying a failed run", () => {
  const approval = ({ step, n }) =>
    ({ start: { next: "ask", state: n }, ask: { next: "pay", state: n, wait }, pay: { fail: "declined" } })[
      step
    ];

  async function failed() {
    const stage = await onVirtualTime(approval);
    const run = await stage.start({ key: "k" });
    await stage.runs.send(run, "paid", { cents: 1 }, RAVI);
    await stage.pass(0);
    return { ...stage, run, before: stage.app.calls.splice(0) };
  }

  it("goes on at once from the step that failed, with its n, key, state and event, as the next generation", async () => {
    const { app, runs, run, before, pass } = await failed();
    Object.assign(app, { answer: () => ({ done: true }), version: 2 });
    await runs.retry("k");
    await pass(0);
    expect(app.calls).toMatchObject([{ step: "pay", n: 2, attempt: 1, state: 1, event: { cents: 1 } }]);
    expect(keyOf(app.calls[0])).toBe(keyOf(before[2]));
    const { status, tries } = await runs.show(run);
    expect(status).toBe("done");
    expect(
      tries.map(({ step, n, generation, version, status }) => [step, n, generation, version, status]),
    ).toEqual([
      ["start", 0, 0, 1, "succeeded"],
      ["ask", 1, 0, 1, "succeeded"],
      ["pay", 2, 0, 1, "failed"],
      ["failed", 2, 0, 1, "succeeded"],
      ["pay", 2, 1, 2, "succeeded"],
    ]);
  });

  it("waits again from a step that opened a wait, and can be retried again from earlier still, days later", async () => {
    const { app, runs, run, pass } = await failed();
    await runs.retry(run, { from: 1 });
    await pass(0);
    await runs.send(run, "paid", { cents: 2 }, RAVI);
    await pass("9d");
    await runs.retry(run);
    await pass(0);
    await runs.retry(run, { from: 0 });
    await pass(0);
    expect(app.calls.map(({ step, n, event }) => `${step} ${n} ${event?.cents ?? "-"}`)).toEqual([
      ...["ask 1 -", "pay 2 2", "failed 2 -", "pay 2 2", "failed 2 -", "start 0 -", "ask 1 -"],
    ]);
    const { generation, events } = await runs.show(run);
    expect(generation).toBe(3);
    expect(events).toMatchObject([
      { body: { cents: 1 }, from: RAVI, generation: 0 },
      { body: { cents: 2 }, generation: 1 },
    ]);
  });

  it("does not sleep again before the step that it goes on from", async () => {
    const { app, start, runs, pass } = await onVirtualTime(({ n }) =>
      n ? { fail: "no" } : { next: "a", sleep: "1d" },
    );
    const run = await start();
    await pass("1d");
    await runs.retry(run);
    await pass(0);
    expect(app.steps()).toEqual(["start", "a", "failed", "a", "failed"]);
  });

  it("keeps a late answer of the failed go out of the new one", async () => {
    const answerers = [];
    const answer = ({ step }) => step === "start" && new Promise((resolve) => answerers.push(resolve));
    const { start, runs, pass } = await onVirtualTime(answer, { flow: { retries: 0 } });
    const run = await start();
    await pass("5m");
    await runs.retry(run);
    await pass(0);
    for (const [output, resolve] of answerers.entries()) resolve({ done: true, output });
    await pass(0);
    expect(await runs.read(run)).toMatchObject({ status: "done", output: 1 });
  });

  it("refuses a step that the run never reached, and a run that has not failed", async () => {
    const { runs, run, start, pass } = await failed();
    await expect(runs.retry(run, { from: 3 })).rejects.toThrow("n from 0 to 2");
    const other = await start();
    expect(await outcomeOf(runs.retry(other))).toBe("409 run_not_failed");
    await runs.cancel(other);
    await pass(0);
    expect(await outcomeOf(runs.retry(other))).toBe("409 run_not_failed");
  });

  it("forks through the engine's own API, from a step's name", async () => {
    const { app, engine, run, pass } = await failed();
    const { runId } = await engine.runs.fork(run, { from: "pay" });
    await pass(0);
    expect(app.calls[0]).toMatchObject({ run: runId, step: "pay", n: 2, event: { cents: 1 } });
  });
});

describe("a deploy", () => {
  it("gives the next try the new timeout and retries", async () => {
    const { app, start, pass } = await onVirtualTime(
      ({ step, attempt }) => step === "start" && (attempt === 1 ? reply(500) : never()),
    );
    await start();
    app.spec = checkFlow({ name: "order", step_timeout: "45s", retries: 1 });
    await pass("1d");
    expect(app.gaps()).toEqual([10_000, 45_000]);
  });

  it("that cannot be looked up holds the run back, spending nothing, until it can", async () => {
    const { app, start, runs, pass, reported } = await onVirtualTime(() => ({ done: true }));
    const { find } = app.endpoint;
    app.endpoint.find = () => Promise.reject(new Error("not yet"));
    const run = await start();
    await pass("5s");
    app.endpoint.find = async () => find();
    await pass("1s");
    expect(await runs.show(run)).toMatchObject({ status: "done", tries: [{ attempt: 1 }] });
    expect(reported.splice(0).map(({ message }) => message)).toEqual(["not yet"]);
  });
});

describe("fast", () => {
  it("makes delays 5 s, waits 60 s and every rung 10 s, and keeps the 90 s", async () => {
    const answers = [
      ...[{ next: "a", sleep: "1d" }, { next: "b", until: "2027-03-09T00:00:00Z" }, { retry: "1d" }],
      ...[{ next: "c", wait }, reply(500), reply(500), reply(503, "", "3600"), never(), { done: true }],
    ];
    const { app, start, pass } = await onVirtualTime(() => answers.shift(), {
      flow: { step_timeout: "30s" },
    });
    await start({ fast: true }, PREVIEW);
    await pass("1h");
    expect(app.gaps()).toEqual([5, 5, 5, 60, 10, 10, 10, 30 + 90].map((seconds) => seconds * 1000));
  });

  it("is refused for a live run", async () => {
    const { start } = await onVirtualTime(never);
    await expect(start({ fast: true })).rejects.toThrow("for a preview's run only");
  });
});
