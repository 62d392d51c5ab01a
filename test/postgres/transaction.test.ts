import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { defineWorkflow } from "stepwell";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { query } from "../../scripts/postgres.js";
import { openEngine, runToEnd, until } from "../support/engine.ts";
import { appDb, poolOn, proxyTo } from "../support/postgres.ts";
import { hasPostgres, sqlite, tempDir } from "../support/stores.ts";

const ONCE = { retries: { limit: 0 } };
const QUICKLY = { retries: { limit: 2, delay: 1 } };

async function engineFor(run) {
  const workflow = defineWorkflow({ meta: { name: "pay" }, run });
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: [workflow] });
  return { engine, workflow, run: () => runToEnd(engine, workflow) };
}

// `exec` lets one body serve a synchronous database and an asynchronous one.
const onSqlite = {
  name: "sqlite",
  async open() {
    const db = new Sqlite(join(tempDir(), "app.db")).exec("create table paid (n int)");
    onTestFinished(() => void db.close());
    return { db, paid: async () => db.prepare("select n from paid order by n").pluck().all() };
  },
  exec: (tx, sql, next) => next(tx.exec(sql)),
};
const onPostgres = {
  name: "postgres",
  async open(through = async (url) => url) {
    const url = await appDb();
    await query(url, "create table paid (n int)");
    const paid = async () => (await query(url, "select n from paid order by n")).map(({ n }) => n);
    return { db: poolOn(await through(url)), paid };
  },
  exec: (tx, sql, next) => tx.query(sql).then(next),
};

describe.each(hasPostgres ? [onSqlite, onPostgres] : [onSqlite])("writing to $name", ({ open, exec }) => {
  const pay = (tx, n, next = () => n) => exec(tx, `insert into paid values (${n})`, next);

  test("a failed attempt's writes are undone, and the result keeps its types", async () => {
    const { db, paid } = await open();
    const result = { at: new Date(5), note: "a\0'b", cents: 7n };
    const { run } = await engineFor((wf) =>
      wf.transaction("pay", db, QUICKLY, (tx, { attempt }) =>
        pay(tx, attempt, () => {
          if (attempt === 1) throw new Error("declined");
          return result;
        }),
      ),
    );
    expect(await run()).toEqual(result);
    expect(await paid()).toEqual([2]);
  });

  test("the table holds no result in the clear, and a child that is started again still finds its own", async () => {
    const { db, paid } = await open();
    const child = defineWorkflow({
      meta: { name: "child" },
      run: (wf, last) =>
        last ? wf.transaction("pay", db, (tx) => pay(tx, 1, () => "Ann's card")) : wf.continueAsNew(true),
    });
    const { engine, workflow } = await engineFor((wf) => wf.child("child", child, false));
    const { runId } = await engine.runs.start({ workflow });
    await engine.runs.wait(runId);
    await engine.runs.retry(runId, { from: "child" });
    expect([await engine.runs.wait(runId), await paid()]).toEqual(["Ann's card", [1]]);
    expect((await engine.runs.list({ workflow: "child" })).runs).toHaveLength(2);
    const sql = "select result from stepwell_transactions";
    const rows = db.pragma ? db.prepare(sql).all() : (await db.query(sql)).rows;
    expect(rows).toEqual([{ result: expect.not.stringContaining("Ann's") }]);
  });

  test("a child whose seed was drawn at random, as older releases did, leaves a result that its successor finds", async () => {
    const { db, paid } = await open();
    const child = defineWorkflow({
      meta: { name: "child" },
      run: (wf) => wf.transaction("pay", db, ONCE, (tx) => pay(tx, 1)),
    });
    const { engine, workflow } = await engineFor((wf) => wf.child("child", child));
    const { followUps } = engine.core.chores;
    const handle = followUps.handle.bind(followUps);
    const older = vi
      .spyOn(followUps, "handle")
      .mockImplementation((record) =>
        handle({ ...record, value: record.value.replace('"seed"', '"unused"') }),
      );
    const { runId } = await engine.runs.start({ workflow });
    await engine.runs.wait(runId);
    older.mockRestore();
    await engine.runs.retry(runId, { from: "child" });
    expect([await engine.runs.wait(runId), await paid()]).toEqual([1, [1]]);
  });

  test("a step that is made again finds its result, and writes nothing", async () => {
    const { db, paid } = await open();
    let bodies = 0;
    let broken = true;
    const { engine, workflow } = await engineFor(async (wf) => {
      const n = await wf.transaction("pay", db, (tx) => pay(tx, ++bodies));
      const nothing = await wf.transaction("tip", db, (tx) => pay(tx, ++bodies, () => undefined));
      await wf.do("ship", ONCE, () => broken && Promise.reject(new Error("no van")));
      return [n, nothing];
    });
    const { runId } = await engine.runs.start({ workflow });
    await expect(engine.runs.wait(runId)).rejects.toThrow("no van");
    broken = false;
    await engine.runs.retry(runId, { from: "pay" });
    expect(await engine.runs.wait(runId)).toEqual([1, undefined]);
    expect(await paid()).toEqual([1, 2]);
  });

  test("a result that cannot be stored undoes the writes", async () => {
    const { db, paid } = await open();
    const { run } = await engineFor((wf) =>
      wf.transaction("pay", db, (tx) => pay(tx, 1, () => ({ f() {} }))),
    );
    await expect(run()).rejects.toThrow(/result of step "pay"/);
    expect(await paid()).toEqual([]);
  });

  test("a body that rolls back by itself fails at once", async () => {
    const { db } = await open();
    const { run } = await engineFor((wf) => wf.transaction("pay", db, (tx) => exec(tx, "rollback", () => 1)));
    await expect(run()).rejects.toThrow(/ended the transaction itself/);
  });

  test("many first steps at once each write once", async () => {
    const { db, paid } = await open();
    const all = Array.from({ length: 30 }, (_, n) => n);
    const { run } = await engineFor((wf) =>
      wf.parallel(all, (n) => wf.transaction("pay", db, ONCE, (tx) => pay(tx, n))),
    );
    expect(await run()).toEqual(all);
    expect(await paid()).toEqual(all);
  });
});

test.each([
  [
    "an async body on SQLite",
    (db) => [db, async () => db.exec("insert into paid values (1)")],
    /is asynchronous/,
  ],
  [
    "a body that gives a promise on SQLite",
    (db) => [db, () => Promise.resolve(db.exec("insert into paid values (1)"))],
    /is asynchronous/,
  ],
  [
    "a URL as the database",
    () => ["postgres://u:secret@db/app", () => 1],
    /is text\. Give a pg.Pool or a better-sqlite3/,
  ],
  ["an effect", (db) => [db, { effect: "at-most-once" }, () => 1], /exactly once/],
  ["an unknown isolation", (db) => [db, { isolation: "strict" }, () => 1], /isolation of step "pay"/],
])("refuses %s", async (_, argumentsFor, message) => {
  const { db, paid } = await onSqlite.open();
  const { run } = await engineFor((wf) => wf.transaction("pay", ...argumentsFor(db)));
  await expect(run()).rejects.toThrow(message);
  expect(await paid()).toEqual([]);
});

describe.runIf(hasPostgres)("on Postgres", () => {
  test("a commit whose answer is lost counts, with no retry to spend", async () => {
    let proxy: Awaited<ReturnType<typeof proxyTo>>;
    const { db, paid } = await onPostgres.open(async (url) => {
      proxy = await proxyTo(url);
      return proxy.url;
    });
    const dropped = proxy.dropReply("commit\0");
    const { run } = await engineFor((wf) =>
      wf.transaction("pay", db, ONCE, async (tx) => (await tx.query("insert into paid values (1)")).rowCount),
    );
    expect(await run()).toBe(1);
    await dropped;
    expect(await paid()).toEqual([1]);
  });

  test("a cancel rolls back and frees the connection, and the body can write no more", async () => {
    const { db, paid } = await onPostgres.open();
    const clients = [];
    const { engine, workflow } = await engineFor((wf) =>
      wf.transaction("pay", db, async (tx) => {
        await tx.query("insert into paid values (1)");
        clients.push(tx);
        await new Promise(() => {});
      }),
    );
    const { runId } = await engine.runs.start({ workflow });
    const held = await until(() => clients[0]);
    await engine.runs.cancel(runId);
    await until(() => db.totalCount === 0);
    await expect(held.query("insert into paid values (2)")).rejects.toThrow();
    expect(await paid()).toEqual([]);
  });

  test("runs at the isolation level asked for", async () => {
    const { db } = await onPostgres.open();
    const { run } = await engineFor((wf) =>
      wf.transaction(
        "pay",
        db,
        { isolation: "serializable" },
        async (tx) => (await tx.query("show transaction_isolation")).rows,
      ),
    );
    expect(await run()).toEqual([{ transaction_isolation: "serializable" }]);
  });
});
