// A flow's run in the protocol's own words.
import { attemptsIn } from "../engine/api/views.ts";
import type { JournalEvent } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { byteLength, decode } from "../values/codec.ts";
import type { Attempt, Sender } from "../values/run.ts";
import { VERSION_NOTE } from "./call.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import { currentPlace, isClosing, isOperation, numberOf } from "./place.ts";
import { factsOf, scoped } from "./terms.ts";

export const FLOW_STATUSES = [
  "starting",
  "running",
  "sleeping",
  "waiting",
  "done",
  "failed",
  "cancelled",
] as const;
export type FlowStatus = (typeof FLOW_STATUSES)[number];

/** What an app reads of a run. Times are ISO text. */
export interface FlowReading {
  status: FlowStatus;
  /** The step that is running, comes next, or ran last. */
  step: string;
  waiting: { event: string; until: string } | null;
  output: unknown;
  outputTruncated: boolean;
  error: string | null;
  pausedUntil: string | null;
}

/** What an app reads while the store cannot be asked. */
export const UNKNOWN = {
  ...{ status: "unknown", step: null, waiting: null, output: null },
  ...{ outputTruncated: false, error: null, pausedUntil: null },
} as const;

export interface FlowRun extends FlowReading {
  run: string;
  flow: string;
  key: string | null;
  n: number;
  generation: number;
  fast: boolean;
  build: string | null;
  startedBy: Sender | null;
  /** When a sleep ends, or a step is tried again. */
  sleepingUntil: string | null;
  createdAt: string;
  updatedAt: string;
  endedAt: string | null;
}

export interface FlowTry {
  n: number;
  step: string;
  attempt: number;
  generation: number;
  /** The version of the app that took it. */
  version: string | number | null;
  status: Attempt["status"];
  answer: unknown;
  error: string | null;
  startedAt: string;
  endedAt: string | null;
}

export interface FlowEvent {
  event: string;
  body: unknown;
  from: Sender;
  generation: number;
  at: string;
  /** A step has been called with it. One of a paused run has not yet, and one of a cancelled run may never be. */
  reached: boolean;
}

export interface FlowLogLine {
  at: string;
  n: number;
  step: string;
  message: string;
}

const iso = (time: number) => new Date(time).toISOString();
const isoOrNull = (time: number | undefined) => (time === undefined ? null : iso(time));

/** A run that is making its `failed` or `cancelled` call is still running. */
function statusOf({ end, ops, steps, generation }: RunState): FlowStatus {
  if (end?.status === "succeeded") return "done";
  if (end) return end.status === "cancelled" ? "cancelled" : "failed";
  if (ops.waiting > 0) return "waiting";
  if (ops.values().some(({ id }) => isOperation("sleep", id))) return "sleeping";
  return steps + generation === 0 ? "starting" : "running";
}

export function readingOf(state: RunState): FlowReading {
  const { end } = state;
  const ops = state.ops.values();
  const waiting = ops.find(({ wait }) => wait);
  const output = end?.status === "succeeded" ? end.output : "null";
  const outputTruncated = byteLength(output) > MAX_BODY_BYTES;
  return {
    status: statusOf(state),
    step: currentPlace(state).step,
    waiting: waiting ? { event: waiting.name, until: iso(waiting.dueAt as number) } : null,
    output: outputTruncated ? null : decode(output),
    outputTruncated,
    error: end && end.status !== "succeeded" ? end.error.message : null,
    pausedUntil: isoOrNull(ops.find(({ id }) => isOperation("pause", id))?.dueAt),
  };
}

export function flowRunOf(state: RunState): FlowRun {
  const { name, scope, fast = false, build = null, startedBy = null } = factsOf(state.start);
  const sleeping = state.ops.values().find(({ id, step }) => step || isOperation("sleep", id));
  return {
    run: state.id,
    flow: name,
    key: state.start.key?.slice(scoped(scope, "").length) ?? null,
    ...readingOf(state),
    ...{ n: currentPlace(state).n, generation: state.generation, fast, build, startedBy },
    sleepingUntil: isoOrNull(sleeping?.dueAt),
    createdAt: iso(state.createdAt),
    updatedAt: iso(state.updatedAt),
    endedAt: isoOrNull(state.end?.at),
  };
}

export function triesIn(journal: JournalEvent[]): FlowTry[] {
  const versions: FlowTry["version"][] = [];
  // A run makes one try at a time, so a note belongs to the last that started.
  for (const event of journal) {
    if (event.kind === "step.started") versions.push(null);
    if (event.kind === "step.noted" && event.note === VERSION_NOTE)
      versions[versions.length - 1] = JSON.parse(event.value);
  }
  let last: FlowTry | undefined;
  return attemptsIn(journal).map(({ op, name, generation, status, output, error, ...times }, index) => {
    const n = numberOf(op);
    const again = last?.n === n && last.step === name && last.generation === generation;
    last = {
      ...{ n, step: name, attempt: again ? (last as FlowTry).attempt + 1 : 1, generation, status },
      version: versions[index] ?? null,
      answer: output ?? null,
      error: error?.message ?? null,
      startedAt: times.startedAt.toISOString(),
      endedAt: times.endedAt?.toISOString() ?? null,
    };
    return last;
  });
}

export function eventsIn(journal: JournalEvent[]): FlowEvent[] {
  const events: FlowEvent[] = [];
  let generation = 0;
  /** The last event, and the `n` of the step that it is for. */
  let held: { event: FlowEvent; n: number } | undefined;
  for (const entry of journal) {
    if (entry.kind === "run.retried") generation = entry.generation;
    if (entry.kind === "step.started" && held && !isClosing(entry)) {
      held.event.reached = numberOf(entry.op) === held.n;
      held = undefined;
    }
    if (entry.kind !== "wait.completed" || !entry.signal) continue;
    const { event: name, payload, from } = entry.signal;
    const event = { event: name, body: decode(payload), from, generation, at: iso(entry.at), reached: false };
    held = { event, n: numberOf(entry.op) };
    events.push(event);
  }
  return events;
}

export function logsIn(journal: JournalEvent[], since: number): FlowLogLine[] {
  let step = "";
  return journal.flatMap((event) => {
    if (event.kind === "step.started") step = event.name;
    if (event.kind !== "log" || event.at < since) return [];
    return { at: iso(event.at), n: numberOf(event.op ?? ""), step, message: event.message };
  });
}
