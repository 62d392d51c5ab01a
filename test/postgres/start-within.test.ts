import { randomBytes } from "node:crypto";
import { defineWorkflow } from "stepwell";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createDatabase, query } from "../../scripts/postgres.js";
import { openEngine, runToEnd, until } from "../support/engine.ts";
import { poolOn, schemaOf } from "../support/postgres.ts";
import { hasPostgres, postgres, postgresUrl, sqlite } from "../support/stores.ts";

const double = (name, options = {}) =>
  defineWorkflow({ meta: { name }, ...options, run: (wf, n) => wf.do("double", () => n * 2) });
const plain = double("plain");
const limited = double("limited", { concurrency: { limit: 1 } });
const debounced = double("debounced", { debounce: { period: "1s" } });

async function begin(pool) {
  const client = await pool.connect();
  onTestFinished(() => client.release(true));
  await client.query("begin");
  return client;
}

async function setUp(options = {}) {
  const db = await postgres.newDb();
  const engine = await openEngine({ db, workflows: [plain, limited, debounced], ...options });
  return { db, pool: poolOn(db), engine, runs: engine.runs };
}

describe.runIf(hasPostgres)("a start inside the caller's transaction", () => {
  test("exists once they commit, and never if they roll back", async () => {
    const { pool, runs } = await setUp();
    const [kept, undone] = [await begin(pool), await begin(pool)];
    const { runId } = await runs.start({ workflow: plain, input: 2, transaction: kept });
    await runs.start({ workflow: plain, input: 3, idempotencyKey: "k", transaction: undone });
    expect((await runs.list()).runs).toEqual([]);
    await kept.query("commit");
    await undone.query("rollback");
    expect(await runs.wait(runId)).toBe(4);
    expect((await runs.list()).runs).toHaveLength(1);
    await expect(runs.get("k")).rejects.toMatchObject({ code: "run_not_found" });
  });

  test("gives one run for one key, within a transaction and between two", async () => {
    const { pool, runs } = await setUp();
    const [first, second] = [await begin(pool), await begin(pool)];
    const start = async (transaction) =>
      (await runs.start({ workflow: plain, input: 1, idempotencyKey: "k", transaction })).runId;
    const runId = await start(first);
    expect(await start(first)).toBe(runId);
    const waiting = start(second);
    await first.query("commit");
    expect(await waiting).toBe(runId);
    await second.query("commit");
    expect((await runs.list()).runs).toHaveLength(1);
  });

  test("holds up no other run at the same limit, nor any run while its key is asked for", async () => {
    const { pool, runs, engine } = await setUp();
    const transaction = await begin(pool);
    const options = { workflow: limited, input: 1, idempotencyKey: "k" };
    const { runId } = await runs.start({ ...options, transaction });
    const rival = runs.start(options);
    for (const n of [1, 2, 3]) expect(await runToEnd(engine, limited, n)).toBe(n * 2);
    await transaction.query("commit");
    expect((await rival).runId).toBe(runId);
    expect(await runs.wait(runId)).toBe(2);
  });

  test("is waited for, with pauses, by a start that has its key", async () => {
    const { pool, runs, engine } = await setUp();
    const transaction = await begin(pool);
    const options = { workflow: plain, input: 1, idempotencyKey: "k" };
    const { runId } = await runs.start({ ...options, transaction });
    const commit = vi.spyOn(engine.core.store, "commit");
    const began = Date.now();
    const rival = runs.start(options);
    await until(() => commit.mock.calls.length >= 14);
    expect(Date.now() - began).toBeGreaterThan(500);
    await transaction.query("commit");
    expect((await rival).runId).toBe(runId);
  });

  test("works on the last connection of a pool that the engine shares, with no workflow code", async () => {
    const { db } = await setUp();
    const pool = poolOn(db, { max: 1 });
    const { runs } = await openEngine({ db: pool, schema: schemaOf(db) });
    const transaction = await pool.connect();
    await transaction.query("begin");
    await runs.start({ workflow: "plain", input: 4, idempotencyKey: "k", transaction });
    await transaction.query("commit");
    transaction.release();
    expect(await runs.wait("k")).toBe(8);
  });

  test("is encrypted like any other", async () => {
    const { db, pool, runs } = await setUp({ encryptionKeys: [randomBytes(32).toString("base64")] });
    const transaction = await begin(pool);
    const { runId } = await runs.start({ workflow: plain, input: 123456789, transaction });
    await transaction.query("commit");
    expect(await runs.wait(runId)).toBe(246913578);
    expect(JSON.stringify(await query(db, `select text from ${schemaOf(db)}.journal`))).not.toContain(
      "123456789",
    );
  });

  test("is refused with a pool, nothing, another database, a debounce or SQLite", async () => {
    const { pool, runs } = await setUp();
    const transaction = await begin(pool);
    const start = (options, on = runs) => on.start({ workflow: plain, input: 1, transaction, ...options });
    const elsewhere = await begin(poolOn(await createDatabase(await postgresUrl())));
    const embedded = await openEngine({ db: await sqlite.newDb(), workflows: [plain] });
    await expect(start({ transaction: pool })).rejects.toThrow(/is a pool/);
    await expect(start({ transaction: null })).rejects.toThrow(/is null/);
    await expect(start({ transaction: elsewhere })).rejects.toThrow(/another database/);
    await expect(start({ workflow: debounced })).rejects.toThrow(/is debounced/);
    await expect(start({}, embedded.runs)).rejects.toThrow(/needs an engine on Postgres/);
  });
});
