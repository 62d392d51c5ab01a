// Copying the apps' folder, for a backup or with a store that moves.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { copyFile } from "../store/sqlite/upkeep.ts";
import { StepwellError } from "../values/errors.ts";
import { type Folder, KEY_FILE, RETIRED_KEY_FILE } from "./folder.ts";

/** `to` appears only once it is whole. Gives the files' names. */
export function copyFolder(from: string, to: string): string[] {
  const files = readdirSync(from).filter((file) => file.endsWith(".sqlite") || file === KEY_FILE);
  mkdirSync(dirname(to), { recursive: true });
  // Only its owner can enter it.
  const partial = mkdtempSync(`${to}.partial-`);
  try {
    for (const file of files) {
      const [source, target] = [join(from, file), join(partial, file)];
      if (file === KEY_FILE) writeFileSync(target, readFileSync(source), { mode: 0o600, flush: true });
      else copyFile(source, target);
    }
    renameSync(partial, to);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return files;
}

/** Whether `to` is another folder than `from`. It must be empty: a copy that a rehearsal left has the same key, and old rows. */
export function mustMove(from: Folder, to: Folder): boolean {
  if (!existsSync(to.path)) return true;
  if (realpathSync(from.path) === realpathSync(to.path)) return false;
  if (readdirSync(to.path).length === 0) return true;
  throw new StepwellError(
    "target_not_empty",
    `The apps' databases would go to ${to.path}, which holds other files, so nothing was copied. Run this in the folder that the server will run in, or move those files away.`,
  );
}

/** Whoever has the key is the apps' node, so the folder that is left behind gives it up. Its databases stay. */
export function moveFolder(from: Folder, to: Folder): void {
  copyFolder(from.path, to.path);
  renameSync(join(from.path, KEY_FILE), join(from.path, RETIRED_KEY_FILE));
}
