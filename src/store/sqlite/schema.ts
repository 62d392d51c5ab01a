// Opens a SQLite file and brings it to the current format.
import { closeSync, mkdirSync, openSync, statSync } from "node:fs";
import { dirname } from "node:path";
import type { Database } from "better-sqlite3";
import { StepwellError } from "../../values/errors.ts";
import { checkFormat } from "../errors.ts";
import { openDatabase } from "./database.ts";

export const IN_MEMORY = ":memory:";

/** "STPW" */
const APPLICATION_ID = 0x53545057;
/** "STPM": a store that `stepwell copy` has moved. */
const MOVED_ID = 0x5354504d;

/** Migration n takes format n to n + 1. Never edit one that has been released. */
const MIGRATIONS = [
  `create table journal (
     run_id text not null, seq integer not null, text text not null, primary key (run_id, seq)
   );
   create table snapshots (run_id text primary key, seq integer not null, text text not null);
   create table runs (
     run_id text primary key, project text not null, workflow text not null, standing text not null,
     updated_at integer not null, owner text
   ) without rowid;
   create index runs_by_standing on runs (project, standing, updated_at);
   create index runs_by_workflow on runs (project, workflow, standing, updated_at);
   create index runs_by_owner on runs (owner) where owner is not null;
   create table records (
     space text not null, key text not null, version text not null, due_at integer, value text not null,
     primary key (space, key)
   );
   create index records_by_due on records (space, due_at) where due_at is not null;`,
];

export function notOurs(path: string): StepwellError {
  return new StepwellError(
    "not_a_store",
    `${path} is not a Stepwell database, and was left as it is. Give Stepwell a file of its own, such as stepwell.db.`,
  );
}

export interface Move {
  target: string;
  id: string;
}

export function moved(path: string, target: string): StepwellError {
  return new StepwellError(
    "store_moved",
    `${path} was moved to ${target}, and its runs would run twice if it were used. Set db or STEPWELL_DB to that database. If the copy was cut short, repeat it.`,
  );
}

export function moveOf(db: Database): Move | undefined {
  if (db.pragma("application_id", { simple: true }) !== MOVED_ID) return undefined;
  return db.prepare<[], Move>("select target, id from moved").get();
}

export function markMoved(db: Database, move: Move): void {
  db.transaction(() => {
    db.prepare("create table moved as select @target as target, @id as id").run(move);
    db.pragma(`application_id = ${MOVED_ID}`);
  })();
}

export function formatOf(db: Database, path: string): number {
  const [id, format, tables] = db
    .prepare(
      "select application_id, user_version, (select count(*) from sqlite_schema) from pragma_application_id, pragma_user_version",
    )
    .raw()
    .get() as [number, number, number];
  if (id === MOVED_ID) throw moved(path, (moveOf(db) as Move).target);
  if (id !== APPLICATION_ID && (id !== 0 || tables > 0 || format > 0)) throw notOurs(path);
  checkFormat(path, format);
  return format;
}

export function openFile(path: string, busyMs: number): Database {
  if (path !== IN_MEMORY) {
    mkdirSync(dirname(path), { recursive: true });
    // SQLite gives the WAL and its index the mode of this file. Only a new file is opened here,
    // because closing any descriptor of a file drops the locks that this process holds on it.
    try {
      closeSync(openSync(path, "wx", 0o600));
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    }
    // SQLite takes a file of one byte for an empty database.
    if (statSync(path).size === 1) throw notOurs(path);
  }
  const db = openDatabase(path, { timeout: busyMs });
  try {
    const format = formatOf(db, path);
    db.pragma("journal_mode = WAL");
    db.pragma("synchronous = FULL");
    // macOS reaches the disk only with this; elsewhere it does nothing.
    db.pragma("fullfsync = ON");
    db.pragma("cache_size = -8192");
    db.pragma("journal_size_limit = 67108864");
    if (format < MIGRATIONS.length) {
      db.transaction(() => {
        for (const migration of MIGRATIONS.slice(formatOf(db, path))) db.exec(migration);
        db.pragma(`application_id = ${APPLICATION_ID}`);
        db.pragma(`user_version = ${MIGRATIONS.length}`);
      }).immediate();
    }
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}
