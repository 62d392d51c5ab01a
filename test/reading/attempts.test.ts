import { defineWorkflow, NonRetryableError } from "stepwell";
import { describe, expect, test } from "vitest";
import { attemptsIn } from "../../src/engine/api/views.ts";
import { journalOf, openEngine, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { lengthRead, range } from "./support.ts";

const USAGE = { model: "house", inputTokens: 1, outputTokens: 1, costUsd: 0.01 };

const batch = (wf, count) =>
  wf.parallel(
    range(count),
    (n) =>
      wf.do("item", { retries: { delay: 0 } }, ({ attempt, usage }) => {
        usage(USAGE);
        if (n % 7 === 0 && attempt === 1) throw new Error("Busy");
        return n;
      }),
    { concurrency: 50 },
  );

const staged = defineWorkflow({
  meta: { name: "staged" },
  async run(wf) {
    await batch(wf, 30);
    await wf.waitForEvent("go", { type: "go" });
    await batch(wf, 30);
    await wf.do("last", () => Promise.reject(new NonRetryableError("No")));
  },
});
const straight = defineWorkflow({
  meta: { name: "straight" },
  run: async (wf, count) =>
    void (await wf.parallel(range(count), (n) => wf.do("item", () => n), { concurrency: 50 })),
});

describe.each(stores)("$name", (store) => {
  test("the latest attempts are the end of the whole list, whoever made them and in whichever retry or fork", async () => {
    const db = await store.newDb();
    const first = await openEngine({ db, workflows: [staged] });
    const { runId } = await first.runs.start({ workflow: staged });
    await untilPhase(first, runId, "waiting");
    await first.close();
    const { runs, core } = await openEngine({ db, workflows: [staged] });
    await runs.signal(runId, { event: "go" });
    const ended = (run) => runs.wait(run.runId).catch(() => run.runId);
    await ended({ runId });
    await ended(await runs.retry(runId));
    await ended(await runs.retry(runId));
    const forkId = await ended(await runs.fork(runId));

    for (const id of [runId, forkId]) {
      const all = attemptsIn(await core.reader.events(id, 0, (await core.reader.load(id)).state.seq));
      expect(new Set(all.map(({ owner }) => owner)).size).toBe(2);
      for (const limit of [1, 2, 3, 4, 20, 37, 38, 39, 50, all.length - 1, all.length, 1000]) {
        const { attempts, moreAttempts } = await runs.get(id, { limit });
        expect(attempts).toEqual(all.slice(-limit));
        expect(moreAttempts).toBe(limit < all.length);
      }
    }
    expect((await runs.get(runId)).eventCount).toBe((await journalOf({ runs }, runId)).length);
    await expect(runs.get(runId, { limit: 1001 })).rejects.toThrow(/limit/);
  });

  test("a long run gives its last 1,000 attempts, and is read only as far as is asked", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows: [straight] });
    const { runs, core } = engine;
    const { runId } = await runs.start({ workflow: straight, input: 3000 });
    await runs.wait(runId);
    const { attempts, moreAttempts } = await runs.get(runId);
    expect(attempts.map(({ output }) => output)).toEqual(range(3000).slice(-1000));
    expect(attempts[0]).toMatchObject({ owner: core.id, generation: 0 });
    expect(moreAttempts).toBe(true);

    const whole = await lengthRead(engine, () => core.reader.page(runId, 0));
    expect(await lengthRead(engine, () => runs.get(runId, { limit: 10 }))).toBeLessThan(whole / 3);
    expect(await lengthRead(engine, () => runs.journal(runId, { after: 3000, limit: 10 }))).toBeLessThan(
      whole / 10,
    );
  });

  test("pages of a journal are full and end with it, with or without encryption", async () => {
    for (const encryptionKeys of [undefined, ["a key that is long enough to be taken"]]) {
      const engine = await openEngine({ db: await store.newDb(), workflows: [staged], encryptionKeys });
      const { runId } = await engine.runs.start({
        workflow: staged,
        input: "x".repeat(3000),
        idempotencyKey: "k",
      });
      await untilPhase(engine, runId, "waiting");
      await engine.runs.cancel(runId);
      const all = await journalOf(engine, "k");
      for (const limit of [1, 9]) {
        for (const after of [
          -1,
          0,
          50,
          all.length - limit - 2,
          all.length - limit - 1,
          all.length - 1,
          all.length + 5,
        ]) {
          expect(await engine.runs.journal(runId, { after, limit })).toEqual({
            events: all.slice(after + 1, after + 1 + limit),
            more: after + 1 + limit < all.length,
          });
        }
      }
      await expect(engine.project("other").runs.journal(runId)).rejects.toMatchObject({
        code: "run_not_found",
      });
    }
  });
});
