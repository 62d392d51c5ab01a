import { setTimeout as delay } from "node:timers/promises";
import { defineWorkflow } from "stepwell";
import { testWorkflow } from "stepwell/testing";
import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, deploy, fail, flow, NO_RETRY, QUICK_RETRY, range, untilAborted, wait } from "./app.ts";

describe.each(stores)("rollbacks on $name", (store) => {
  const undoable = (wf, effects, name, body = () => name) =>
    wf.do(name, NO_RETRY, (context) => effects.push(name) && body(context), {
      rollback: ({ output }) => effects.push(`undo ${name} ${output}`),
    });

  it("runs the handlers in reverse when a run fails, the failed step's first", async () => {
    const effects = [];
    const run = await begin(store, async (wf) => {
      await undoable(wf, effects, "a");
      await wf.parallel(["b"], (name) => undoable(wf, effects, name));
      await undoable(wf, effects, "c", () => fail());
    });
    expect(await run.ended()).toMatchObject({ status: "failed", error: { message: "boom" } });
    expect(effects).toEqual(["a", "b", "c", "undo c undefined", "undo b b", "undo a a"]);
  });

  it("runs none when the run succeeds, stops, or is cancelled without rollback", async () => {
    const effects = [];
    const app = await deploy(
      store,
      flow(async (wf) => {
        await undoable(wf, effects, "a");
        return (await wait(wf, "go")).payload ? wf.stop("enough") : "done";
      }),
    );
    const runs = await Promise.all(range(3).map(() => app.start()));
    for (const run of runs) await run.reaches("waiting");
    await Promise.all([runs[0].signal("go"), runs[1].signal("go", true), app.runs.cancel(runs[2].id)]);
    expect((await Promise.all(runs.map((run) => run.ended()))).map(({ status }) => status)).toEqual([
      "succeeded",
      "stopped",
      "cancelled",
    ]);
    expect(effects).toEqual(["a", "a", "a"]);
  });

  it.each(["warm", "restarted", "paused"])(
    "runs them on a cancel with rollback, in a child too: %s",
    async (how) => {
      const effects = [];
      const child = flow((wf) => undoable(wf, effects, "inner").then(() => wait(wf, "never")), {
        name: "child",
      });
      const run = await begin(store, (wf) =>
        undoable(wf, effects, "outer").then(() => wf.child("one", child)),
      );
      await until(async () => (await run.app.runs.list({ phase: "waiting" })).runs.length === 2);
      if (how === "restarted") await run.app.restart();
      if (how === "paused") await run.app.runs.pause(run.id);
      await run.app.runs.cancel(run.id, { rollback: true });
      expect((await run.ended()).status).toBe("cancelled");
      await until(() => effects.length === 4);
      expect(effects.slice(2).sort()).toEqual(["undo inner inner", "undo outer outer"]);
    },
  );

  it("undoes a step that was cut off only once its body has stopped", async () => {
    const effects = [];
    const held = latch();
    const run = await begin(store, (wf) =>
      undoable(wf, effects, "a", () => held.opened.then(() => effects.push("a ends"))),
    );
    await until(() => effects.length);
    await run.app.runs.cancel(run.id, { rollback: true });
    await delay(50);
    held.open();
    await run.ended();
    expect(effects).toEqual(["a", "a ends", "undo a undefined"]);
  });

  it("retries handlers, and repeats no finished one after a restart", async () => {
    const effects = [];
    const run = await begin(store, async (wf) => {
      await undoable(wf, effects, "a");
      await wf.do("b", () => 1, {
        rollbackConfig: QUICK_RETRY,
        rollback: (context) =>
          effects.push(`undo b ${context.error.message}`) &&
          [fail, untilAborted, () => {}][context.attempt - 1](context),
      });
      await undoable(wf, effects, "c");
      fail();
    });
    await until(() => effects.length === 5);
    await run.app.restart();
    await run.ended();
    expect(effects).toEqual(["a", "c", "undo c c", ...range(3).fill("undo b boom"), "undo a a"]);
  });

  it("rolls back a run that times out, which still ends as timed out", async () => {
    const undone = [];
    const workflow = defineWorkflow({
      meta: { name: "slow" },
      limits: { timeout: "1h" },
      async run(wf) {
        await wf.do("book", () => "seat", {
          rollback: ({ output, error }) => undone.push([output, error.code]),
        });
        await wf.sleep("for ever", "1d");
      },
    });
    const { run } = await testWorkflow(workflow);
    expect([run.status, undone]).toEqual(["timed_out", [["seat", "deadline_exceeded"]]]);
  });

  it("finishes a rollback that is under way when the run's deadline passes", async () => {
    const clock = skippingClock();
    const effects = [];
    const run = await begin(
      store,
      async (wf) => {
        await undoable(wf, effects, "a");
        await wf.do("b", () => 1, {
          rollback: ({ attempt }) => attempt === 1 && fail("later"),
          rollbackConfig: { retries: { delay: "2h" } },
        });
        fail();
      },
      { clock, start: { timeout: "1h" } },
    );
    await run.reaches("sleeping");
    clock.skip(7_200_000);
    expect(await run.ended()).toMatchObject({ status: "failed", error: { message: "boom" } });
    expect(effects).toEqual(["a", "undo a a"]);
  });

  it("stops at a handler that fails for good, and shows its attempt", async () => {
    const effects = [];
    const run = await begin(store, async (wf) => {
      await undoable(wf, effects, "a");
      await wf.do("b", () => 1, { rollback: () => fail("stuck"), rollbackConfig: NO_RETRY });
      fail();
    });
    expect((await run.ended()).error.message).toBe("boom");
    expect((await run.attempts()).at(-1)).toBe("rollback b 1 failed");
    expect(effects).toEqual(["a"]);
  });

  it("retries a rolled-back run from the earliest undone step, under new keys", async () => {
    const calls = [];
    let broken = true;
    const run = await begin(store, async (wf) => {
      const step = (name, options = undefined) =>
        wf.do(name, ({ idempotencyKey }) => void calls.push([name, idempotencyKey]), options);
      await step("plain");
      await step("reserve", { rollback() {} });
      await step("between");
      await wf.do("last", NO_RETRY, () => broken && fail());
    });
    await run.ended();
    broken = false;
    await run.app.runs.retry(run.id);
    await run.result();
    expect(calls.map(([name]) => name)).toEqual(["plain", "reserve", "between", "reserve", "between"]);
    expect(new Set(calls.map(([, key]) => key)).size).toBe(5);
  });
});
