// `stepwell backup`
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { copyFolder } from "../../apps/copy.ts";
import { appsFolder } from "../../apps/folder.ts";
import { isPostgresUrl, openStore } from "../../store/open.ts";
import { copyFile } from "../../store/sqlite/upkeep.ts";
import { invalid } from "../../values/check.ts";
import { dbOf } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { print, printResult } from "../output.ts";

async function copyInto(folder: string, db: string): Promise<string[]> {
  if (!isPostgresUrl(db)) {
    copyFile(db, join(folder, basename(db)));
    return [basename(db)];
  }
  await (await import("../../store/postgres/upkeep.ts")).dump(db, join(folder, "stepwell.dump"));
  return ["stepwell.dump"];
}

/** After the store, so that an app's rows are never behind the runs that wrote them. */
function copyApps(folder: string, apps: string, name: string): string[] {
  if (!existsSync(apps)) return [];
  return copyFolder(apps, join(folder, name)).map((file) => join(name, file));
}

export async function backup(given: string, options: SharedOptions): Promise<void> {
  const [db, folder] = [dbOf(options), resolve(given)];
  if (existsSync(folder))
    throw invalid(`${folder} exists. Name a new folder, so that no earlier backup is overwritten.`);
  // Refuses what is missing or is not ours.
  const store = await openStore({ db, create: false });
  await store.close();
  mkdirSync(dirname(folder), { recursive: true });
  // Only its owner can enter it, and it gets its name only once it is whole.
  const partial = mkdtempSync(`${folder}.partial-`);
  try {
    const files = await copyInto(partial, db);
    files.push(...copyApps(partial, appsFolder(store), isPostgresUrl(db) ? "apps" : `${basename(db)}-apps`));
    renameSync(partial, folder);
    printResult(options, { folder, files }, () => print(`Copied ${files.join(", ")} to ${folder}.`));
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}
