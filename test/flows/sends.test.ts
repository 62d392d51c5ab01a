import { describe, expect, it } from "vitest";
import { ms, onVirtualTime, outcomeOf, RAVI, stall, T0 } from "./support.ts";

const wait = { event: "paid", timeout: "3d", otherwise: "expire" };
const PREVIEW = { scope: "try--shop", stage: "preview" };

/** Sleeps if its input says so, waits, takes two steps an hour apart, and ends. */
function invoice({ step, input }) {
  if (step === "start" && input?.late) return { next: "ask", sleep: "1h" };
  if (step === "start" || step === "ask") return { next: "ship", state: 7, wait };
  return step === "close" ? { done: true } : { next: "close", sleep: "1h" };
}

describe("a wait", () => {
  it("hands its event to the next step only, with a from that the body cannot forge", async () => {
    const { app, start, runs, pass } = await onVirtualTime(invoice);
    const run = await start({ key: "inv-1" });
    const until = new Date(T0 + ms("3d")).toISOString();
    expect(await runs.read("inv-1")).toMatchObject({ status: "waiting", waiting: { event: "paid", until } });
    await runs.send("inv-1", "paid", { cents: 5, from: { email: "boss@example.test" } }, RAVI);
    await pass("4d");
    expect(app.calls.slice(1)).toMatchObject([
      { step: "ship", n: 1, state: 7 },
      { step: "close", event: null },
    ]);
    expect(app.calls[1].event).toEqual({ cents: 5, from: RAVI });
    expect((await runs.read(run)).waiting).toBe(null);
  });

  it("runs otherwise at its timeout, and never next", async () => {
    const { app, start, runs, pass } = await onVirtualTime(invoice);
    const run = await start();
    await pass("3d");
    expect(app.calls.slice(1)).toMatchObject([
      { step: "expire", n: 1, state: 7, event: null, at: T0 + ms("3d") },
    ]);
    expect(await outcomeOf(runs.send(run, "paid", {}, RAVI))).toBe("409 not_waiting");
  });

  it("takes only the first of two sends, and none once the run has ended", async () => {
    const { app, start, runs, pass } = await onVirtualTime(invoice);
    const run = await start();
    const send = (click) => outcomeOf(runs.send(run, "paid", { click }, RAVI));
    expect(await Promise.all([send(1), send(2)])).toEqual(["taken", "409 already_sent"]);
    await pass("1m");
    expect(await send(3)).toBe("409 already_sent");
    await pass("1h");
    expect(await send(4)).toBe("404 run_terminal");
    expect(app.calls[1].event.click).toBe(1);
  });

  it("refuses an early event and another event, by either API, and keeps neither for later", async () => {
    const { start, runs, engine, pass } = await onVirtualTime(invoice);
    const run = await start({ input: { late: true } });
    expect(await outcomeOf(runs.send(run, "paid", {}, RAVI))).toBe("409 not_waiting");
    expect(await outcomeOf(engine.runs.signal(run, { event: "paid" }))).toBe("409 not_waiting");
    await pass("2h");
    expect(await outcomeOf(runs.send(run, "refunded", {}, RAVI))).toBe("409 not_waiting");
    expect((await runs.read(run)).status).toBe("waiting");
  });

  it("stops taking sends 5 seconds before its timeout", async () => {
    const { start, runs, pass } = await onVirtualTime(invoice);
    const [early, late] = [await start(), await start()];
    await pass(ms("3d") - 5001);
    expect(await outcomeOf(runs.send(early, "paid", {}, RAVI))).toBe("taken");
    await pass(1);
    expect(await outcomeOf(runs.send(late, "paid", {}, RAVI))).toBe("409 not_waiting");
  });

  it("refuses a body that is no object, too large or too deep, and stays open", async () => {
    const { start, runs } = await onVirtualTime(invoice);
    const run = await start();
    const send = (body, event = "paid") => outcomeOf(runs.send(run, event, body, RAVI));
    for (const body of [[], "yes", 1, null]) expect(await send(body)).toBe("400 invalid_argument");
    expect(await send({}, "a b")).toBe("400 invalid_argument");
    expect(await send(JSON.parse(`${'{"a":'.repeat(101)}1${"}".repeat(101)}`))).toBe(
      "400 value_not_storable",
    );
    expect(await send({ a: "x".repeat(65_529) })).toBe("413 value_too_large");
    expect(await send({ a: "x".repeat(65_528) })).toBe("taken");
  });

  it("takes at most 10 sends a second, each wait counted by itself", async () => {
    const { start, runs, pass } = await onVirtualTime(invoice);
    const [run, other] = [await start(), await start()];
    const outcomes = [];
    for (let count = 0; count < 11; count++) outcomes.push(await outcomeOf(runs.send(run, "paid", {}, RAVI)));
    expect(outcomes).toEqual(["taken", ...Array(9).fill("409 already_sent"), "429 rate_limited"]);
    expect(await outcomeOf(runs.send(other, "paid", {}, RAVI))).toBe("taken");
    await pass("1s");
    expect(await outcomeOf(runs.send(run, "paid", {}, RAVI))).toBe("409 already_sent");
  });

  it("answers 429 to the eleventh of sends that come at once", async () => {
    const { start, runs } = await onVirtualTime(invoice);
    const run = await start();
    const sends = Array.from({ length: 11 }, () => outcomeOf(runs.send(run, "paid", {}, RAVI)));
    expect(await Promise.all(sends)).toEqual([
      "taken",
      ...Array(9).fill("409 already_sent"),
      "429 rate_limited",
    ]);
  });

  it("holds at most 10 events that the store has yet to take, and delivers the first once it can", async () => {
    const { app, start, runs, engine, pass } = await onVirtualTime(invoice);
    const run = await start();
    const back = stall(engine.core.store, "commit");
    const send = (click) => outcomeOf(runs.send(run, "paid", { click }, RAVI));
    const held = Array.from({ length: 10 }, (_, click) => send(click));
    await pass("2s");
    expect(await send(10)).toBe("409 too_many_pending");
    back();
    await pass("1s");
    expect(await Promise.all(held)).toEqual(["taken", ...Array(9).fill("409 already_sent")]);
    expect([app.calls[1].event.click, await send(11)]).toEqual([0, "409 already_sent"]);
  });

  it("says whether an event has reached a step", async () => {
    const { start, runs, pass } = await onVirtualTime(invoice, { pool: { stepsADay: 4 } });
    const ids = [await start(), await start()];
    for (const run of ids) await runs.send(run, "paid", {}, RAVI);
    const reached = () => Promise.all(ids.map(async (run) => (await runs.show(run)).events[0].reached));
    await pass("1h");
    expect(await reached()).toEqual([false, false]);
    await runs.cancel(ids[0]);
    await pass("1d");
    expect(await reached()).toEqual([false, true]);
  });

  it("takes a new answer each time that a loop opens it", async () => {
    const { app, start, runs, pass } = await onVirtualTime(() => ({ next: "count", wait }));
    const run = await start();
    for (let count = 1; count <= 15; count++) {
      await runs.send(run, "paid", { count }, RAVI);
      await pass(0);
    }
    expect(app.calls.at(-1)).toMatchObject({ n: 15, event: { count: 15 } });
  });

  it("on a live run takes a person's answer only from a session, and a send that names nobody", async () => {
    const { app, start, runs, engine, scope, pass } = await onVirtualTime(invoice);
    const [live, preview] = [await start(), await start({}, PREVIEW)];
    const token = { ...RAVI, session: false };
    expect(await outcomeOf(runs.send(live, "paid", {}, token))).toBe("403 person_only");
    for (const via of ["key", "cli"]) {
      const { signal } = engine.project("default", { via }).runs;
      expect(await outcomeOf(signal(live, { event: "paid" }))).toBe("403 person_only");
    }
    await runs.send(live, "paid", {}, { via: "public" });
    await scope("try--shop").send(preview, "paid", {}, token);
    await pass(0);
    expect(app.calls.slice(2).map(({ event }) => event.from)).toEqual([
      { via: "public", userId: null, email: null, session: false },
      token,
    ]);
  });

  it("takes an event with an id once through the engine's own API", async () => {
    const { start, engine, pass } = await onVirtualTime(() => ({ next: "count", wait }));
    const run = await start();
    const send = () => engine.runs.signal(run, { event: "paid", eventId: "e1" });
    expect(await send()).toEqual({ outcome: "delivered" });
    await pass(0);
    expect(await send()).toEqual({ outcome: "duplicate" });
  });
});

describe("a key", () => {
  it("gives the same run for its flow, and is refused for another", async () => {
    const { app, runs } = await onVirtualTime(invoice);
    const { run, created } = await runs.start(app.flow(), { key: "a.B:c-d_9" });
    expect(created).toBe(true);
    expect(await runs.start(app.flow(), { key: "a.B:c-d_9" })).toEqual({ run, created: false });
    expect(await outcomeOf(runs.start(app.flow({ name: "other" }), { key: "a.B:c-d_9" }))).toBe(
      "409 key_in_use",
    );
    expect((await runs.show(run)).key).toBe("a.B:c-d_9");
  });

  it.each(["", "a b", "a/b", "x".repeat(101), "run_1", "schedule:1", 41])("may not be %j", async (key) => {
    const { start } = await onVirtualTime(invoice);
    await expect(start({ key })).rejects.toThrow(/^key is .* 1 to 100 letters/);
  });

  it("of a schedule's tick starts one run", async () => {
    const { start, runs } = await onVirtualTime(invoice);
    const run = await start({ tick: "nightly:1", by: { via: "schedule" } });
    expect(await start({ tick: "nightly:1" })).toBe(run);
    expect(await runs.show("schedule:nightly:1")).toMatchObject({ run, startedBy: { via: "schedule" } });
  });

  it("and its run belong to one scope", async () => {
    const { start, runs, scope, engine } = await onVirtualTime(invoice);
    const [live, preview] = [await start({ key: "k" }), await start({ key: "k" }, PREVIEW)];
    const previews = scope("try--shop");
    expect([(await runs.show("k")).run, (await previews.show("k")).run]).toEqual([live, preview]);
    expect(preview).not.toBe(live);
    const tries = [
      previews.read(live),
      previews.send(live, "paid", {}, RAVI),
      previews.cancel(live),
      previews.retry(live),
      previews.logs(live),
    ];
    expect(await Promise.all([...tries, engine.runs.get("k")].map(outcomeOf))).toEqual(
      Array(6).fill("404 run_not_found"),
    );
  });

  it.each([[{ done: true }], [{ fail: "no" }]])(
    "names its run until 30 days after it ends with %j",
    async (ending) => {
      const { start, runs, pass } = await onVirtualTime(({ n }) =>
        n ? ending : { next: "a", sleep: "20d" },
      );
      const run = await start({ key: "k" });
      await pass(ms("50d") - 1);
      expect(await start({ key: "k" })).toBe(run);
      await pass(1);
      expect(await outcomeOf(runs.read("k"))).toBe("404 run_not_found");
      const next = await start({ key: "k" });
      expect(next).not.toBe(run);
      expect((await runs.show("k")).run).toBe(next);
    },
  );
});
