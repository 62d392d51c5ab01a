import { existsSync } from "node:fs";
import { moveFolder, mustMove } from "../apps/copy.ts";
import { appsFolder, Folder } from "../apps/folder.ts";
import { copyToPostgres } from "../store/copy.ts";
import { noDatabase } from "../store/errors.ts";
import { isPostgresUrl } from "../store/open.ts";
import { invalid } from "../values/check.ts";
import { dbOf } from "./open.ts";
import type { SharedOptions } from "./options.ts";
import { note, print, printResult } from "./output.ts";
import { plural } from "./text.ts";

const PROGRESS_MS = 2000;

export async function copy(options: SharedOptions & { to: string }): Promise<void> {
  const path = dbOf(options);
  if (isPostgresUrl(path))
    throw invalid("The store is already on Postgres. Name the SQLite file to copy with --db.");
  if (!isPostgresUrl(options.to))
    throw invalid("--to is not a Postgres URL. Give postgres://user:password@host:5432/database.");
  if (!existsSync(path)) throw noDatabase(path);
  const [from, to] = [path, options.to].map((label) => new Folder(appsFolder({ label }))) as [Folder, Folder];
  const hasApps = from.nodeId !== undefined;
  const movesApps = hasApps && mustMove(from, to);
  let notedAt = Date.now();
  const copied = await copyToPostgres(path, options.to, (rows, totalRows) => {
    if (Date.now() - notedAt < PROGRESS_MS) return;
    notedAt = Date.now();
    note(`${rows} of ${totalRows} rows`);
  });
  // Only now is it sure that no server writes to them. A copy that is cut short here is mended by repeating it.
  if (movesApps) moveFolder(from, to);
  printResult(options, { ...copied, appsFolder: hasApps ? to.path : null }, () => {
    print(`Moved ${plural(copied.runs, "run")} to ${copied.to}. Set db or STEPWELL_DB to it.`);
    if (hasApps)
      print(
        `The apps' databases are in ${to.path}. Serve from this folder, or set STEPWELL_APPS_DIR to that one.`,
      );
  });
}
