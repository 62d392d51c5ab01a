// Which nodes are alive. One heartbeat per node stands for its lease on every run that it owns.
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { readySpace } from "../kernel/records.ts";
import type { StoredRecord } from "../store/store.ts";
import type { Core } from "./core.ts";
import type { Program } from "./workflow.ts";

export const NODE_SPACE = "node";
/** By program, the node that took it up after joining, which its heartbeat therefore does not say. */
const HOLDER_SPACE = "program-holder";
export const BEATS_PER_LEASE = 6;

export interface NodeInfo {
  host: string;
  /** Processes that share it can see each other's ids. */
  machine: string;
  pid: number;
  /** The programs that it claims any run of. */
  programs: string[];
}

function machineId(): string {
  if (process.platform !== "linux") return hostname();
  try {
    // Containers can share a host name without sharing process ids.
    return `${readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim()} ${readlinkSync("/proc/self/ns/pid")}`;
  } catch {
    return "";
  }
}

let self: Omit<NodeInfo, "programs"> | undefined;

function thisProcess() {
  self ??= { host: hostname(), machine: machineId(), pid: process.pid };
  return self;
}

export function join(core: Core): Promise<void> {
  const { leaseMs, stallMs } = core.settings;
  const info: NodeInfo = { ...thisProcess(), programs: core.roots ? [] : [...core.catalog.programs.keys()] };
  const heartbeat = { space: NODE_SPACE, key: core.id, value: JSON.stringify(info), leaseMs, stallMs };
  return core.outage.patiently(() =>
    core.store.keepAlive({ ...heartbeat, everyMs: leaseMs / BEATS_PER_LEASE }),
  );
}

/** Adds a program to a node that has started. */
export async function takeUp(core: Core, name: string, program: Program): Promise<void> {
  await core.committer.write([{ space: HOLDER_SPACE, key: name, value: core.id }]);
  if (core.catalog.programs.has(name)) return;
  core.catalog.programs.set(name, program);
  core.chores.ready.spec.spaces.push(readySpace(name));
  void core.chores.ready.look();
}

export function leave(core: Core): Promise<unknown> {
  return core.committer.write([{ space: NODE_SPACE, key: core.id }]);
}

/** True only when it is certain, which lets a restart take its runs back without waiting for a lease. */
export function hasExited(record: StoredRecord): boolean {
  const { machine, pid } = JSON.parse(record.value) as NodeInfo;
  if (!machine || machine !== thisProcess().machine) return false;
  try {
    process.kill(pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ESRCH";
  }
}

export function isAlive(core: Core, record: StoredRecord | undefined): record is StoredRecord {
  return record !== undefined && (record.dueAt ?? 0) > core.clock.now() && !hasExited(record);
}

export async function liveNodes(core: Core): Promise<Map<string, NodeInfo>> {
  const nodes = new Map<string, NodeInfo>();
  for await (const record of core.reader.all({ space: NODE_SPACE })) {
    if (isAlive(core, record)) nodes.set(record.key, JSON.parse(record.value));
  }
  for await (const { key, value } of core.reader.all({ space: HOLDER_SPACE }))
    nodes.get(value)?.programs.push(key);
  return nodes;
}
