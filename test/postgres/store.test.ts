import { describe, expect, onTestFinished, test, vi } from "vitest";
import { query } from "../../scripts/postgres.js";
import { Connections } from "../../src/store/postgres/connections.ts";
import { targetOf } from "../../src/store/postgres/target.ts";
import { open, write } from "../store/open.ts";
import { until } from "../support/engine.ts";
import { poolOn, proxyTo, schemaOf } from "../support/postgres.ts";
import { hasPostgres, postgres } from "../support/stores.ts";

/** The message that ends each round trip of a statement with values. */
const SYNC = "S\0\0\0\x04";
const put = (key, more = {}) => ({ space: "s", key, value: "", ...more });

async function session(db) {
  const client = await poolOn(db, { application_name: "report" }).connect();
  onTestFinished(() => client.release(true));
  return client;
}

describe.runIf(hasPostgres)("the Postgres store", () => {
  test("commits synchronously and reads what it waited for, whatever the session's defaults", async () => {
    const db = await postgres.newDb();
    const s = schemaOf(db);
    const lax =
      "-c synchronous_commit=off -c default_transaction_isolation=serializable -c extra_float_digits=-5";
    const store = await open(`${db}&options=${encodeURIComponent(lax)}`);
    await query(
      db,
      `alter table ${s}.records add settings text
       default current_setting('synchronous_commit') || ', ' || current_setting('transaction_isolation')`,
    );
    await store.commit([write([put("k", { dueAt: -1759218604441601 })])]);
    expect(await query(db, `select settings from ${s}.records`)).toEqual([
      { settings: "on, read committed" },
    ]);
    expect(await store.get([put("k")])).toMatchObject([{ dueAt: -1759218604441601 }]);
  });

  test("a batch is one statement, and only a change is announced", async () => {
    const proxy = await proxyTo(await postgres.newDb());
    const store = await open(proxy.url);
    const [statements, hints] = [proxy.count(SYNC), proxy.count("notify")];
    await store.take({ spaces: ["s"], now: 1, leaseMs: 1, limit: 1 });
    await store.commit([write([put("k", { expect: "other" })]), write([], { runId: "r", seq: 0 })]);
    await store.commit([write([put("a", { expect: null })]), write([put("b")])]);
    await store.close();
    expect([statements(), hints()]).toEqual([3, 1]);
  });

  test("tries again after a deadlock with another session", async () => {
    const db = await postgres.newDb();
    const [store, other] = [await open(db), await session(db)];
    await store.commit([write([put("a"), put("b")])]);
    const lock = (key) => other.query(`select from ${schemaOf(db)}.records where key = $1 for update`, [key]);
    await other.query("begin; set local deadlock_timeout = '1min'");
    await lock("b");
    const committed = store.commit([write([put("a", { value: "new" }), put("b")])]);
    await until(
      async () =>
        (
          await query(db, "select from pg_stat_activity where $1 = any(pg_blocking_pids(pid))", [
            other.processID,
          ])
        ).length,
    );
    await lock("a");
    await other.query("rollback");
    expect(await committed).toEqual([true]);
  });

  test("gives up a connection that has gone silent, and goes on with another", async () => {
    const proxy = await proxyTo(await postgres.newDb());
    const connections = new Connections(targetOf(proxy.url), { silenceMs: 500 });
    onTestFinished(() => connections.close());
    const answer = () => until(() => connections.query("select 1").catch(() => {}));
    await answer();
    proxy.silence();
    await expect(connections.query("select 1")).rejects.toMatchObject({
      code: "store_unavailable",
      message: expect.stringContaining("no answer"),
    });
    expect(await answer()).toEqual([["1"]]);
  });

  test("hears hints again after its connection is cut", async () => {
    const db = await postgres.newDb();
    const proxy = await proxyTo(db);
    const [writer, listener] = [await open(db), await open(proxy.url)];
    let hints = 0;
    listener.onChange(() => hints++);
    // One for each time that it begins to listen.
    await until(() => hints === 1);
    proxy.cut();
    await until(() => hints === 2);
    await writer.commit([write([put("k")])]);
    await until(() => hints === 3);
    expect(await listener.get([put("k")])).toMatchObject([put("k")]);
  });

  test("knows how far this machine's clock is from the database's", async () => {
    const db = await postgres.newDb();
    const trueNow = Date.now;
    const skewed = vi.spyOn(Date, "now").mockImplementation(() => trueNow() + 3_600_000);
    onTestFinished(() => skewed.mockRestore());
    expect((await open(db)).clockOffsetMs / 3_600_000).toBeCloseTo(-1, 1);
  });

  test("names a session that holds an old snapshot, until it ends", async () => {
    const db = await postgres.newDb();
    const [store, holder] = [await open(db), await session(db)];
    const named = async (ageMs) =>
      (await store.warnings(ageMs)).filter((text) =>
        text.includes(`session ${holder.processID} of "report"`),
      );
    await holder.query("begin isolation level repeatable read; select 1");
    expect([await named(0), await named(undefined)]).toEqual([
      [expect.stringContaining("pg_terminate_backend")],
      [],
    ]);
    await holder.query("commit");
    expect(await named(0)).toEqual([]);
  });
});
