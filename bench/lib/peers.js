// Installs the peers and the Node that they need, once for each user rather than once for each checkout.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { note } from "./report.js";

const NODE_MAJOR = 24;
const BENCH = fileURLToPath(new URL("..", import.meta.url));
const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "stepwell-bench");

const run = (command, args, cwd) => execFileSync(command, args, { cwd, stdio: ["ignore", 2, 2] });

function findNode() {
  if (process.env.STEPWELL_BENCH_NODE) return process.env.STEPWELL_BENCH_NODE;
  if (Number.parseInt(process.versions.node, 10) >= NODE_MAJOR) return process.execPath;
  const prefix = join(CACHE, `node-${NODE_MAJOR}`);
  const node = join(prefix, "bin", "node");
  if (!fs.existsSync(node)) {
    note(`Installing Node ${NODE_MAJOR} for the peers in ${prefix}`);
    run("micromamba", [
      "create",
      "-qy",
      "-p",
      prefix,
      "--override-channels",
      "-c",
      "conda-forge",
      `nodejs=${NODE_MAJOR}`,
    ]);
  }
  return node;
}

/** The path of a Node that can run the peers. Throws, with the remedy, when there is none. */
function nodeForPeers() {
  try {
    const node = findNode();
    const version = execFileSync(node, ["-p", "process.versions.node"], { encoding: "utf8" }).trim();
    if (!(Number.parseInt(version, 10) >= NODE_MAJOR)) throw new Error(`${node} is version ${version}`);
    return node;
  } catch (cause) {
    const remedy = "Set STEPWELL_BENCH_NODE to one, or install micromamba.";
    throw new Error(`The peers need Node ${NODE_MAJOR} or later (${cause.message}). ${remedy}`, { cause });
  }
}

/**
 * What to put before a command so that it reaches nothing but a loopback of its own. At each start
 * Restate's server asks GitHub for its latest release, and no setting turns that off.
 */
export function offlineWrapper() {
  if (process.env.STEPWELL_BENCH_ONLINE === "1") return [];
  const asRoot = process.getuid() === 0 ? [] : ["--map-root-user"];
  const args = [
    ...asRoot,
    "--net",
    "sh",
    "-c",
    'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"',
    "sh",
  ];
  try {
    run("unshare", [...args, "true"]);
  } catch (cause) {
    const reason =
      "it calls GitHub when it starts, and unshare and ip could not give it a network of its own";
    throw new Error(`Restate, because ${reason}. Set STEPWELL_BENCH_ONLINE=1 to let it call.`, { cause });
  }
  return ["unshare", ...args];
}

/** Makes bench/node_modules a link to an install of the present lock file. */
function installPeers() {
  const lock = fs.readFileSync(join(BENCH, "package-lock.json"));
  const folder = join(CACHE, `peers-${createHash("sha256").update(lock).digest("hex").slice(0, 12)}`);
  const modules = join(folder, "node_modules");
  // npm writes this file last, so an interrupted install is done again.
  if (!fs.existsSync(join(modules, ".package-lock.json"))) {
    note(`Installing the peers in ${folder}`);
    for (const file of ["package.json", "package-lock.json"])
      fs.cpSync(join(BENCH, file), join(folder, file));
    // The only install script among them reports the install to a third party.
    run("npm", ["ci", "--ignore-scripts"], folder);
  }
  const link = join(BENCH, "node_modules");
  fs.rmSync(link, { recursive: true, force: true });
  fs.symlinkSync(modules, link);
}

/** Installs what is missing, and returns the Node to run the peers on. */
export function preparePeers() {
  const node = nodeForPeers();
  installPeers();
  return node;
}
