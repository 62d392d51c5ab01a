import { defineWorkflow } from "stepwell";
import { expect, test } from "vitest";
import { openEngine, runToEnd } from "../support/engine.ts";

test("wf.parallel refuses more items than a run has steps, before any begins", async () => {
  let begun = 0;
  const wide = defineWorkflow({
    meta: { name: "wide" },
    run: (wf) => wf.parallel(Array(1_000_001).fill(0), () => wf.do("item", () => begun++)),
  });
  const engine = await openEngine({ db: ":memory:", workflows: [wide] });
  await expect(runToEnd(engine, wide)).rejects.toThrow("1000001 items, over the limit of 1000000 steps");
  expect(begun).toBe(0);
});
