import { defineWorkflow } from "stepwell";
import { describe, expect, test, vi } from "vitest";
import { latch, openEngine, runToEnd, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const range = (count) => Array.from({ length: count }, (_, index) => index);

function treeOf(body, maxCostUsd) {
  const leaf = defineWorkflow({
    meta: { name: "leaf" },
    run: (wf) => wf.do("ask", { reserveUsd: 1 }, body),
  });
  const tree = defineWorkflow({
    meta: { name: "tree" },
    limits: { maxCostUsd },
    run: (wf, count) => wf.parallel(range(count), () => wf.child("leaf", "leaf")),
  });
  return [tree, leaf];
}

describe.each(stores)("$name", (store) => {
  test("children that reserve at once share their readings of the cap", async () => {
    const workflows = treeOf(
      ({ usage }) => usage({ model: "house", inputTokens: 1, outputTokens: 1, costUsd: 1 }),
      1000,
    );
    const engine = await openEngine({ db: await store.newDb(), workflows });
    const scan = vi.spyOn(engine.core.store, "scan");
    expect(await runToEnd(engine, "tree", 60)).toHaveLength(60);
    expect(scan.mock.calls.filter(([{ space }]) => space === "budget").length).toBeLessThan(30);
  });

  test("children on two nodes never hold more than the cap between them", async () => {
    const release = latch();
    let [running, most] = [0, 0];
    const workflows = treeOf(async () => {
      most = Math.max(most, ++running);
      await release.opened;
      running--;
    }, 7.5);
    const db = await store.newDb();
    // Each has too little room for all that fit, so both take part.
    const [engine] = await Promise.all(
      range(2).map(() => openEngine({ db, workflows, maxConcurrentSteps: 6 })),
    );
    const { runId } = await engine.runs.start({ workflow: "tree", input: 20 });
    await until(async () => running >= 7 && (await engine.runs.list({ phase: "working" })).runs.length >= 12);
    release.open();
    expect(await engine.runs.wait(runId)).toHaveLength(20);
    expect(most).toBe(7);
  });

  test("a child that is cancelled in its turn holds up no other", async () => {
    const workflows = treeOf(() => "done", 1000);
    const [, leaf] = workflows;
    const mixed = defineWorkflow({
      meta: { name: "mixed" },
      limits: { maxCostUsd: 1000 },
      async run(wf) {
        await wf.race(Object.fromEntries(range(20).map((n) => [`child ${n}`, () => wf.child("leaf", leaf)])));
        return wf.child("last", leaf);
      },
    });
    const engine = await openEngine({ db: await store.newDb(), workflows: [mixed, leaf] });
    expect(await runToEnd(engine, mixed)).toBe("done");
  });
});
