import { setTimeout as delay } from "node:timers/promises";
import { RunFailedError } from "stepwell";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import {
  begin,
  caught,
  deploy,
  fail,
  flow,
  liveAndReplayed,
  mark,
  outputOf,
  range,
  untilAborted,
  wait,
} from "./app.ts";

describe.each(stores)("children on $name", (store) => {
  const childrenOf = async (app, workflow = "child") => (await app.runs.list({ workflow, limit: 100 })).runs;
  const waiting = flow(async (wf) => (await wait(wf, "go")).payload, { name: "child" });
  const waitingChild = (app) =>
    until(async () => (await childrenOf(app)).find(({ phase }) => phase === "waiting"));

  it("starts a child once across a restart, with no need to register it", async () => {
    const run = await begin(store, (wf) => wf.child("one", waiting));
    const child = await waitingChild(run.app);
    expect(child).toMatchObject({ parentRunId: run.id, traceId: (await run.view()).traceId });
    await run.app.restart();
    await run.app.runs.signal(child.runId, { event: "go", payload: new Date(1) });
    expect(await run.result()).toEqual(new Date(1));
    expect(await childrenOf(run.app)).toHaveLength(1);
  });

  it("runs a child by name on the node that holds it", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.child("one", "double", 21)),
    );
    await app.join(flow((_, n) => n * 2, { name: "double", input: z.number() }));
    expect(await (await app.start()).result()).toBe(42);
  });

  it("throws in the parent for an unknown child, and for input that does not fit", async () => {
    const typed = flow(() => 1, { name: "typed", input: z.number() });
    const codes = await outputOf(store, async (wf) => [
      (await caught(wf.child("a", "missing"))).code,
      (await caught(wf.child("b", typed, "text"))).code,
    ]);
    expect(codes).toEqual(["unknown_workflow", "invalid_input"]);
  });

  it("throws RunFailedError for a child that stops or times out", async () => {
    const stops = flow((wf) => wf.stop("enough"), { name: "stops" });
    const seen = await liveAndReplayed(store, async (wf) => {
      const errors = [
        await caught(wf.child("a", stops)),
        await caught(wf.child("b", waiting, undefined, { timeout: 20 })),
      ];
      return errors.map((error) => error instanceof RunFailedError && error.run.status);
    });
    expect(seen).toEqual(range(2).map(() => ["stopped", "timed_out"]));
  });

  it("cancels every descendant, and aborts their steps", async () => {
    const signals = [];
    const tree = flow((wf, depth) =>
      depth === 0
        ? wf.do("leaf", (context) => signals.push(context.signal) && untilAborted(context))
        : wf.parallel(range(2), () => wf.child("branch", tree, depth - 1)),
    );
    const run = await begin(store, tree, { input: 3 });
    await until(() => signals.length === 8);
    const other = await run.app.join([]);
    expect(await other.runs.cancel(run.id, { reason: "Not needed" })).toMatchObject({
      status: "cancelled",
      error: { message: "Not needed" },
    });
    await until(() => signals.every(({ aborted }) => aborted));
    expect((await childrenOf(run.app, "flow")).map(({ status }) => status)).toEqual(
      range(15).fill("cancelled"),
    );
  });

  it("leaves no child running when the cancel races its start", async () => {
    const app = await deploy(
      store,
      flow((wf) => wf.parallel(range(3), () => wf.child("one", waiting))),
    );
    const other = await app.join([]);
    await Promise.all(
      range(20).map(async (n) => {
        const { id } = await app.start();
        await delay(n % 4);
        await (n % 2 ? app : other).runs.cancel(id);
      }),
    );
    await until(async () => (await app.engine.core.store.scan({ space: "message", limit: 1 })).length === 0);
    expect((await app.runs.list({ status: "running" })).runs).toEqual([]);
  });

  it.each([
    ["returns", () => "done"],
    ["throws", () => fail()],
    ["continues as new", (wf) => wf.continueAsNew(true)],
  ])("cancels a child when its parent %s", async (_, ending) => {
    const run = await begin(store, async (wf, again) => {
      if (again) return;
      wf.child("one", waiting);
      await wait(wf, "end");
      return ending(wf);
    });
    const { runId } = await waitingChild(run.app);
    await run.signal("end");
    expect((await run.app.handle(runId).ended()).status).toBe("cancelled");
  });

  it("lets a detached child outlive a parent that returns at once", async () => {
    const run = await begin(store, (wf) => void wf.child("one", waiting, undefined, { detached: true }));
    await run.result();
    const child = run.app.handle((await waitingChild(run.app)).runId);
    await child.signal("go", 1);
    expect(await child.result()).toBe(1);
  });

  it("counts descendants' steps against maxSteps", async () => {
    const effects = [];
    const child = flow(async (wf) => [await mark(wf, effects, "a"), await mark(wf, effects, "b")], {
      name: "child",
    });
    const run = await begin(
      store,
      flow(
        async (wf) => {
          for (;;) await wf.child("one", child);
        },
        { limits: { maxSteps: 5 } },
      ),
    );
    expect((await run.ended()).error.code).toBe("max_steps");
    expect(effects).toHaveLength(5);
  });

  it("gives the parent the output of a child that continued as new, and its cost", async () => {
    const child = flow(
      async (wf, n) => {
        await wf.do("ask", ({ usage }) => usage({ model: "m", inputTokens: 1, outputTokens: 1, costUsd: 1 }));
        return n < 2 ? wf.continueAsNew(n + 1) : n;
      },
      { name: "child" },
    );
    expect(await (await begin(store, (wf) => wf.child("one", child, 0))).ended()).toMatchObject({
      output: 2,
      costUsd: 3,
    });
  });

  it("runs more children than the node has room for", async () => {
    const child = flow((wf, n) => wf.do("a", () => n), { name: "child" });
    const output = await outputOf(
      store,
      (wf) => wf.do("outer", () => wf.parallel(range(30), (n) => wf.child("one", child, n))),
      { maxConcurrentSteps: 1 },
    );
    expect(output).toEqual(range(30));
  });
});

it("fails endless recursion by name", async () => {
  const run = await begin(stores[0], (wf) => wf.child("again", "flow"));
  expect((await run.ended()).error.code).toBe("too_deep");
});

it("stops a run whose stop is thrown, as it must be from inside a helper", async () => {
  const run = await begin(stores[0], (wf) => Promise.reject(wf.stop("Enough")));
  expect(await run.ended()).toMatchObject({ status: "stopped", error: { message: "Enough" } });
});
