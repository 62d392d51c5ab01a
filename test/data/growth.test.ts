import Database from "better-sqlite3";
import { defineWorkflow } from "stepwell";
import { expect, onTestFinished, test } from "vitest";
import { openEngine, skippingClock, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

const leaf = defineWorkflow({
  meta: { name: "leaf" },
  run: (wf, text) =>
    wf.do("use", { reserveUsd: 0.1 }, async ({ log, stream, usage }) => {
      log(text);
      usage({ model: "house", inputTokens: 1, outputTokens: 1, costUsd: 0.1 });
      await stream(text);
    }),
});
const tree = defineWorkflow({
  meta: { name: "tree" },
  limits: { maxCostUsd: 1 },
  run: (wf, text) => wf.child("leaf", leaf, text),
});

test("under steady load with retention, the SQLite file stops growing", async () => {
  const db = await sqlite.newDb();
  const clock = skippingClock();
  const { runs } = await openEngine({ db, clock, workflows: [tree], retention: "4s" });
  const file = new Database(db, { readonly: true });
  onTestFinished(() => void file.close());
  const count = (table) => file.prepare(`select count(*) from ${table}`).pluck().get();
  const rounds = [];
  for (let round = 0; round < 5; round++) {
    const started = await runs.startMany(
      Array.from({ length: 50 }, (_, n) => ({
        workflow: tree,
        input: "x".repeat(1000),
        idempotencyKey: `${round}-${n}`,
        subject: `user-${round}-${n}`,
        traceparent: `00-${crypto.randomUUID().replaceAll("-", "")}-00f067aa0ba902b7-01`,
      })),
    );
    await Promise.all(started.map(({ runId }) => runs.wait(runId)));
    clock.skip(4000);
    await until(() => count("runs") === 0 && count("records where space = 'spend'") === 0);
    rounds.push({ pages: file.pragma("page_count", { simple: true }), records: count("records") });
  }
  const [, second] = rounds;
  expect(rounds.at(-1).records).toBeLessThan(second.records + 5);
  // Without retention it would have more than doubled.
  expect(rounds.at(-1).pages).toBeLessThan(second.pages * 1.5);
});
