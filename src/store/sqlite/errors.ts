import { messageOf, StepwellError } from "../../values/errors.ts";
import { full, unavailable } from "../errors.ts";
import { notOurs } from "./schema.ts";

/** Says what a SQLite or file error means for the caller. */
export function explain(error: unknown, path: string): StepwellError {
  if (error instanceof StepwellError) return error;
  if (messageOf(error).startsWith("Could not locate the bindings file")) {
    return new StepwellError(
      "store_failed",
      "better-sqlite3 was installed without its install script, so SQLite is missing. Run `npm install-scripts approve better-sqlite3` and `npm rebuild better-sqlite3`; with pnpm, `pnpm approve-builds`.",
    );
  }
  const code = String((error as { code?: unknown }).code);
  if (/^(SQLITE_FULL|SQLITE_IOERR_SHMSIZE|ENOSPC)$/.test(code)) return full(path);
  if (code === "SQLITE_NOTADB") return notOurs(path);
  // A failed write leaves no commit frame, whereas after a failed sync the outcome is unknown.
  if (/^SQLITE_(BUSY|LOCKED|PROTOCOL|IOERR(?!_WRITE))/.test(code)) return unavailable(path, error);
  const remedy = code.startsWith("SQLITE_CORRUPT")
    ? "Restore it from a backup."
    : "Check that the path is a file that this user may write, as well as its folder and any -wal and -shm beside it, and that its disk has room.";
  return new StepwellError(
    "store_failed",
    `The database ${path} cannot be used (${messageOf(error)}). ${remedy}`,
  );
}
