// Behaviour tests run once for each entry of `stores`.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that is removed when the test ends. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), "stepwell-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** `newDb` gives an empty database, as a string that `createEngine` and `--db` take. */
export const sqlite = { name: "sqlite", newDb: async () => join(tempDir(), "test.db") };

export const stores = [sqlite];
