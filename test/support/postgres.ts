// What tests of Postgres itself need. Each thing ends with the test that asked for it.
import { spawnSync } from "node:child_process";
import { chmodSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import pg from "pg";
import { onTestFinished } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { findPostgres, query, startPostgres } from "../../scripts/postgres.js";
import { startProcess } from "./cli.ts";
import { startProxy } from "./postgres-proxy.js";
import { hasPostgres, postgres, tempDir } from "./stores.ts";

const env = { PATH: `${process.env.PATH}${delimiter}/usr/sbin` };
/** Under CI nothing is skipped, so a missing program fails its tests. */
const mustRun = process.env.CI === "true";

export const canCrash = mustRun || findPostgres() !== undefined;
export const hasPgBouncer =
  mustRun || (hasPostgres && spawnSync("pgbouncer", ["--version"], { env }).status === 0);

export const schemaOf = (url) => new URL(url).searchParams.get("schema");

/** A cluster that the test may crash. */
export async function ownCluster(settings = {}) {
  const cluster = await startPostgres(settings);
  onTestFinished(cluster.stop);
  return cluster;
}

export async function proxyTo(url) {
  const proxy = await startProxy(url);
  onTestFinished(proxy.close);
  return proxy;
}

export function poolOn(url, options = {}) {
  const pool = new pg.Pool({ connectionString: url, ...options }).on("error", () => {});
  onTestFinished(() => pool.end());
  return pool;
}

/** The URL of an application's database: an empty schema that is first on the search path. */
export async function appDb() {
  const url = new URL(await postgres.newDb());
  await query(url.href, `create schema ${schemaOf(url)}`);
  url.search = `options=-csearch_path%3D${schemaOf(url)}`;
  return url.href;
}

/** Gives `url` by way of a PgBouncer in transaction mode. */
export async function pgBouncer(url) {
  const { hostname, port, username, password } = new URL(url);
  const [dir, listenPort] = [tempDir(), await freePort()];
  const [settings, users] = [join(dir, "pgbouncer.ini"), join(dir, "users")];
  // It refuses to run as root, and reads its files as the user that it becomes.
  chmodSync(dir, 0o755);
  writeFileSync(users, `"${decodeURIComponent(username)}" "${decodeURIComponent(password)}"\n`);
  writeFileSync(
    settings,
    `[databases]\n* = host=${hostname} port=${port || 5432}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${listenPort}
unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = ${users}\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n`,
  );
  const asUser = process.getuid() === 0 ? ["--user", "postgres"] : [];
  await startProcess("pgbouncer", [...asUser, settings], { env }).printed(/process up/);
  return Object.assign(new URL(url), { host: `127.0.0.1:${listenPort}` }).href;
}
