// The records that mirror a run's state. Each exists exactly while the state says so, so none can leak.
import { digest } from "../values/digest.ts";
import { StepwellError } from "../values/errors.ts";
import { MAX_PRIORITY } from "../values/limits.ts";
import type { Budget, Gate } from "./events.ts";
import type { Operation } from "./operations.ts";
import { nextDueAt, nextGate, type RunState, rootOf, wantsWork } from "./state.ts";

/** Puts a record or, without `value`, deletes it. `expect` guards the whole commit on the record's version. */
export interface RecordChange {
  space: string;
  key: string;
  value?: string;
  dueAt?: number;
  expect?: string | null;
}

/** A fact that a command relied on has changed. Whoever loaded it loads it again. */
export const stale = () =>
  new StepwellError("stale", "A record changed while the command was being decided.");

export const SPACES = {
  /** An unowned run's next timer. */
  timer: "timer",
  /** A command from one run to another. */
  message: "message",
  /** An open wait for an event by key. */
  waiter: "waiter",
  /** Marks a topic whose waiters and parked events may match. */
  topic: "topic",
  /** A run in line at a gate. */
  queue: "queue",
  /** With a due time, it is only kept for a body that was aborted. */
  slot: "slot",
  /** One start counted against a rate limit, until the time in its value: for ever while it is only reserved. */
  ticket: "ticket",
  /** An unfinished run's place under a quota. */
  place: "place",
  /** Marks a gate that may admit a run. */
  gate: "gate",
  /** The run that a debounced start joins. */
  debounce: "debounce",
  /** A worker's hold on a task. */
  lease: "lease",
  /** What steps send to watchers outside the journal. */
  stream: "stream",
  /** A run's share of a cost cap. */
  budget: "budget",
  /** One report of usage, until it is added to the totals. */
  spend: "spend",
  /** The trees that hold a person's data. */
  subject: "subject",
  /** The root runs that continue a caller's trace. */
  trace: "trace",
  /** Marks a workflow one of whose runs has failed, until a server has told people. */
  failure: "failure",
  /** An ended run that has a retention of its own, due when that is up. Or a tree that is being removed. */
  removal: "removal",
  /** Spans on their way to a collector. */
  outbox: "outbox",
  /** Sheets of the audit log, by project and then latest first. */
  audit: "audit",
  /** Whatever else belongs to one run, under its id and a slash. It is deleted with the run. */
  runData: "run-data",
} as const;

export const readySpace = (program: string) => `ready:${program}`;
export const blockedSpace = (program: string) => `blocked:${program}`;
/** No name holds a tab, so two projects never share a space. */
export const taskSpace = (project: string, type: string) => `task:${project}\t${type}`;
export const topicOf = (project: string, event: string, key: string) => digest(project, event, key);

/** The node that commits a follow-up does it at once. Others leave it alone for this long. */
export const FOLLOW_UP_MS = 1000;

/** Sorts as text the way that the time sorts as a number. */
export const sortable = (time: number) => String(Math.max(0, time)).padStart(16, "0");

/** Sorts as text the other way from the number, since a store scans upward. */
export const descending = (number: number) => sortable(Number.MAX_SAFE_INTEGER - number);

/** The value of a record that points at an operation. */
export interface OperationRef {
  runId: string;
  op: string;
  openedAt: number;
  skipParked?: boolean;
}

/** The value of a `queue` record. */
export interface Queued {
  runId: string;
  rootId: string;
  program: string;
  gate: Gate;
}

export const runOfKey = (key: string) => key.slice(key.lastIndexOf("/") + 1);
export const gateOfKey = (key: string) => key.slice(0, key.indexOf("/"));

/** Longer than the clock has run, so that a higher priority always sorts as due sooner. */
const PRIORITY_STEP_MS = 2 ** 43;

function rank(state: RunState, since: number): number {
  return since - ((state.start.priority ?? 0) + MAX_PRIORITY) * PRIORITY_STEP_MS;
}

/** After more crashes than this, with no progress between, a run does not come back at once. */
export const MAX_CALM_CRASHES = 2;

/**
 * How long the node that finds a ready run waits before claiming it. Runs that died together come back
 * apart, so that the one that kills its node is told from the rest.
 */
function claimDelayMs({ id, crashes }: RunState): number {
  if (crashes <= MAX_CALM_CRASHES) return 0;
  const share = digest(id, crashes).charCodeAt(0) % 16;
  return Math.round((share / 16) * 500 * (crashes - MAX_CALM_CRASHES));
}

export const tracePrefix = (project: string, traceId: string) => `${digest(project, traceId)}/`;
export const userSpanPrefix = (runId: string) => `${runId}/span/`;

/** What a root run is found by. They are put when it starts, and deleted with it. */
export function indexRecords({ id, start, earlierSubjects = [] }: RunState): RecordChange[] {
  const { project, subject, traceId, parentSpanId, parent } = start;
  const records: RecordChange[] = [];
  if (parent) return records;
  for (const person of subject === undefined ? earlierSubjects : new Set([...earlierSubjects, subject])) {
    records.push({ space: SPACES.subject, key: `${digest(project, person)}/${id}`, value: "" });
  }
  if (parentSpanId) records.push({ space: SPACES.trace, key: tracePrefix(project, traceId) + id, value: "" });
  return records;
}

/** The value of a `budget` record. */
export interface Share {
  spentUsd: number;
  reservedUsd: number;
}

/** Every cost cap that the run is under. */
export function budgetsOf({ id, start }: RunState): Budget[] {
  const above = start.parent?.budgets ?? [];
  return start.maxCostUsd === undefined || start.capInherited
    ? above
    : [...above, { runId: id, capUsd: start.maxCostUsd }];
}

function shares(state: RunState): RecordChange[] {
  const share: Share = { spentUsd: state.ownCostUsd, reservedUsd: state.ops.reservedUsd };
  if (share.spentUsd + share.reservedUsd === 0) return [];
  return budgetsOf(state).map(({ runId }) => ({
    space: SPACES.budget,
    key: `${runId}/${state.id}`,
    value: JSON.stringify(share),
  }));
}

const NONE: readonly RecordChange[] = [];

export function runRecords(state: RunState): readonly RecordChange[] {
  const { id, start } = state;
  if (state.seq === 0) return NONE;
  const spending = start.maxCostUsd === undefined ? NONE : shares(state);
  if (state.end || (state.owner && !start.gates)) return spending;
  const records: RecordChange[] = [];
  for (const slot of state.slots) records.push({ space: SPACES.slot, key: slot, value: id });
  for (const share of spending) records.push(share);
  const key = state.owner ? "" : `${rootOf(state)}/${id}`;
  if (state.reserved) records.push({ space: SPACES.ticket, key: state.reserved, value: "Infinity" });
  const dueAt = state.owner ? undefined : nextDueAt(state);
  if (dueAt !== undefined) records.push({ space: SPACES.timer, key, value: "", dueAt });
  if (state.blocked?.byCode)
    records.push({
      space: blockedSpace(start.program),
      key: `${sortable(state.blocked.at)}/${id}`,
      value: "",
    });
  if (!wantsWork(state)) return records;
  const gate = nextGate(state);
  if (gate) {
    const turn = gate.byTurns ? `${sortable(state.updatedAt)}/` : "";
    const place = `${gate.id}/${String(MAX_PRIORITY - (start.priority ?? 0)).padStart(3, "0")}/${turn}${id}`;
    records.push({
      space: SPACES.queue,
      key: place,
      value: JSON.stringify({
        runId: id,
        rootId: rootOf(state),
        program: start.program,
        gate,
      } satisfies Queued),
    });
  } else if (!state.owner) {
    records.push({
      space: readySpace(start.program),
      key,
      value: String(claimDelayMs(state) || ""),
      dueAt: rank(state, state.awakeSince ?? 0),
    });
  }
  return records;
}

export function operationRecord(state: RunState, op: Operation | undefined): RecordChange | undefined {
  if (!op || !(op.step?.task || op.wait?.key !== undefined || op.wait?.request)) return undefined;
  const { step, wait, openedAt } = op;
  const { project } = state.start;
  const own = () => `${state.id}/${digest(op.id)}`;
  const value = JSON.stringify({
    runId: state.id,
    op: op.id,
    openedAt,
    skipParked: wait?.skipParked,
  } satisfies OperationRef);
  if (step?.lease)
    return { space: SPACES.lease, key: step.lease.id, value, dueAt: step.since + step.lease.ttlMs };
  if (step?.task && step.status === "pending" && !state.paused) {
    return { space: taskSpace(project, step.task.type), key: own(), value, dueAt: rank(state, step.since) };
  }
  if (!wait || wait.mode === "lost") return undefined;
  if (wait.request) {
    // It is due until a server has told people of it.
    const key = `${digest(project)}/${sortable(openedAt)}/${own()}`;
    return { space: wait.request.inbox, key, value, dueAt: openedAt };
  }
  const expiry = sortable(op.dueAt ?? Number.MAX_SAFE_INTEGER);
  return {
    space: SPACES.waiter,
    key: `${topicOf(project, wait.event, wait.key ?? "")}/${expiry}/${sortable(openedAt)}/${own()}`,
    value,
  };
}
