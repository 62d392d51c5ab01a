import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { spendTotals } from "../../src/engine/chores/spending.ts";
import {
  journalOf,
  latch,
  openEngine,
  runToEnd,
  skippingClock,
  until,
  untilPhase,
} from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const costing = (costUsd) => ({ model: "m", inputTokens: 10, outputTokens: 1, costUsd });
const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("the run succeeded"),
    (error) => error.run,
  );

describe.each(stores)("cost on $name", (store) => {
  const open = async (workflows, options = {}) =>
    openEngine({ db: await store.newDb(), workflows, ...options });

  test("usage is priced from the book or an override, and failed attempts count", async () => {
    const workflow = defineWorkflow({
      meta: { name: "priced" },
      run: (wf) =>
        wf.do("ask", { retries: { delay: 1 } }, ({ attempt, usage }) => {
          usage({ model: attempt === 1 ? "gpt-4o" : "ours", inputTokens: 1000, outputTokens: 100 });
          if (attempt === 1) throw new Error("again");
        }),
    });
    const engine = await open([workflow], { prices: { ours: { input: 1000, output: 2000 } } });
    const { runId } = await engine.runs.start({ workflow });
    await engine.runs.wait(runId);
    const { run, attempts } = await engine.runs.get(runId);
    expect(attempts.map(({ usage }) => usage[0].costUsd)).toEqual([expect.closeTo(0.0035, 9), 1.2]);
    expect(run.costUsd).toBeCloseTo(1.2035, 9);
    const totals = await until(async () => {
      const found = await spendTotals(engine.core, "default");
      return found.length === 2 && found;
    });
    expect(totals.find(({ model }) => model === "ours")).toMatchObject({
      workflow: "priced",
      inputTokens: 1000,
      costUsd: 1.2,
    });
  });

  test("costs roll up to the root, a cancelled child's included", async () => {
    const spent = latch();
    const leaf = defineWorkflow({
      meta: { name: "leaf" },
      async run(wf, hang) {
        await wf.do("spend", ({ usage }) => usage(costing(1)));
        if (hang) await wf.do("tell", () => spent.open()).then(() => wf.sleep("hang", "1d"));
      },
    });
    const middle = defineWorkflow({ meta: { name: "middle" }, run: (wf) => wf.child("leaf", leaf, false) });
    const root = defineWorkflow({
      meta: { name: "root" },
      async run(wf) {
        await wf.race({
          hung: () => wf.child("hung", leaf, true),
          told: () => wf.do("wait", () => spent.opened),
        });
        await wf.child("middle", middle);
      },
    });
    const engine = await open([root]);
    const { runId } = await engine.runs.start({ workflow: root });
    await engine.runs.wait(runId);
    expect((await engine.runs.get(runId)).run.costUsd).toBe(2);
  });

  test("no step starts once the cap is spent, and the error names the cap", async () => {
    let bodies = 0;
    const workflow = defineWorkflow({
      meta: { name: "capped" },
      limits: { maxCostUsd: 0.3 },
      async run(wf) {
        for (;;) await wf.do("spend", ({ usage }) => void usage(costing(0.1), bodies++)).catch(() => {});
      },
    });
    const run = await failureOf(runToEnd(await open([workflow]), workflow));
    expect(run).toMatchObject({ status: "failed", error: { code: "max_cost_usd" } });
    expect(run.error.message).toContain("$0.3");
    expect(bodies).toBe(3);
  });

  test("a cap still bounds detached children once its own run has ended", async () => {
    const spender = defineWorkflow({
      meta: { name: "spender" },
      async run(wf) {
        await wf.waitForEvent("go", { type: "go" });
        await wf.do("spend", ({ usage }) =>
          usage({ model: "m", inputTokens: 1, outputTokens: 1, costUsd: 0.6 }),
        );
        await wf.waitForEvent("more", { type: "more" });
      },
    });
    const workflow = defineWorkflow({
      meta: { name: "parting" },
      limits: { maxCostUsd: 1 },
      async run(wf) {
        for (const name of ["a", "b"]) void wf.child(name, spender, undefined, { detached: true });
      },
    });
    const { runs } = await openEngine({ db: await store.newDb(), workflows: [workflow] });
    const { runId } = await runs.start({ workflow });
    await runs.wait(runId);
    const [first, second] = await until(async () => {
      const children = (await runs.list({ workflow: "spender" })).runs;
      return children.length === 2 && children;
    });
    await runs.signal(first.runId, { event: "go" });
    await until(async () => (await runs.get(runId)).run.costUsd > 0);
    await runs.signal(second.runId, { event: "go" });
    await expect(runs.wait(second.runId)).rejects.toMatchObject({ run: { error: { code: "max_cost_usd" } } });
  });

  test("no step starts in a child once its sibling has spent the cap", async () => {
    const started = [];
    const spender = defineWorkflow({
      meta: { name: "spender" },
      async run(wf, key) {
        await wf.waitForEvent("go", { type: "go", key });
        await wf.do("spend", ({ usage }) => {
          started.push(key);
          usage(costing(1));
        });
      },
    });
    const workflow = defineWorkflow({
      meta: { name: "fan" },
      limits: { maxCostUsd: 1 },
      run: (wf) => wf.parallel(["a", "b"], (key) => wf.child("spend", spender, key)),
    });
    const { runs, events } = await open([workflow]);
    const { runId } = await runs.start({ workflow });
    await events.publish({ event: "go", key: "a" });
    await until(async () => (await runs.get(runId)).run.costUsd === 1);
    await events.publish({ event: "go", key: "b" });
    expect([(await failureOf(runs.wait(runId))).error.code, started]).toEqual(["max_cost_usd", ["a"]]);
  });

  test("steps that reserve cannot overshoot together, even from different children", async () => {
    let bodies = 0;
    const spender = defineWorkflow({
      meta: { name: "spender" },
      run: (wf) =>
        wf.parallel([1, 2], () =>
          wf.do("spend", { reserveUsd: 1 }, async ({ usage }) => {
            bodies++;
            await new Promise((resolve) => setTimeout(resolve, 20));
            usage(costing(1));
          }),
        ),
    });
    const workflow = defineWorkflow({
      meta: { name: "tree" },
      limits: { maxCostUsd: 3.5 },
      run: (wf) => wf.parallel([1, 2, 3, 4], () => wf.child("spender", spender)),
    });
    const run = await failureOf(runToEnd(await open([workflow]), workflow));
    expect(run.error.code).toBe("max_cost_usd");
    expect(bodies).toBe(3);
  });

  test("a reservation that was more than its step spent makes room for the next", async () => {
    let together = 0;
    let most = 0;
    const workflow = defineWorkflow({
      meta: { name: "roomy" },
      limits: { maxCostUsd: 2.9 },
      run: (wf) =>
        wf.parallel([1, 2, 3, 4, 5], (n) =>
          wf.do("spend", { reserveUsd: 1 }, async ({ usage }) => {
            most = Math.max(most, ++together);
            await new Promise((resolve) => setTimeout(resolve, 20));
            together--;
            usage(costing(0.1));
            return n;
          }),
        ),
    });
    expect(await runToEnd(await open([workflow]), workflow)).toEqual([1, 2, 3, 4, 5]);
    expect(most).toBeLessThanOrEqual(2);
  });

  test("a model with no price is an error under a cap, and only there", async () => {
    const run = (wf) =>
      wf.do("ask", ({ usage }) => usage({ model: "unheard-of", inputTokens: 1, outputTokens: 1 }));
    const capped = defineWorkflow({ meta: { name: "capped" }, limits: { maxCostUsd: 5 }, run });
    const free = defineWorkflow({ meta: { name: "free" }, run });
    const engine = await open([capped, free]);
    expect((await failureOf(runToEnd(engine, capped))).error).toMatchObject({
      code: "unpriced_model",
      message: expect.stringContaining("unheard-of"),
    });
    await expect(runToEnd(engine, free)).resolves.toBeUndefined();
  });

  test.each([{ inputTokens: -1 }, { outputTokens: 1e15 }, { costUsd: Number.NaN }])(
    "usage of %o is refused by name",
    async (bad) => {
      const workflow = defineWorkflow({
        meta: { name: "bad" },
        run: (wf) => wf.do("ask", ({ usage }) => usage({ ...costing(1), ...bad })),
      });
      const run = await failureOf(runToEnd(await open([workflow]), workflow));
      expect(run.error.message).toContain(`usage.${Object.keys(bad)[0]}`);
    },
  );

  test("a group that runs out of time shows no reader the sensitive outputs that it had", async () => {
    const clock = skippingClock();
    const made = latch();
    const workflow = defineWorkflow({
      meta: { name: "late" },
      run: (wf) =>
        wf.parallel(
          [
            () => wf.do("key", { sensitive: true }, () => "hunter2").finally(made.open),
            () => wf.sleep("long", "2h"),
          ],
          (item) => item(),
          { timeout: "1h" },
        ),
    });
    const engine = await openEngine({ db: await store.newDb(), clock, workflows: [workflow] });
    const { runId } = await engine.runs.start({ workflow });
    await made.opened;
    await untilPhase(engine, runId, "sleeping");
    clock.skip(3_600_000);
    await expect(engine.runs.wait(runId)).rejects.toThrow(/deadline/);
    expect(JSON.stringify([await engine.runs.get(runId), await journalOf(engine, runId)])).not.toContain(
      "hunter2",
    );
  });

  test("a sensitive output reaches the workflow and no reader", async () => {
    const workflow = defineWorkflow({
      meta: { name: "secret" },
      run: async (wf) => (await wf.do("token", { sensitive: true }, () => "hunter2")).length,
    });
    const engine = await open([workflow]);
    const { runId } = await engine.runs.start({ workflow });
    expect(await engine.runs.wait(runId)).toBe(7);
    expect(JSON.stringify([await engine.runs.get(runId), await journalOf(engine, runId)])).not.toContain(
      "hunter2",
    );
  });
});
