// Backing up and examining a SQLite file, on a connection apart from any engine's.
import { chmodSync, existsSync, statfsSync, statSync } from "node:fs";
import type { Database } from "better-sqlite3";
import { type Finding, finding, formatFinding, growthFinding } from "../upkeep.ts";
import { openDatabase } from "./database.ts";
import { explain } from "./errors.ts";

/** `statfs` types: locks are unsafe on the first kind, and the second forgets everything at a restart. */
const UNFIT_FILE_SYSTEMS = new Map([
  [0x6969, "NFS"],
  [0xff534d42, "SMB"],
  [0xfe534d42, "SMB"],
  [0x01021994, "tmpfs"],
]);

function reading<T>(path: string, read: (db: Database) => T): T {
  let db: Database | undefined;
  try {
    db = openDatabase(path, { readonly: true, timeout: 30_000 });
    return read(db);
  } catch (error) {
    throw explain(error, path);
  } finally {
    db?.close();
  }
}

/** One read transaction, so the copy is of one moment and holds up no writer. */
export function copyFile(path: string, to: string): void {
  reading(path, (db) => {
    db.pragma("synchronous = FULL");
    db.prepare("vacuum into ?").run(to);
  });
  chmodSync(to, 0o600);
}

export function examineFile(path: string, freeBytes?: number): Finding[] {
  const { damage, mode, since } = reading(path, (db) => ({
    damage: db.pragma("integrity_check(1)", { simple: true }),
    mode: db.pragma("journal_mode", { simple: true }),
    since: db.prepare("select updated_at from runs order by run_id limit 1").pluck().get() as
      | number
      | undefined,
  }));
  const files = [path, `${path}-wal`, `${path}-shm`].filter(existsSync);
  const exposed = process.platform === "win32" ? [] : files.filter((file) => statSync(file).mode & 0o077);
  const { type, bavail, bsize } = statfsSync(path);
  const unfit = UNFIT_FILE_SYSTEMS.get(type);
  return [
    damage === "ok"
      ? finding("integrity", "SQLite finds no damage.")
      : finding("integrity", String(damage), "Restore the store from a backup."),
    formatFinding(),
    unfit
      ? finding("durability", `The file is on ${unfit}.`, "Move it to a local disk, or use Postgres.")
      : finding("durability", `Journal mode ${mode}, and every commit is synced.`),
    exposed.length > 0
      ? finding(
          "permissions",
          `Other users may read ${exposed.join(", ")}.`,
          "The store holds all that runs were given. Run chmod 600 on each.",
        )
      : finding("permissions", "Only the owner may read the file."),
    growthFinding(
      files.reduce((sum, file) => sum + statSync(file).size, 0),
      since ?? null,
      freeBytes ?? bavail * bsize,
    ),
  ];
}
