import { defineWorkflow } from "stepwell";
import { describe, expect, test, vi } from "vitest";
import { Tasks } from "../../src/engine/tasks/tasks.ts";
import { openEngine, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const asking = defineWorkflow({ meta: { name: "asking" }, run: (wf, type) => wf.task("ask", { type }) });
const fan = defineWorkflow({
  meta: { name: "fan" },
  limits: { maxCostUsd: 1 },
  run: (wf) => wf.parallel(["a", "b"], (type) => wf.child("ask", asking, type)),
});

describe.each(stores)("a worker's task on $name", (store) => {
  test.each([
    [0.5, 1],
    [1, 0],
  ])("after a sibling has spent %d of a cap of 1, %d is leased", async (costUsd, leased) => {
    const { core, runs } = await openEngine({ db: await store.newDb(), workflows: [fan] });
    const tasks = new Tasks(core, 60_000);
    const claim = (type, waitMs) => tasks.claim("default", { workerId: "w", types: [type], max: 1, waitMs });
    await runs.start({ workflow: fan });
    const [{ leaseId }] = await claim("a", 20_000);
    await until(async () => (await core.store.scan({ space: "task:default\tb", limit: 1 })).length > 0);
    // Word of the report has yet to reach the run with the cap.
    vi.spyOn(core.chores.followUps, "handle").mockResolvedValue();
    const usage = [{ model: "m", inputTokens: 1, outputTokens: 1, costUsd }];
    await tasks.complete("default", leaseId, { output: 1, usage });
    expect(await claim("b", 0)).toHaveLength(leased);
  });
});
