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
import { type Folder, KEY_FILE } from "./folder.ts";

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

/** Whether `to` is the folder `from` or a copy of it already. One that holds anything else is refused. */
export function isCopied(from: Folder, to: Folder): boolean {
  if (from.nodeId === to.nodeId) return true;
  if (!existsSync(to.path) || readdirSync(to.path).length === 0) return false;
  throw new StepwellError(
    "target_not_empty",
    `The apps' databases would go to ${to.path}, which holds other files, so nothing was copied. Run this in the folder that the server will run in, or move those files away.`,
  );
}

/** Whoever has the key is the apps' node, so the folder that is left behind gives it up. Its databases stay. */
export function retire(from: Folder, to: Folder): void {
  if (realpathSync(from.path) !== realpathSync(to.path))
    renameSync(join(from.path, KEY_FILE), join(from.path, `${KEY_FILE}.moved`));
}
