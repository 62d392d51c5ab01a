import { existsSync } from "node:fs";
import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import { noDatabase } from "./errors.ts";
import { isPool, type PgPool } from "./postgres/types.ts";
import { SqliteStore } from "./sqlite/sqlite-store.ts";
import type { Store } from "./store.ts";

export const DEFAULT_DB = ".stepwell/stepwell.db";

export interface StoreOptions {
  /** A SQLite file, a `postgres://` URL or a `pg.Pool`. Default: `STEPWELL_DB`, then `.stepwell/stepwell.db`. */
  db?: string | PgPool | Store;
  /** On Postgres, the schema that holds the tables. Default: `?schema=` in the URL, then `stepwell`. */
  schema?: string;
  /** False: refuse a database that is not there, instead of making it. */
  create?: boolean;
}

export const STORE_OPTIONS = ["db", "schema", "create"];

/** Refuses an address of any other kind, which as a path would put its password in the name of a folder. */
export function isPostgresUrl(db: string): boolean {
  if (/^\s*postgres(ql)?:\/\//i.test(db)) return true;
  if (!/:\/\/|^postgres(ql)?:|\bpassword=|:[^\\/]*@/i.test(db)) return false;
  throw invalid(
    "db looks like the address of a server, and does not begin with postgres://. Give postgres://user:password@host:5432/database, or the path of a SQLite file.",
  );
}

export async function openStore({
  db = process.env.STEPWELL_DB || DEFAULT_DB,
  schema,
  create = true,
}: StoreOptions): Promise<Store> {
  if (typeof db === "object" && db !== null && "commit" in db) return db;
  if (!isPool(db) && (typeof db !== "string" || db.trim() === ""))
    throw invalid(`db is ${quote(db)}. Give the path of a SQLite file, a postgres:// URL or a pg.Pool.`);
  if (isPool(db) || isPostgresUrl(db))
    return (await import("./postgres/postgres-store.ts")).PostgresStore.open(db, schema, create);
  // better-sqlite3 trims a path, and would open another file than the private one that is made for it.
  const path = db.trim();
  if (existsSync(path)) return SqliteStore.open(path);
  if (/^(~[\\/]|file:|sqlite3?:)/i.test(path))
    throw invalid(
      `db is ${quote(path)}. Give the path of a SQLite file as it is, with no ~ or scheme before it.`,
    );
  if (!create) throw noDatabase(path);
  return SqliteStore.open(path);
}
