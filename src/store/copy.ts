// Moves a SQLite store into Postgres, whole or not at all. The file is marked as moved before Postgres commits,
// so no crash leaves both able to run the same work. One between the two is mended by copying again.
import { randomUUID } from "node:crypto";
import Sqlite, { type Database } from "better-sqlite3";
import pg from "pg";
import { StepwellError } from "../values/errors.ts";
import { floats, ints, texts } from "./postgres/arrays.ts";
import { explain } from "./postgres/errors.ts";
import { PostgresStore } from "./postgres/postgres-store.ts";
import { type Target, targetOf } from "./postgres/target.ts";
import { openDatabase } from "./sqlite/database.ts";
import { explain as explainSqlite } from "./sqlite/errors.ts";
import { formatOf, markMoved, moved, moveOf } from "./sqlite/schema.ts";

const BATCH_ROWS = 5000;
const BATCH_LENGTH = 8 << 20;
/** A process that is closing has this long to let go of the file. */
const BUSY_MS = 1000;
/** Holds a record under the id of the move that filled this store. */
const MOVE_SPACE = "move";

const ENCODERS = { text: texts, int: ints, float8: floats };

const TABLES: Record<string, Record<string, keyof typeof ENCODERS>> = {
  runs: {
    run_id: "text",
    project: "text",
    workflow: "text",
    standing: "text",
    updated_at: "float8",
    owner: "text",
  },
  journal: { run_id: "text", seq: "int", text: "text" },
  snapshots: { run_id: "text", seq: "int", text: "text" },
  records: { space: "text", key: "text", version: "text", due_at: "float8", value: "text" },
};

/** A node that has been started on the target has already declared its workflows and schedules. */
const REPLACE_RECORDS =
  "on conflict (space, key) do update set version = excluded.version, due_at = excluded.due_at, value = excluded.value";

export interface Copied {
  /** The target, without its password. */
  to: string;
  runs: number;
}

export type Progress = (rows: number, totalRows: number) => void;

/** The lock is kept until the file is closed. It is refused while any other connection has the file open. */
function openAlone(path: string): Database {
  const db = openDatabase(path, { fileMustExist: true, timeout: BUSY_MS });
  try {
    db.exec(
      "pragma locking_mode = exclusive; pragma synchronous = full; pragma fullfsync = on; begin exclusive; rollback",
    );
    if (!moveOf(db) && formatOf(db, path) === 0)
      throw new StepwellError("no_database", `${path} is empty, so there is nothing to copy.`);
    return db;
  } catch (error) {
    db.close();
    if ((error as { code?: string }).code !== "SQLITE_BUSY") throw error;
    throw new StepwellError(
      "store_in_use",
      `${path} is in use. Stop every process that has it open, then copy again.`,
    );
  }
}

function* batchesOf(db: Database, table: string, columns: string[]): Generator<unknown[][]> {
  let batch: unknown[][] = [];
  let length = 0;
  for (const row of db.prepare<[], unknown[]>(`select ${columns} from ${table}`).raw().iterate()) {
    for (const value of row) length += typeof value === "string" ? value.length : 0;
    if (batch.push(row) < BATCH_ROWS && length < BATCH_LENGTH) continue;
    yield batch;
    [batch, length] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

const countOf = (db: Database, table: string) =>
  db.prepare(`select count(*) from ${table}`).pluck().get() as number;

async function copyRows(db: Database, client: pg.Client, schema: string, progress?: Progress): Promise<void> {
  const totalRows = Object.keys(TABLES).reduce((sum, table) => sum + countOf(db, table), 0);
  let rows = 0;
  for (const [table, columns] of Object.entries(TABLES)) {
    const [names, types] = [Object.keys(columns), Object.values(columns)];
    const insert = `insert into ${schema}.${table} (${names})
      select * from unnest(${types.map((type, index) => `$${index + 1}::${type}[]`)}) ${table === "records" ? REPLACE_RECORDS : ""}`;
    for (const batch of batchesOf(db, table, names)) {
      await client.query(
        insert,
        types.map((type, index) => ENCODERS[type](batch.map((row) => row[index] as never))),
      );
      rows += batch.length;
      progress?.(rows, totalRows);
    }
  }
}

async function move(
  db: Database,
  client: pg.Client,
  { label, schema }: Target,
  progress?: Progress,
): Promise<void> {
  const earlier = moveOf(db);
  if (earlier && earlier.target !== label) throw moved(db.name, earlier.target);
  const id = earlier?.id ?? randomUUID();
  // The lock keeps a node on the target from starting a run meanwhile.
  await client.query(`begin isolation level read committed; set local synchronous_commit = on;
    set local statement_timeout = 0; set local idle_in_transaction_session_timeout = '60s';
    lock table ${schema}.journal in exclusive mode`);
  const isThere = async (query: string, values?: string[]) =>
    (await client.query(`${query} limit 1`, values)).rowCount === 1;
  if (await isThere(`select from ${schema}.records where space = $1 and key = $2`, [MOVE_SPACE, id])) return;
  if (await isThere(`select from ${schema}.runs`)) {
    throw new StepwellError(
      "target_not_empty",
      `${label} already has runs, and nothing was copied. Copy into another database or ?schema=.`,
    );
  }
  await copyRows(db, client, schema, progress);
  await client.query(`insert into ${schema}.records values ($1, $2, $2, null, '')`, [MOVE_SPACE, id]);
  if (!earlier) markMoved(db, { target: label, id });
  await client.query("commit");
}

export async function copyToPostgres(path: string, url: string, progress?: Progress): Promise<Copied> {
  const target = targetOf(url);
  const client = new pg.Client({ ...target.config, keepAlive: true }).on("error", () => {});
  let db: Database | undefined;
  try {
    db = openAlone(path);
    await (await PostgresStore.open(url)).close();
    await client.connect();
    await move(db, client, target, progress);
    return { to: target.label, runs: countOf(db, "runs") };
  } catch (error) {
    throw !db || error instanceof Sqlite.SqliteError
      ? explainSqlite(error, path)
      : explain(error, target.label);
  } finally {
    db?.close();
    await client.end();
  }
}
