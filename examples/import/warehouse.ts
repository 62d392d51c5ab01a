// Where the import goes: a SQLite file, slowed to the pace of a remote service so that there is time to interrupt.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite, { type Database } from "better-sqlite3";

export interface Package {
  path: string;
  version: string | null;
  licence: string;
}

const LATENCY_MS = 900;

function using<Result>(file: string, use: (db: Database) => Result): Result {
  mkdirSync(dirname(file), { recursive: true });
  const db = new Sqlite(file);
  try {
    db.exec(
      "create table if not exists packages (run_id, path, version, licence, primary key (run_id, path))",
    );
    return db.transaction(use)(db);
  } finally {
    db.close();
  }
}

/** A step that a crash cuts off runs again, so inserting a batch twice must do no harm. */
export async function insert(
  file: string,
  runId: string,
  batch: Package[],
  signal: AbortSignal,
): Promise<number> {
  await sleep(LATENCY_MS, undefined, { signal });
  return using(file, (db) => {
    const statement = db.prepare("replace into packages values (@runId, @path, @version, @licence)");
    for (const row of batch) statement.run({ runId, ...row });
    return batch.length;
  });
}

export function countLicences(file: string, runId: string): Record<string, number> {
  const sql = "select licence, count(*) from packages where run_id = ? group by 1 order by 2 desc, 1";
  return using(file, (db) => Object.fromEntries(db.prepare(sql).raw().all(runId) as [string, number][]));
}
