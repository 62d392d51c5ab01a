import pg from "pg";
import { describe, expect, onTestFinished, test } from "vitest";
import { query } from "../../scripts/postgres.js";
import { openStore } from "../../src/store/open.ts";
import { schemaOf } from "../support/postgres.ts";
import { hasPostgres, postgres } from "../support/stores.ts";

const ROWS = 20_000;

const fill = (s, from, to) => `
  insert into ${s}.runs select 'run_' || i, 'p', 'w', 'waiting', i from generate_series(${from}, ${to}) i;
  insert into ${s}.journal select 'run_' || i, 0, '' from generate_series(${from}, ${to}) i;
  insert into ${s}.records select 'timer', i, 'v', i, '' from generate_series(${from}, ${to}) i;`;

/** Each of the store's kinds of statement that names rows, on the runs and records from `n` on. */
async function work(store, n) {
  const [first, second, third] = [n, n + 1, n + 2].map((i) => `run_${i}`);
  const landed = await store.commit([
    {
      token: "a",
      run: { runId: first, seq: 1, text: "x" },
      records: [{ space: "timer", key: `${n}`, expect: "v" }],
    },
    { token: "b", run: { runId: second, seq: 1 }, records: [] },
    { token: "c", run: { runId: third, seq: 1, remove: true }, records: [] },
  ]);
  expect(landed).toEqual([true, true, true]);
  const found = await store.get([n, n + 1].map((i) => ({ space: "timer", key: `${i}` })));
  expect(found.map((record) => record?.version)).toEqual([undefined, "v"]);
  const taken = await store.take({ spaces: ["timer"], now: n + 2, leaseMs: 1e9, limit: 5 });
  expect(taken.records.map(({ key }) => key)).toEqual([`${n + 1}`, `${n + 2}`]);
}

describe.runIf(hasPostgres)("Postgres's routines", () => {
  test.each(["plans", "statistics"])(
    "read a few pages of large tables, with %s from when those were nearly empty",
    async (old) => {
      const db = await postgres.newDb();
      const s = schemaOf(db);
      // One session, whose plans last and whose reads are counted.
      const pool = new pg.Pool({ connectionString: db, max: 1, idleTimeoutMillis: 0 });
      const store = await openStore({ db: pool, schema: s });
      onTestFinished(() => store.close().finally(() => pool.end()));
      const tables = ["runs", "journal", "records"].map((table) => `${s}.${table}`);
      for (const table of tables) await pool.query(`alter table ${table} set (autovacuum_enabled = off)`);
      await pool.query(fill(s, 1, 1));
      await pool.query(`analyze ${tables}`);
      await pool.query(fill(s, 2, 3));
      await work(store, 1);
      await pool.query(fill(s, 4, ROWS));

      if (old === "statistics") await pool.query("discard plans");

      const pagesRead = async () => {
        await pool.query("select pg_stat_force_next_flush()");
        const { rows } = await pool.query(
          "select sum(heap_blks_hit + heap_blks_read + idx_blks_hit + idx_blks_read) from pg_statio_user_tables where schemaname = $1",
          [s],
        );
        return Number(rows[0].sum);
      };
      const before = await pagesRead();
      await work(store, 4);
      const pages = (await pagesRead()) - before;
      expect(pages).toBeGreaterThan(10);
      expect(pages).toBeLessThan(150);
    },
  );

  test("are renewed by a node that finds older ones, and not by a command that passes by", async () => {
    const db = await postgres.newDb();
    const s = schemaOf(db);
    await (await openStore({ db })).close();
    await query(
      db,
      `comment on table ${s}.stepwell_format is null;
       create or replace function ${s}.owners() returns setof text language sql as $$ select 'old' $$`,
    );
    for (const [create, owners] of [
      [false, ["old"]],
      [true, []],
    ]) {
      const store = await openStore({ db, create });
      expect(await store.owners().finally(() => store.close())).toEqual(owners);
    }
  });
});
