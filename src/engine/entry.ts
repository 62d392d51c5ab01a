// Commands on their way to disk, and what becomes of them when their commit does not land.
import type { ArgsOf, Command } from "../kernel/decide.ts";
import { type RecordChange, stale } from "../kernel/records.ts";
import type { RunState } from "../kernel/state.ts";
import type { RunHost } from "./driving/host.ts";

/** A command on its way. It is kept until its commit lands, so that it can be decided again after a conflict. */
export interface Entry {
  command: Command;
  args: unknown;
  now?: number;
  /** The execution that sent it, and the claim that it acts under. */
  host?: RunHost;
  epoch?: number;
  /** The run must be in this project. */
  project?: string;
  /** Written with the command, unless it is refused. */
  records?: RecordChange[];
  /** Written with the command, however it went. */
  receipt?(entry: Entry): RecordChange[];
  /** Called in place of deciding, when the run's owner elsewhere writes too often to be raced. */
  forward?(owner: string): void;
  /** Sees the state exactly as its commit will leave it. */
  capture?(state: RunState): void;
  resolve?(result: never): void;
  /** Having one marks a caller, who is told of a failed commit. Other commands are tried until they land. */
  reject?(error: Error): void;
  /** For a guarded command that is no caller's: a guard failed. */
  onStale?(): void;
  result?: unknown;
  error?: Error;
  conflicts?: number;
}

/** Tells the callers among the entries, and gives the rest. */
export function withoutCallers(entries: Entry[], error: Error): Entry[] {
  for (const entry of entries) entry.reject?.(error);
  return entries.filter((entry) => !entry.reject);
}

function isGuarded({ command, receipt, records }: Entry): boolean {
  return (
    command === "admit" || receipt !== undefined || !!records?.some(({ expect }) => expect !== undefined)
  );
}

/** The store does not say which guard failed, so every guarded entry is sent back for its facts. Gives the rest. */
export function withoutGuarded(entries: Entry[]): Entry[] {
  for (const entry of entries.filter(isGuarded)) (entry.reject ?? entry.onStale)?.(stale());
  return entries.filter((entry) => !isGuarded(entry));
}

/** Whether to decide an entry again after a failed commit. `host` is the execution that survived it, if any. */
export function stillStands(entry: Entry, host: RunHost | undefined): boolean {
  // A claim that rode on another command is made again with it.
  if (entry.command === "claim") return entry.reject !== undefined;
  // What a dropped execution asked for, its replay asks for again. Only the results of bodies cannot be had twice.
  return !entry.host || entry.host === host || entry.command === "finishAttempt";
}

/** A worker's report that is all that the run waits for. Little else can have moved it, and the fence catches that. */
export function isAwaited({ command, args }: Entry, { ops }: RunState): boolean {
  if (command !== "finishTask" || ops.size !== 1) return false;
  const { op, leaseId } = args as ArgsOf<"finishTask">;
  return ops.get(op)?.step?.lease?.id === leaseId;
}
