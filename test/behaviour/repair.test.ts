import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, deploy, fail, flow, mark, NO_RETRY, range, refusal, untilAborted, wait } from "./app.ts";

/** Steps a, b and c, of which those in `broken` fail. Each attempt is noted with its key. */
function chain(broken) {
  const calls = [];
  const code = flow(async (wf) => {
    for (const name of ["a", "b", "c"])
      await wf.do(
        name,
        NO_RETRY,
        ({ idempotencyKey }) => calls.push({ name, idempotencyKey }) && broken.has(name) && fail(),
      );
    return "done";
  });
  return { code, calls, names: () => calls.map(({ name }) => name).join("") };
}

describe.each(stores)("pause on $name", (store) => {
  it("lets the running step finish, and begins no other until it is resumed", async () => {
    const effects = [];
    const held = latch();
    const run = await begin(store, async (wf) => {
      await wf.do("a", () => effects.push("a") && held.opened);
      await mark(wf, effects, "b");
    });
    await until(() => effects.length);
    expect((await run.app.runs.pause(run.id)).phase).toBe("paused");
    held.open();
    await until(async () => (await run.attempts()).includes("a 1 succeeded"));
    await run.app.restart();
    expect(await run.why()).toMatch(/paused/);
    expect(effects).toEqual(["a"]);
    await run.app.runs.resume(run.id);
    await run.result();
    expect(effects).toEqual(["a", "b"]);
  });

  it("keeps signals and timers that come while it is paused", async () => {
    const clock = skippingClock();
    const run = await begin(
      store,
      async (wf) => (await Promise.all([wait(wf, "go"), wf.sleep("nap", "1h")]))[0].payload,
      { clock },
    );
    await run.reaches("waiting");
    await run.app.runs.pause(run.id);
    clock.skip(3_600_000);
    await run.signal("go", 1);
    expect((await run.view()).phase).toBe("paused");
    await run.app.runs.resume(run.id);
    expect(await run.result()).toBe(1);
    await expect(run.app.runs.pause(run.id)).rejects.toMatchObject({ code: "run_terminal" });
  });

  it("repeats no step, however often it is paused and resumed", async () => {
    const effects = [];
    const run = await begin(store, async (wf) => {
      await wf.parallel(
        range(40),
        (n) => wf.do("outer", async () => (await mark(wf, effects, `s${n}`)) && delay(1)),
        { concurrency: 3 },
      );
      await wait(wf, "end");
    });
    for (const _ of range(15)) await run.app.runs.pause(run.id).then(() => run.app.runs.resume(run.id));
    await run.signal("end").then(run.result);
    expect(effects.toSorted()).toEqual(
      range(40)
        .map((n) => `s${n}`)
        .sort(),
    );
  });

  it("does not fail an at-most-once step that is running nested steps", async () => {
    const [begun, held] = [latch(), latch()];
    const run = await begin(store, (wf) =>
      wf.do("outer", { effect: "at-most-once" }, async () => {
        await wf.do("first", () => begun.open() ?? held.opened);
        return wf.do("second", () => "done");
      }),
    );
    await begun.opened;
    await run.app.runs.pause(run.id);
    held.open();
    await until(async () => (await run.attempts()).includes("first 1 succeeded"));
    await run.app.runs.resume(run.id);
    expect(await run.result()).toBe("done");
  });
});

describe.each(stores)("retry on $name", (store) => {
  it("goes on from the failed step, under its key and a new generation", async () => {
    const broken = new Set(["b"]);
    const { code, calls, names } = chain(broken);
    const run = await begin(store, code);
    await run.ended();
    await (await run.app.join([])).runs.retry(run.id);
    await until(async () => (await run.view()).status === "failed");
    broken.clear();
    expect(await run.app.runs.retry(run.id)).toMatchObject({ generation: 2, error: null });
    expect(await run.result()).toBe("done");
    expect(names()).toBe("abbbc");
    expect(calls[3]).toEqual(calls[1]);
    expect((await run.detail()).attempts.map(({ generation }) => generation)).toEqual([0, 0, 1, 2, 2]);
  });

  it("goes on from an earlier step by name, and refuses what makes no sense", async () => {
    const { code, calls, names } = chain(new Set());
    const run = await begin(store, code);
    await run.result();
    await expect(run.app.runs.retry(run.id)).rejects.toEqual(refusal("run_terminal", /name the step/));
    await expect(run.app.runs.retry(run.id, { from: "z" })).rejects.toEqual(
      refusal("step_not_found", /"z".*"a", "b", "c"/),
    );
    await run.app.runs.retry(run.id, { from: "b" });
    await run.result();
    expect(names()).toBe("abcbc");
    expect(calls.slice(3)).toEqual(calls.slice(1, 3));
  });

  it("finds the second use of a step whatever its name holds", async () => {
    const effects = [];
    const run = await begin(store, async (wf) => {
      for (const n of range(3)) await wf.do("GET /orders: page", () => effects.push(n));
    });
    await run.result();
    await run.app.runs.retry(run.id, { from: "GET /orders: page#2" });
    await run.result();
    expect(effects).toEqual([0, 1, 2, 1, 2]);
  });

  it("lets nothing of the old generation land, or overlap the new", async () => {
    const old = latch();
    let begun = 0;
    const run = await begin(store, (wf) => wf.do("a", () => (++begun === 1 ? old.opened : "new")));
    await until(() => begun);
    await expect(run.app.runs.retry(run.id)).rejects.toMatchObject({ code: "run_not_ended" });
    await run.app.runs.cancel(run.id);
    await run.app.runs.retry(run.id);
    await delay(50);
    expect(begun).toBe(1);
    old.open("old");
    expect(await run.result()).toBe("new");
  });

  it("reopens what the run's deadline ended, with a fresh deadline or none", async () => {
    const clock = skippingClock();
    const effects = [];
    const run = await begin(
      store,
      flow(async (wf) => [await mark(wf, effects, "a"), (await wait(wf, "go")).payload], {
        limits: { timeout: "1h" },
      }),
      { clock },
    );
    await run.reaches("waiting");
    clock.skip(3_600_000);
    expect((await run.ended()).status).toBe("timed_out");
    expect((await run.app.runs.retry(run.id, { timeout: "2h" })).deadline - clock.now()).toBeGreaterThan(
      3_600_000,
    );
    await run.reaches("waiting");
    clock.skip(7_200_000);
    await run.ended();
    expect((await run.app.runs.retry(run.id)).deadline).toBeNull();
    await run.signal("go", 1);
    expect(await run.result()).toEqual(["a", 1]);
    expect(effects).toEqual(["a"]);
  });

  it("reopens what a group's deadline ended, and keeps its finished items", async () => {
    const clock = skippingClock();
    const effects = [];
    const run = await begin(
      store,
      (wf) =>
        wf.parallel([0, 1], (n) => (n ? wait(wf, "go").then(() => "b") : mark(wf, effects, "a")), {
          timeout: "1h",
        }),
      { clock },
    );
    await run.reaches("waiting");
    clock.skip(3_600_000);
    await run.ended();
    await run.app.runs.retry(run.id);
    await run.signal("go");
    expect(await run.result()).toEqual(["a", "b"]);
    expect(effects).toEqual(["a"]);
  });

  it("keeps the finished items of a group, and the nested steps of a step", async () => {
    const effects = [];
    let broken = true;
    const run = await begin(store, (wf) =>
      wf.parallel(
        range(5),
        (n) =>
          wf.do("item", NO_RETRY, async () => {
            await mark(wf, effects, `fetch ${n}`);
            return wf.do("save", NO_RETRY, () => (broken && n === 2 ? fail() : n));
          }),
        { concurrency: 1 },
      ),
    );
    await run.ended();
    broken = false;
    await run.app.runs.retry(run.id);
    expect(await run.result()).toEqual(range(5));
    expect(effects).toEqual(range(5).map((n) => `fetch ${n}`));
  });

  it("repeats no finished step of the child that failed", async () => {
    const effects = [];
    let broken = true;
    const child = flow(
      async (wf) => {
        await wf.do("charge", { effect: "at-most-once" }, () => effects.push("charge"));
        return wf.do("ship", NO_RETRY, () => (broken ? fail() : "shipped"));
      },
      { name: "child" },
    );
    const run = await begin(store, (wf) => wf.child("order", child));
    await run.ended();
    broken = false;
    await run.app.runs.retry(run.id);
    expect(await run.result()).toBe("shipped");
    expect(effects).toEqual(["charge"]);
  });

  it("takes cancelled descendants up where they were, and makes a child afresh when it is named", async () => {
    const effects = [];
    const code = flow(async (wf, depth) => {
      await mark(wf, effects, `step ${depth}`);
      return depth > 0 ? wf.child("inner", code, depth - 1) : (await wait(wf, "go", { key: "k" })).payload;
    });
    const run = await begin(store, code, { input: 2 });
    const finish = (payload) => run.app.events.publish({ event: "go", key: "k", payload }).then(run.result);
    await until(async () => (await run.app.runs.list({ phase: "waiting" })).runs.length === 3);
    await run.app.runs.cancel(run.id);
    await (await run.app.join([])).runs.retry(run.id);
    expect(await finish(1)).toBe(1);
    expect(effects).toEqual(["step 2", "step 1", "step 0"]);
    await run.app.runs.retry(run.id, { from: "inner" });
    expect(await finish(2)).toBe(2);
    expect(effects.slice(3)).toEqual(["step 1", "step 0"]);
  });

  it("takes the output of a child that was repaired by itself, and makes a new child for new input", async () => {
    let broken = true;
    const child = flow((wf, n) => wf.do("a", NO_RETRY, () => (broken ? fail() : n)), { name: "child" });
    const parent = (offset) => flow((wf, n) => wf.child("one", child, n === 1 ? n : n + offset));
    const app = await deploy(store, parent(0));
    const runs = [await app.start(1), await app.start(2)];
    await Promise.all(runs.map((run) => run.ended()));
    broken = false;
    const [{ childId }] = await runs[0].journal("child.started");
    await app.runs.retry(childId).then(() => app.runs.wait(childId));
    await app.restart(parent(10));
    await app.runs.retryMany({ workflow: "flow" });
    expect(await Promise.all(runs.map((run) => run.result()))).toEqual([1, 12]);
    expect((await app.runs.list({ workflow: "child" })).runs).toHaveLength(3);
  });

  it("takes up fixed code after an error between steps", async () => {
    const effects = [];
    const run = await begin(store, (wf) => mark(wf, effects, "a").then(() => fail()));
    await run.ended();
    await run.app.restart(flow((wf) => mark(wf, effects, "a")));
    await run.app.runs.retry(run.id);
    expect(await run.result()).toBe("a");
    expect(effects).toEqual(["a"]);
  });

  it("refuses to renumber same-named steps of plain concurrent branches", async () => {
    const failed = latch();
    const run = await begin(store, async (wf) => {
      const [first] = await Promise.allSettled(
        [0, 1].map(async (n) => {
          await wf.do("fetch", NO_RETRY, () => (n ? failed.opened : fail())).finally(failed.open);
          await wf.do("save", () => n);
        }),
      );
      throw first.reason;
    });
    await run.ended();
    await expect(run.app.runs.retry(run.id)).rejects.toEqual(refusal("retry_ambiguous", /"save"/));
  });

  it("repeats an at-most-once step of unknown outcome only when it is named", async () => {
    let begun = 0;
    const run = await begin(store, (wf) =>
      wf.do("charge", { effect: "at-most-once" }, (context) =>
        ++begun === 1 ? untilAborted(context) : "charged",
      ),
    );
    await until(() => begun);
    await run.app.runs.cancel(run.id);
    await expect(run.app.runs.retry(run.id)).rejects.toEqual(refusal("outcome_unknown", /"charge"/));
    await run.app.runs.retry(run.id, { from: "charge" });
    expect(await run.result()).toBe("charged");
  });

  it("cancels and retries in bulk, by filter", async () => {
    let broken = true;
    const code = (wf, waits) => (waits ? wait(wf, "go") : wf.do("a", NO_RETRY, () => broken && fail()));
    const app = await deploy(store, [flow(code), flow(code, { name: "other" })]);
    const count = async (filter) => (await app.runs.list({ ...filter, limit: 1000 })).runs.length;
    await app.runs.startMany(
      range(560).map((n) => ({ workflow: n < 540 ? "flow" : "other", input: n % 20 > 0 })),
    );
    await until(async () => (await count({ status: "failed" })) === 28);
    expect(await app.runs.cancelMany({ workflow: "flow" })).toEqual({ count: 513, refused: [] });
    broken = false;
    expect(await app.runs.retryMany({ workflow: "flow" })).toEqual({ count: 27, refused: [] });
    await until(async () => (await count({ status: "succeeded" })) === 27);
    expect([await count({ status: "running" }), await count({ status: "failed" })]).toEqual([19, 1]);
    expect((await app.runs.retryMany({ status: "succeeded" })).refused).toHaveLength(27);
  });
});

describe.each(stores)("fork on $name", (store) => {
  it("makes a new run with the earlier results and keys of its own, and leaves the old", async () => {
    const { code, calls, names } = chain(new Set());
    const run = await begin(store, code, { start: { idempotencyKey: "k" } });
    await run.result();
    const journal = await run.journal();
    const fork = await run.app.runs.fork("k", { from: "b" });
    expect(await run.app.runs.wait(fork.runId)).toBe("done");
    expect(names()).toBe("abcbc");
    expect(new Set(calls.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(5);
    expect(fork.idempotencyKey).toBeNull();
    expect(await run.journal()).toEqual(journal);
  });

  it("forks a waiting run, with its signals, groups, children and ids, on to another version", async () => {
    const effects = [];
    const child = flow((wf) => mark(wf, effects, "child"), { name: "child" });
    const code = (version) =>
      flow(
        async (wf) => {
          const past = [
            wf.uuid(),
            wf.now(),
            (await wait(wf, "first")).payload,
            await wf.parallel([1], () => wf.child("one", child)),
          ];
          await wait(wf, "go");
          return { past, version, fresh: wf.uuid() };
        },
        { version },
      );
    const run = await begin(store, [code(1), code(2)], { start: { version: 1 } });
    await run.signal("first", 1);
    await run.waitsAt("go");
    const fork = run.app.handle((await run.app.runs.fork(run.id, { version: 2 })).runId);
    const [old, forked] = await Promise.all([run, fork].map((each) => each.signal("go").then(each.result)));
    expect(forked).toEqual({ past: old.past, version: 2, fresh: expect.not.stringMatching(old.fresh) });
    expect(effects).toEqual(["child"]);
  });
});

describe.each(stores)("a retry past an at-most-once step on $name", (store) => {
  it("does not repeat one that succeeded after the failure, unless it is told where to start", async () => {
    let sent = 0;
    const run = await begin(store, async (wf) => {
      const saving = wf.do("save", NO_RETRY, () => sent > 0 || fail());
      await saving.catch(() => {});
      await wf.do("mail", { effect: "at-most-once" }, () => ++sent);
      return saving;
    });
    await run.ended();
    await expect(run.app.runs.retry(run.id)).rejects.toEqual(refusal("retry_ambiguous", /"mail".*"save"/));
    await run.app.runs.retry(run.id, { from: "save" });
    expect([await run.result(), sent]).toEqual([true, 2]);
  });
});
