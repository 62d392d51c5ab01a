import { setTimeout as delay } from "node:timers/promises";
import { NonRetryableError } from "stepwell";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { latch, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import {
  begin,
  caught,
  deploy,
  flow,
  liveAndReplayed,
  mark,
  NO_RETRY,
  QUICK_RETRY,
  range,
  wait,
} from "./app.ts";

describe.each(stores)("replay on $name", (store) => {
  /** Two steps, of which the second ends first. */
  function slowAndFast(wf) {
    const fast = latch();
    const slow = wf.do("slow", () => fast.opened.then(() => "slow"));
    return [slow, wf.do("fast", () => "fast").finally(fast.open)];
  }

  it.each(["race", "any"])("gives Promise.%s the same winner", async (combinator) => {
    const seen = await liveAndReplayed(store, async (wf) => {
      const steps = slowAndFast(wf);
      const winner = await Promise[combinator](steps);
      await Promise.all(steps);
      return winner;
    });
    expect(seen).toEqual(["fast", "fast"]);
  });

  it("settles branches in the same order, however many microtasks each takes", async () => {
    const [live, replayed] = await liveAndReplayed(store, async (wf) => {
      const order = [];
      await Promise.all(
        range(8).map(async (branch) => {
          for (const step of range(3)) {
            const own = await wf.do("same name", () => delay((branch * 7 + step * 3) % 5, branch));
            for (const _ of range((8 - branch) * 5)) await null;
            order.push([branch, own]);
          }
        }),
      );
      return order;
    });
    expect(replayed).toEqual(live);
    expect(live.filter(([branch, own]) => branch !== own)).toEqual([]);
  });

  it("orders an early signal among parallel branches the same way", async () => {
    const seen = [];
    const held = latch();
    const run = await begin(store, async (wf) => {
      await wf.do("held", () => held.opened);
      const order = [];
      const branches = [wf.do("a", () => 1), wait(wf, "early"), wf.sleep("b", 0), wf.do("c", () => 2)];
      await Promise.all(branches.map((branch, index) => branch.then(() => order.push(index))));
      seen.push(order);
      await wait(wf, "end");
    });
    await run.signal("early");
    held.open();
    await run.waitsAt("end");
    await run.app.restart();
    await run.signal("end");
    await run.result();
    expect(seen).toEqual([seen[0], seen[0]]);
  });

  it("gives the same clock, random numbers and ids", async () => {
    const [live, replayed] = await liveAndReplayed(store, async (wf) => {
      const draw = () => ({ now: wf.now(), random: wf.random(), uuid: wf.uuid() });
      const first = draw();
      await wf.do("draws inside", () => draw());
      await wf.sleep("nap", 15);
      return [first, draw(), ...(await wf.parallel([5, 0], (ms) => wf.sleep("nap", ms).then(draw)))];
    });
    expect(replayed).toEqual(live);
    expect(live[1].now - live[0].now).toBeGreaterThanOrEqual(15);
    expect(new Set(live.map(({ uuid }) => uuid)).size).toBe(4);
    for (const { random, uuid } of live) {
      expect(z.uuidv4().parse(uuid)).toBe(uuid);
      expect(random >= 0 && random < 1).toBe(true);
    }
  });

  it("draws other ids in another run", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.uuid()),
    );
    expect(await (await app.start()).result()).not.toBe(await (await app.start()).result());
  });

  it.each([
    ["warm", 1000],
    ["replayed at each wait", 0],
  ])("logs each line once, %s", async (_, maxCachedRuns) => {
    const run = await begin(
      store,
      async (wf) => {
        for (const round of range(3)) {
          wf.log("before %d", round);
          await wf.do("a", ({ log }) => log("inside", { round }));
          wf.log("after %d", round);
          wf.progress({ round });
          await wait(wf, `round ${round}`);
        }
        wf.log("end");
      },
      { maxCachedRuns },
    );
    for (const round of range(3)) {
      await run.waitsAt(`round ${round}`);
      expect((await run.view()).progress).toEqual({ round });
      await run.signal(`round ${round}`);
    }
    await run.result();
    expect((await run.journal("log")).map(({ message }) => message)).toEqual([
      ...range(3).flatMap((n) => [`before ${n}`, `inside { round: ${n} }`, `after ${n}`]),
      "end",
    ]);
  });

  it("stays in memory between waits, and never throws into code that it evicts", async () => {
    const [entered, unwound] = [[], []];
    const app = await deploy(
      store,
      flow(async (wf, n) => {
        entered.push(n);
        try {
          await wait(wf, "go");
        } finally {
          unwound.push(n);
        }
      }),
      { maxCachedRuns: 5 },
    );
    const runs = [];
    for (const n of range(12)) {
      runs.push(await app.start(n));
      await runs[n].reaches("waiting");
    }
    expect(unwound).toEqual([]);
    for (const run of [runs[11], runs[0]]) await run.signal("go").then(run.result);
    expect(unwound).toEqual([11, 0]);
    expect(entered).toEqual([...range(12), 0]);
  });

  it("gives the first pass the stored copy of a value", async () => {
    const value = () => ({
      date: new Date(5),
      nothing: undefined,
      nan: Number.NaN,
      big: 2n ** 70n,
      map: new Map([[1, new Set(["x"])]]),
      bytes: new Uint8Array([0, 255]),
      buffer: Buffer.from("hi"),
      text: "\0\uD800\uFEFF\r\n日本語",
      list: [],
    });
    const seen = await liveAndReplayed(store, async (wf) => {
      const original = value();
      const result = await wf.do("a", () => original);
      original.list.push("changed afterwards");
      return result;
    });
    expect(seen).toStrictEqual([value(), value()]);
  });

  it("gives a replay the input as it was, whatever the first pass did to it", async () => {
    const input = { list: [1] };
    const run = await begin(
      store,
      async (wf, { list }) => {
        list.push(2);
        await wait(wf, "go");
        return list;
      },
      { input, maxCachedRuns: 0 },
    );
    await run.reaches("waiting");
    await run.signal("go");
    expect(await run.result()).toEqual([1, 2]);
    expect(input).toEqual({ list: [1] });
  });

  class Declined extends NonRetryableError {
    name = "Declined";
    code = "card_declined";
    amount = 12n;
  }
  const decline = (wf, effects) =>
    wf.do("pay", QUICK_RETRY, () => {
      effects.push("pay");
      throw new Declined("No funds", { cause: new TypeError("inner") });
    });

  it.each(["a step", "a child", "a child inside a step"])(
    "keeps an error's class, fields and finality through %s",
    async (through) => {
      const effects = [];
      const child = flow((wf) => decline(wf, effects), { name: "child", errors: [Declined] });
      const ways = {
        "a step": (wf) => decline(wf, effects),
        "a child": (wf) => wf.child("child", child),
        "a child inside a step": (wf) => wf.do("outer", QUICK_RETRY, () => wf.child("child", child)),
      };
      for (const error of await liveAndReplayed(store, (wf) => caught(ways[through](wf)), {
        errors: [Declined],
      })) {
        expect(error).toBeInstanceOf(Declined);
        expect(error).toMatchObject({
          name: "Declined",
          code: "card_declined",
          message: "No funds",
          amount: 12n,
        });
        expect(error.cause).toStrictEqual(new TypeError("inner"));
      }
      expect(effects).toEqual(["pay"]);
    },
  );

  it("gives both passes the same stand-in for an unlisted class, and for what is not an error", async () => {
    const [live, replayed] = await liveAndReplayed(store, async (wf) => {
      const error = await caught(decline(wf, []));
      const others = ["text", null, undefined, { status: 500 }].map((thrown) =>
        caught(wf.do("a", NO_RETRY, () => Promise.reject(thrown))),
      );
      return [
        error instanceof Declined,
        error instanceof NonRetryableError,
        error.name,
        ...(await Promise.all(others)),
      ];
    });
    expect(live).toEqual([false, true, "Declined", "text", null, undefined, { status: 500 }]);
    expect(replayed).toEqual(live);
  });

  it("does not take code that is slow to ask for a mismatch", async () => {
    const effects = [];
    const seen = await liveAndReplayed(store, (wf) =>
      Promise.all([
        delay(80).then(() => mark(wf, effects, "late")),
        mark(wf, effects, "prompt").then(() => mark(wf, effects, "next")),
      ]),
    );
    expect(seen[1]).toEqual(seen[0]);
    expect(effects.toSorted()).toEqual(["late", "next", "prompt"]);
  });

  it("takes up a branch that asks late, after the rest of the run has parked", async () => {
    const effects = [];
    const run = await begin(store, (wf) =>
      Promise.all([wait(wf, "go"), delay(100).then(() => mark(wf, effects, "late"))]),
    );
    await until(() => effects.length);
    await run.signal("go");
    await run.result();
    expect(effects).toEqual(["late"]);
  });

  it("continues as new under the same id, with fresh keys and its buffered signals", async () => {
    const held = latch();
    const run = await begin(
      store,
      flow(
        async (wf, seen) => {
          const key = await wf.do("a", ({ idempotencyKey }) => held.opened.then(() => idempotencyKey));
          const next = [
            ...seen,
            { key, uuid: wf.uuid(), runId: wf.runId, item: (await wait(wf, "item")).payload },
          ];
          return next.length < 4 ? wf.continueAsNew(next) : next;
        },
        { limits: { maxSteps: 1 } },
      ),
      { input: [] },
    );
    for (const n of range(3)) await run.signal("item", n);
    held.open();
    await until(async () => (await run.view()).input.length === 3);
    await run.waitsAt("item");
    await run.app.restart();
    await run.signal("item", 3);
    const seen = await run.result();
    expect(seen.map(({ item, runId }) => [item, runId])).toEqual(range(4).map((n) => [n, run.id]));
    expect(new Set(seen.flatMap(({ key, uuid }) => [key, uuid])).size).toBe(8);
  });

  it("checks the input of a new segment against the schema", async () => {
    const run = await begin(
      store,
      flow((wf) => wf.continueAsNew("text"), { input: z.number() }),
      { input: 1 },
    );
    expect((await run.ended()).error.code).toBe("invalid_input");
  });
});
