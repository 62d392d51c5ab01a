// An app's folder, as the files of a deploy.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkSize } from "../../apps/bundle.ts";
import { KEY_FILE, RETIRED_KEY_FILE } from "../../apps/folder.ts";
import { MANIFEST_FILE } from "../../apps/manifest.ts";
import type { AppFile } from "../../apps/records.ts";
import { invalid } from "../../values/check.ts";
import { StepwellError } from "../../values/errors.ts";
import { dbOf } from "../open.ts";
import { unreadable } from "../read.ts";

/** Secrets, dependencies and databases. */
const LEFT_OUT = /[/\\](\.[^/\\]*|node_modules)$|\.(db|sqlite3?)(-apps)?$/;
const SQLITE_SIDE_FILE = /-(wal|shm|journal)$/;

const isAppsFolder = (path: string) =>
  [KEY_FILE, RETIRED_KEY_FILE].some((key) => existsSync(join(path, key)));

/** `db` is --db. The store in use may be kept beside the code under any name. */
export function readApp(dir: string, db?: string): AppFile[] {
  if (!existsSync(join(dir, MANIFEST_FILE)))
    throw new StepwellError(
      "invalid_manifest",
      `There is no ${join(dir, MANIFEST_FILE)}. Name the app's folder.`,
    );
  const root = realpathSync(dir);
  const inUse = dbOf({ db });
  const store = existsSync(inUse) ? realpathSync(inUse) : undefined;
  const isLeftOut = (path: string) => {
    const main = path.replace(SQLITE_SIDE_FILE, "");
    return LEFT_OUT.test(main) || main === store || isAppsFolder(path);
  };
  const isTaken = (real: string): boolean =>
    real === root || (real !== dirname(real) && !isLeftOut(real) && isTaken(dirname(real)));
  const files: AppFile[] = [];
  let bytes = 0;
  /** `within` has the real paths of the folders that the walk is in, the innermost first. */
  const walk = (folder: string, within: [string, ...string[]]): void => {
    for (const name of readdirSync(within[0])) {
      const [path, entry] = [folder + name, join(within[0], name)];
      if (isLeftOut(entry)) continue;
      const real = realpathSync(entry);
      // A folder that was cloned or unpacked must not be able to send any file of this machine to a server.
      if (real !== entry && (!isTaken(real) || within.includes(real)))
        throw invalid(
          `${join(dir, path)} is a link to ${real}, which a deploy does not follow. Remove it, or put a copy in its place.`,
        );
      const found = statSync(real);
      if (found.isDirectory()) walk(`${path}/`, [real, ...within]);
      if (!found.isFile()) continue;
      bytes += found.size;
      checkSize(files.length + 1, bytes);
      files.push({ path, content: readFileSync(real, "base64") });
    }
  };
  try {
    walk("", [root]);
  } catch (error) {
    throw error instanceof StepwellError
      ? error
      : unreadable((error as { path?: string }).path ?? dir, error);
  }
  return files;
}
