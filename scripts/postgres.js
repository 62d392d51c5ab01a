// A throwaway Postgres cluster on loopback, for tests, the soak and the benchmarks.
import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { freePort } from "./free-port.js";

const DEBIAN_ROOT = "/usr/lib/postgresql";
const START_TIMEOUT_MS = 120_000;
const POLL_MS = 25;

const exec = promisify(execFile);

/** The folder that holds `initdb` and `postgres`, or undefined when they are not installed. */
export function findPostgres() {
  const versions = fs.existsSync(DEBIAN_ROOT) ? fs.readdirSync(DEBIAN_ROOT).sort((a, b) => b - a) : [];
  const initdb = [
    ...(process.env.PATH ?? "").split(delimiter),
    ...versions.map((v) => join(DEBIAN_ROOT, v, "bin")),
  ]
    .map((folder) => join(folder, "initdb"))
    .find((file) => fs.existsSync(file));
  return initdb && dirname(fs.realpathSync(initdb));
}

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query(url, text, values) {
  const client = new pg.Client(url);
  // A broken connection also rejects the call in progress, which is where it is reported.
  client.on("error", () => {});
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/** Creates an empty database on the server at `url`, and returns its URL. */
export async function createDatabase(url) {
  const name = `stepwell_${randomBytes(6).toString("hex")}`;
  await query(url, `CREATE DATABASE ${name}`);
  return new URL(`/${name}${new URL(url).search}`, url).href;
}

/** Postgres refuses to run as root. */
function owner() {
  if (process.getuid() !== 0) return { uid: process.getuid(), gid: process.getgid() };
  const id = (flag) => Number(execFileSync("id", [flag, "postgres"], { encoding: "utf8" }));
  return { uid: id("-u"), gid: id("-g") };
}

async function liveChildrenOf(parentPid) {
  const { stdout } = await exec("ps", ["-A", "-o", "pid=,ppid=,stat="]);
  return stdout
    .split("\n")
    .map((line) => line.trim().split(/\s+/))
    .filter(([, ppid, state]) => Number(ppid) === parentPid && !state.startsWith("Z"))
    .map(([pid]) => Number(pid));
}

/**
 * Starts a new cluster with durability on, and resolves once it takes connections.
 * `settings` adds server parameters, such as `{ max_connections: 300 }`.
 *
 * - `url` is for the superuser, with a random password.
 * - `crash()` kills every process of the cluster with SIGKILL.
 * - `start()` brings it back on the same port, through crash recovery.
 * - `stop()` ends it and deletes its files, as the exit of this process does.
 */
export async function startPostgres(settings = {}) {
  const bin = findPostgres();
  if (!bin)
    throw new Error("Postgres is not installed: put initdb on PATH (Debian: apt install postgresql).");

  const folder = fs.mkdtempSync(join(tmpdir(), "stepwell-postgres-"));
  const user = { ...owner(), cwd: folder };
  const [data, log, passwordFile] = ["data", "log", "password"].map((name) => join(folder, name));
  const password = randomBytes(12).toString("hex");
  const port = await freePort();
  const url = `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
  const parameters = Object.entries({
    listen_addresses: "127.0.0.1",
    port,
    unix_socket_directories: "",
    fsync: "on",
    synchronous_commit: "on",
    // POSIX segments would outlive a killed cluster; these files go with its folder.
    dynamic_shared_memory_type: "mmap",
    ...settings,
  }).flatMap(([name, value]) => ["-c", `${name}=${value}`]);

  let server;
  const isRunning = () => server !== undefined && server.exitCode === null && server.signalCode === null;
  const remove = () => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
  const abandon = () => {
    server?.kill("SIGQUIT");
    remove();
  };

  async function end(signal) {
    if (!isRunning()) return;
    server.kill(signal);
    await once(server, "exit");
  }

  async function start() {
    if (isRunning()) return;
    const output = fs.openSync(log, "w");
    server = spawn(join(bin, "postgres"), ["-D", data, ...parameters], {
      ...user,
      stdio: ["ignore", output, output],
    });
    fs.closeSync(output);
    await once(server, "spawn");
    // The lock file says when it is ready, so no connection goes to a port that another program took first.
    const lock = join(data, "postmaster.pid");
    const ready = new RegExp(`^${server.pid}\\n.*\\nready`, "s");
    const deadline = Date.now() + START_TIMEOUT_MS;
    while (!ready.test(await fs.promises.readFile(lock, "utf8").catch(() => ""))) {
      if (!isRunning() || Date.now() > deadline) {
        throw new Error(`Postgres did not start:\n${fs.readFileSync(log, "utf8")}`);
      }
      await sleep(POLL_MS);
    }
  }

  async function crash() {
    if (!isRunning()) return;
    // Each backend leads its own process group. Frozen, their parent can neither reap nor replace them.
    server.kill("SIGSTOP");
    let pids;
    do {
      pids = await liveChildrenOf(server.pid);
      for (const pid of pids) process.kill(pid, "SIGKILL");
    } while (pids.length > 0);
    await end("SIGKILL");
  }

  async function stop() {
    await end("SIGQUIT");
    process.off("exit", abandon);
    remove();
  }

  process.on("exit", abandon);
  try {
    fs.writeFileSync(passwordFile, password);
    for (const path of [folder, passwordFile]) fs.chownSync(path, user.uid, user.gid);
    // --no-sync skips only initdb's own final flush, which no killed process can undo.
    const options = ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"];
    await exec(
      join(bin, "initdb"),
      ["-D", data, "-U", "postgres", `--pwfile=${passwordFile}`, ...options],
      user,
    );
    await start();
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, port, start, crash, stop };
}
