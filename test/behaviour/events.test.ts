import { setTimeout as delay } from "node:timers/promises";
import { WaitTimeoutError } from "stepwell";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, caught, DAY_MS, deploy, flow, range, refusal, wait } from "./app.ts";

describe.each(stores)("signals on $name", (store) => {
  it("buffers signals that come before their waits, in order", async () => {
    const held = latch();
    const run = await begin(store, async (wf) => {
      await wf.do("held", () => held.opened);
      return [await wait(wf, "x"), await wait(wf, "x")];
    });
    for (const n of [1n, 2n]) expect(await run.signal("x", n)).toEqual({ outcome: "buffered" });
    held.open();
    expect(await run.result()).toEqual(
      [1n, 2n].map((payload) => ({
        type: "x",
        payload,
        timestamp: expect.any(Date),
        from: { via: "engine" },
      })),
    );
  });

  it("takes an event id once, however many nodes send it together", async () => {
    const run = await begin(store, (wf) => wait(wf, "end"));
    const senders = [run.app.engine, await run.app.join([])];
    const sent = await Promise.all(
      range(10).map((n) => senders[n % 2].runs.signal(run.id, { event: "x", eventId: "once" })),
    );
    expect(sent.map(({ outcome }) => outcome).sort()).toEqual(["buffered", ...range(9).fill("duplicate")]);
    expect(await run.journal("signal.buffered")).toHaveLength(1);
  });

  it("answers a repeat as a duplicate after the run has ended, and refuses a new signal", async () => {
    const run = await begin(store, (wf) => wait(wf, "x"));
    const send = (eventId) => run.app.runs.signal(run.id, { event: "x", eventId });
    await send("first").then(run.result);
    expect(await send("first")).toEqual({ outcome: "duplicate" });
    await expect(send("second")).rejects.toEqual(refusal("run_terminal", /has ended/));
  });

  it("gives the next event to the next wait after one has timed out", async () => {
    const run = await begin(store, async (wf) => [
      (await caught(wait(wf, "x", { timeout: 5 }))) instanceof WaitTimeoutError,
      (await wf.waitForEvent("again", { type: "x" })).payload,
    ]);
    await run.waitsAt("again");
    expect(await run.signal("x", 1)).toEqual({ outcome: "delivered" });
    expect(await run.result()).toEqual([true, 1]);
  });

  describe.each([
    ["warm", 1000],
    ["replayed at each wait", 0],
  ])("%s", (_, maxCachedRuns) => {
    const races = {
      "Promise.race": (wf, entrant) => Promise.race([entrant(), wf.sleep("nap", 5)]),
      "Promise.any": (wf, entrant) => Promise.any([entrant(), wf.sleep("nap", 5)]),
      "wf.race": (wf, entrant) => wf.race({ entrant, nap: () => wf.sleep("nap", 5) }),
    };

    it.each(Object.keys(races))(
      "lets no loser of %s eat an event, sent before or after the next wait opens",
      async (race) => {
        const app = await deploy(
          store,
          flow(async (wf, key) => {
            await races[race](wf, () => wait(wf, "x", { key }));
            await wait(wf, "between");
            return (await wf.waitForEvent("again", { type: "x", key })).payload;
          }),
          { maxCachedRuns },
        );
        for (const key of [undefined, "k"]) {
          for (const early of [true, false]) {
            const run = await app.start(key);
            const send = () =>
              key ? app.events.publish({ event: "x", key, payload: 1 }) : run.signal("x", 1);
            await run.waitsAt("between");
            if (early) await send();
            await run.signal("between");
            if (!early) await run.waitsAt("again").then(send);
            expect(await run.result()).toBe(1);
          }
        }
      },
    );

    it("gives a loser its event when the code awaits it again", async () => {
      const run = await begin(
        store,
        async (wf) => {
          const loser = wait(wf, "x");
          await Promise.race([loser, wf.sleep("nap", 5)]);
          await wait(wf, "between");
          return (await loser).payload;
        },
        { maxCachedRuns },
      );
      await run.waitsAt("between");
      await run.signal("x", 1);
      await run.signal("between");
      expect(await run.result()).toBe(1);
    });

    it("lets one wait enter race after race until it wins", async () => {
      const run = await begin(
        store,
        async (wf) => {
          const stop = wait(wf, "stop");
          for (let rounds = 0; ; rounds++) {
            const { type } = await Promise.race([stop, wf.waitForEvent(`tick ${rounds}`, { type: "tick" })]);
            if (type === "stop") return rounds;
          }
        },
        { maxCachedRuns },
      );
      for (const n of range(3)) await run.waitsAt(`tick ${n}`).then(() => run.signal("tick"));
      await run.waitsAt("tick 3");
      await run.signal("stop");
      expect(await run.result()).toBe(3);
    });

    it("loses none of a burst of signals to a loop that races two waits", async () => {
      const run = await begin(
        store,
        async (wf) => {
          const seen = [];
          while (seen.length < 20) seen.push((await Promise.race([wait(wf, "a"), wait(wf, "b")])).payload);
          return seen;
        },
        { maxCachedRuns },
      );
      await Promise.all(range(20).map((n) => run.signal(n % 3 ? "a" : "b", n)));
      expect((await run.result()).toSorted((a, b) => a - b)).toEqual(range(20));
    });

    it("serves the latest wait first when a loser is wrapped and cannot be told", async () => {
      const run = await begin(
        store,
        async (wf) => {
          await Promise.race([wait(wf, "x").then(({ payload }) => payload), wf.sleep("nap", 5)]);
          return (await wf.waitForEvent("again", { type: "x" })).payload;
        },
        { maxCachedRuns },
      );
      await run.waitsAt("again");
      await run.signal("x", 1);
      expect(await run.result()).toBe(1);
    });
  });

  it("gives a race the signal that was sent first, of two that were buffered", async () => {
    const run = await begin(store, async (wf) => {
      await wait(wf, "go");
      return (await Promise.race([wait(wf, "approve"), wait(wf, "reject")])).type;
    });
    for (const event of ["reject", "approve", "go"]) await run.signal(event);
    expect(await run.result()).toBe("reject");
  });

  it("serves waits that were opened together in order", async () => {
    const run = await begin(store, async (wf) =>
      (await Promise.all(range(3).map(() => wait(wf, "x")))).map(({ payload }) => payload),
    );
    await run.waitsAt("x");
    for (const n of range(3)) await run.signal("x", n);
    expect(await run.result()).toEqual([0, 1, 2]);
  });

  it.each([
    ["a Standard Schema", z.object({ n: z.number() })],
    ["a JSON Schema", { type: "object", properties: { n: { type: "number" } } }],
  ])("checks a payload against %s", async (_, schema) => {
    const run = await begin(store, async (wf) => [
      (await caught(wait(wf, "x", { schema }))).code,
      (await wait(wf, "x", { schema })).payload,
    ]);
    await run.signal("x", { n: "text" });
    await run.signal("x", { n: 1 });
    expect(await run.result()).toEqual(["invalid_input", { n: 1 }]);
  });

  it("refuses signals past the buffer's limit, and keeps those before it", async () => {
    const run = await begin(store, async (wf) => wait(wf, "go").then(() => wait(wf, "x")));
    await Promise.all(range(10_000).map((n) => run.signal("x", n)));
    await expect(run.signal("x")).rejects.toEqual(refusal("too_many_pending", /10000/));
    await run.signal("go");
    expect((await run.result()).payload).toBe(0);
  });
});

describe.each(stores)("events by key on $name", (store) => {
  const waiter = flow(async (wf, { key, timeout }) => (await wait(wf, "paid", { key, timeout })).payload);

  it("parks events for later waits, oldest first, and takes an id once", async () => {
    const app = await deploy(store, waiter);
    const publish = async (payload) =>
      (await app.events.publish({ event: "paid", key: "k", payload, eventId: payload })).outcome;
    expect([await publish("a"), await publish("a"), await publish("b")]).toEqual([
      "parked",
      "duplicate",
      "parked",
    ]);
    expect(await (await app.start({ key: "k" })).result()).toBe("a");
    expect(await (await app.start({ key: "k" })).result()).toBe("b");
  });

  it("delivers to one run: the one whose wait expires soonest", async () => {
    const app = await deploy(store, waiter);
    const runs = await Promise.all(
      [undefined, "1h", "2h"].map((timeout) => app.start({ key: "k", timeout })),
    );
    const other = await app.start({ key: "other", timeout: "10m" });
    for (const run of [...runs, other]) await run.reaches("waiting");
    for (const payload of range(3))
      expect(await app.events.publish({ event: "paid", key: "k", payload })).toEqual({
        outcome: "delivered",
      });
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([2, 0, 1]);
    expect((await other.view()).phase).toBe("waiting");
  });

  it("drops a parked event after 24 hours", async () => {
    const clock = skippingClock();
    const app = await deploy(store, waiter, { clock });
    await app.events.publish({ event: "paid", key: "k", payload: "old" });
    clock.skip(120_000);
    await app.events.publish({ event: "paid", key: "k", payload: "fresh" });
    clock.skip(DAY_MS - 120_000);
    expect(await (await app.start({ key: "k" })).result()).toBe("fresh");
  });

  it("reads expired events a few at a time, since each may be of the largest size", async () => {
    const clock = skippingClock();
    const app = await deploy(store, waiter, { clock });
    const { store: database } = app.engine.core;
    await Promise.all(range(40).map((n) => app.events.publish({ event: "paid", key: `${n}` })));
    const take = vi.spyOn(database, "take");
    clock.skip(DAY_MS);
    await until(async () => (await database.scan({ space: "parked", limit: 1 })).length === 0);
    const taken = await Promise.all(take.mock.results.map(({ value }) => value));
    const counts = taken.map(({ records }) => records.filter(({ space }) => space === "parked").length);
    expect(Math.max(...counts)).toBe(12);
  });

  it("parks an event whose waiter was cancelled", async () => {
    const app = await deploy(store, waiter);
    const run = await app.start({ key: "k" });
    await run.reaches("waiting");
    await app.runs.cancel(run.id);
    expect(await app.events.publish({ event: "paid", key: "k" })).toEqual({ outcome: "parked" });
  });

  it("never lets a wait and a publish on two nodes miss each other, or share an event", async () => {
    const app = await deploy(store, waiter);
    const other = await app.join();
    const payloads = await Promise.all(
      range(120).map(async (n) => {
        const key = `k${n % 30}`;
        const [run] = await Promise.all([
          app.start({ key }),
          delay(n % 7).then(() => other.events.publish({ event: "paid", key, payload: n })),
        ]);
        return run.result();
      }),
    );
    expect(payloads.map((n) => n % 30)).toEqual(range(120).map((n) => n % 30));
    expect(new Set(payloads).size).toBe(120);
  });

  it("keeps projects apart", async () => {
    const app = await deploy(store, waiter);
    const run = await app.start({ key: "k" }, { idempotencyKey: "mine" });
    await run.reaches("waiting");
    const { runs, events } = app.engine.project("other");
    expect(await events.publish({ event: "paid", key: "k" })).toEqual({ outcome: "parked" });
    expect((await runs.list()).runs).toEqual([]);
    for (const id of [run.id, "mine"]) {
      for (const call of ["get", "wait", "why", "cancel", "pause", "resume", "retry", "fork", "journal"])
        await expect(runs[call](id)).rejects.toMatchObject({ code: "run_not_found" });
      await expect(runs.signal(id, { event: "paid" })).rejects.toMatchObject({ code: "run_not_found" });
    }
    expect((await run.view()).phase).toBe("waiting");
  });
});
