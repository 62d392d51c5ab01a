import { defineWorkflow } from "stepwell";
import { describe, expect, test, vi } from "vitest";
import { openEngine } from "../support/engine.ts";
import { stores } from "../support/stores.ts";

const workflow = defineWorkflow({ meta: { name: "reindex" }, debounce: { period: "1h" }, run: (_, n) => n });

describe.each(stores)("$name", (store) => {
  test("a burst of debounced starts shares its commits, and the last new one gives the input", async () => {
    const { runs, core } = await openEngine({ db: await store.newDb(), workflows: [workflow] });
    const commit = vi.spyOn(core.store, "commit");
    const starts = Array.from({ length: 200 }, (_, input) => ({
      workflow,
      input,
      idempotencyKey: input % 2 ? `key ${input}` : undefined,
    }));
    const repeats = [1, 199].map((n) => ({ workflow, input: "repeat", idempotencyKey: `key ${n}` }));
    const started = await runs.startMany([...starts, ...repeats]);
    expect(new Set(started.map(({ runId }) => runId)).size).toBe(1);
    expect(commit.mock.calls.length).toBeLessThan(20);
    await runs.startMany(repeats);
    expect((await runs.get("key 101")).run).toMatchObject({ runId: started[0].runId, input: 199 });
  });
});
