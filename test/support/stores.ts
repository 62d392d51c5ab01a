// Behaviour tests run once for each entry of `stores`.
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/** A folder that is removed when the test ends. */
export function tempDir() {
  const dir = mkdtempSync(join(tmpdir(), "stepwell-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** `newDb` gives an empty database, as a string that `createEngine` and `--db` take. */
export const sqlite = { name: "sqlite", newDb: async () => join(tempDir(), "test.db") };

const socket = process.env.STEPWELL_TEST_POSTGRES_SOCKET;
let shared: Promise<{ url?: string; message?: string }>;

export const hasPostgres = socket !== undefined;

/** The superuser's URL of the database that this run's tests share. */
export async function postgresUrl() {
  shared ??= json(connect(socket));
  const { url, message } = await shared;
  if (!url) throw new Error(message);
  return url;
}

/** Each `newDb` is a schema of its own in the shared database. */
export const postgres = {
  name: "postgres",
  async newDb() {
    const url = new URL(await postgresUrl());
    url.searchParams.set("schema", `test_${randomBytes(6).toString("hex")}`);
    return url.href;
  },
};

export const stores = hasPostgres ? [sqlite, postgres] : [sqlite];
