import { createRequire } from "node:module";
import Sqlite, { type Database, type Options } from "better-sqlite3";
import { StepwellError } from "../../values/errors.ts";

const { version } = createRequire(import.meta.url)("better-sqlite3/package.json");

export function openDatabase(path: string, options: Options): Database {
  // npm picks the release that suits the Node in use. pnpm does not, and neither does a lock file made under another Node.
  if (Number.parseInt(version, 10) >= 13 && Number.parseInt(process.versions.node, 10) < 22) {
    throw new StepwellError(
      "store_failed",
      `better-sqlite3 ${version} would crash Node ${process.versions.node}. Use Node 22 or later, or override better-sqlite3 with version 12 in package.json.`,
    );
  }
  return new Sqlite(path, options);
}
