// An app's folder, as the files of a deploy.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { checkSize } from "../../apps/bundle.ts";
import { MANIFEST_FILE } from "../../apps/manifest.ts";
import type { AppFile } from "../../apps/records.ts";
import { StepwellError } from "../../values/errors.ts";
import { unreadable } from "../read.ts";

/** Secrets, dependencies, and any store or apps' folder that is kept beside the code. */
const LEFT_OUT = /^\.|^node_modules$|\.(db|sqlite)(-(wal|shm|journal|apps))?$/;

export function readApp(dir: string): AppFile[] {
  if (!existsSync(join(dir, MANIFEST_FILE)))
    throw new StepwellError(
      "invalid_manifest",
      `There is no ${join(dir, MANIFEST_FILE)}. Name the app's folder.`,
    );
  const files: AppFile[] = [];
  let bytes = 0;
  const walk = (folder: string): void => {
    for (const name of readdirSync(join(dir, folder)).filter((name) => !LEFT_OUT.test(name))) {
      const path = folder + name;
      const found = statSync(join(dir, path));
      if (found.isDirectory()) walk(`${path}/`);
      if (!found.isFile()) continue;
      bytes += found.size;
      checkSize(files.length + 1, bytes);
      files.push({ path, content: readFileSync(join(dir, path), "base64") });
    }
  };
  try {
    walk("");
  } catch (error) {
    throw error instanceof StepwellError
      ? error
      : unreadable((error as { path?: string }).path ?? dir, error);
  }
  return files;
}
