import type { Payload } from "../values/codec.ts";
import { endedByBody } from "./transaction-errors.ts";

/** A `better-sqlite3` Database, by shape. */
export interface SqliteDatabase {
  readonly inTransaction: boolean;
  exec(sql: string): unknown;
  prepare(sql: string): { get(...values: unknown[]): unknown; run(...values: unknown[]): unknown };
  pragma(sql: string, options?: { simple?: boolean }): unknown;
}

const SYNCHRONOUS_FULL = 2;

export function isSqlite(db: unknown): db is SqliteDatabase {
  return typeof db === "object" && db !== null && "inTransaction" in db && "pragma" in db;
}

/** Gives the result on record for `key`, after running `work` if there is none. */
export function onceSqlite(db: SqliteDatabase, key: string, runId: string, work: () => Payload): Payload {
  if (db.inTransaction)
    throw new Error(
      "The SQLite connection is in another transaction, so this step could not commit its own.",
    );
  // The journal is about to say that this is done, so it must outlast a power cut too.
  const synchronous = Number(db.pragma("synchronous", { simple: true }));
  db.pragma(`synchronous = ${Math.max(synchronous, SYNCHRONOUS_FULL)}`);
  try {
    db.exec(`begin immediate;
      create table if not exists stepwell_transactions (
        key text primary key, run_id text not null, result text, created_at text not null default current_timestamp
      )`);
    const kept = db.prepare("select result from stepwell_transactions where key = ?").get(key) as
      | { result: Payload }
      | undefined;
    if (kept) return kept.result;
    const result = work();
    // Some errors roll the whole transaction back, and the body may have caught one.
    if (!db.inTransaction) throw endedByBody();
    db.prepare("insert into stepwell_transactions (key, run_id, result) values (?, ?, ?)").run(
      key,
      runId,
      result,
    );
    db.exec("commit");
    return result;
  } finally {
    if (db.inTransaction) db.exec("rollback");
    db.pragma(`synchronous = ${synchronous}`);
  }
}
