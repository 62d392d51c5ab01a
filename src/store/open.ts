import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import { SqliteStore } from "./sqlite/sqlite-store.ts";
import type { Store } from "./store.ts";

export const DEFAULT_DB = ".stepwell/stepwell.db";

export interface StoreOptions {
  /** A SQLite file. Default: `STEPWELL_DB`, then `.stepwell/stepwell.db`. */
  db?: string | Store;
}

export const STORE_OPTIONS = ["db"];

export async function openStore({
  db = process.env.STEPWELL_DB || DEFAULT_DB,
}: StoreOptions): Promise<Store> {
  if (typeof db === "object" && db !== null && "commit" in db) return db;
  if (typeof db !== "string" || db === "")
    throw invalid(`db is ${quote(db)}. Give the path of a SQLite file.`);
  return SqliteStore.open(db);
}
