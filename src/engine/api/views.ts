// Turns the kernel's state and events into what callers see.
import {
  isCancelled,
  isCompleted,
  isFailed,
  type JournalEvent,
  type Signal,
  type StatePatch,
} from "../../kernel/events.ts";
import type { Operation } from "../../kernel/operations.ts";
import { phaseOf, type RunState } from "../../kernel/state.ts";
import { decode, type Payload } from "../../values/codec.ts";
import { toErrorData } from "../../values/failure.ts";
import { type Attempt, type Run, type RunEvent, SENSITIVE, type Timer, type Wait } from "../../values/run.ts";
import { totalUsage } from "../../values/usage.ts";

const dateOf = (time: number | undefined) => (time === undefined ? null : new Date(time));

const MAX_BRIEF_LENGTH = 4096;

const briefly = (payload: Payload | undefined) =>
  (payload?.length ?? 0) > MAX_BRIEF_LENGTH ? "[large]" : decode(payload);

export const toRun = (state: RunState): Run => runWith(state, decode);

/** For a table, which would otherwise cost as much as its runs' values. */
export const toBriefRun = (state: RunState): Run => runWith(state, briefly);

function runWith(state: RunState, show: (payload: Payload | undefined) => unknown): Run {
  const { start, end } = state;
  return {
    runId: state.id,
    project: start.project,
    workflow: start.workflow,
    version: start.version,
    status: end?.status ?? "running",
    phase: end ? null : phaseOf(state),
    input: show(start.input),
    output: end?.status === "succeeded" ? show(end.output) : undefined,
    error: end && end.status !== "succeeded" ? toErrorData(end.error) : null,
    blockedReason: state.blocked?.reason ?? null,
    progress: show(state.progress),
    idempotencyKey: start.key ?? null,
    parentRunId: start.parent?.runId ?? null,
    subject: start.subject ?? null,
    priority: start.priority ?? 0,
    generation: state.generation,
    traceId: start.traceId,
    costUsd: state.costUsd,
    createdAt: new Date(state.createdAt),
    updatedAt: new Date(state.updatedAt),
    endedAt: dateOf(end?.at),
    deadline: dateOf(state.deadline),
  };
}

export function decodeEach(entries: Iterable<[string, Payload]>): Record<string, unknown> {
  return Object.fromEntries(Array.from(entries, ([key, value]) => [key, decode(value)]));
}

function timerKind({ type, step }: Operation): Timer["kind"] {
  if (type === "sleep") return "sleep";
  if (type === "group") return "deadline";
  return step?.status === "backoff" ? "retry" : "timeout";
}

export function timersOf(state: RunState): Timer[] {
  const timers: Timer[] = [];
  const add = (op: string | null, name: string, kind: Timer["kind"], at: number | undefined) =>
    at !== undefined && !state.end && timers.push({ op, name, kind, at: new Date(at) });
  for (const op of state.ops.values()) add(op.id, op.name, timerKind(op), op.dueAt);
  add(null, state.start.workflow, "delay", state.notBefore);
  add(null, state.start.workflow, "deadline", state.deadline);
  return timers.sort((a, b) => a.at.getTime() - b.at.getTime());
}

export function waitsOf(state: RunState): Wait[] {
  return state.ops.values().flatMap(({ id, name, wait, openedAt, dueAt }) =>
    wait && wait.mode !== "lost"
      ? {
          op: id,
          name,
          event: wait.event,
          key: wait.key ?? null,
          openedAt: new Date(openedAt),
          expiresAt: dateOf(dueAt),
        }
      : [],
  );
}

/** The outcome of an agent's turn that ended with its group or run. */
function cutOffTurn({ usage }: Attempt, expired: boolean | undefined) {
  const reason = `Its group or run ${expired ? "passed its deadline" : "ended without it"}.`;
  return { kind: expired ? "timed-out" : "cancelled", answered: false, reason, usage: totalUsage(usage) };
}

/** The attempts that start in a journal, in that order. For a part of one, `before` says how the run stood. */
export function attemptsIn(
  events: Iterable<JournalEvent>,
  before: { generation: number; node: string | null } = { generation: 0, node: null },
): Attempt[] {
  const attempts: Attempt[] = [];
  const running = new Map<string, Attempt>();
  /** Usage may be reported after its attempt has ended. */
  const byNumber = new Map<string, Attempt>();
  let { generation, node } = before;
  for (const event of events) {
    if (event.kind === "run.retried") generation = event.generation;
    if (event.kind === "run.claimed") node = event.node;
    if (event.kind === "step.started") {
      const { op, name, attempt, at, lease } = event;
      const started: Attempt = {
        op,
        name,
        attempt,
        generation,
        status: "running",
        owner: lease?.worker ?? node,
        startedAt: new Date(at),
        endedAt: null,
        output: undefined,
        error: null,
        usage: [],
      };
      if (event.agent) started.agent = event.agent;
      attempts.push(started);
      running.set(op, started);
      byNumber.set(`${attempt}/${op}`, started);
    }
    if (event.kind === "usage") byNumber.get(`${event.attempt}/${event.op}`)?.usage.push(event.usage);
    const attempt = "name" in event ? running.get(event.op) : undefined;
    if (!attempt) continue;
    if (isCompleted(event))
      Object.assign(attempt, {
        status: "succeeded",
        output: event.sensitive ? SENSITIVE : decode(event.output),
      });
    else if (isFailed(event) || event.kind === "step.retrying") {
      Object.assign(attempt, {
        status: event.error.code === "outcome_unknown" ? "lost" : "failed",
        error: toErrorData(event.error),
      });
    } else if (isCancelled(event)) {
      attempt.status = "cancelled";
      if (attempt.agent) attempt.output = cutOffTurn(attempt, event.expired);
    } else if (event.kind === "step.lost") attempt.status = "lost";
    else continue;
    attempt.endedAt = new Date(event.at);

    running.delete(attempt.op);
  }
  return attempts;
}

function signalFields({ event, payload, from }: Signal) {
  return { event, payload: decode(payload), from };
}

const payload = (name: string) => (value: string) => ({ [name]: decode(value) });
const time = (name: string) => (value: number) => ({ [name]: new Date(value) });
const hidden = () => ({});

/** How each stored field is shown. Those not named here are shown as they are. */
const FIELDS: Record<string, (value: never) => object> = {
  ...Object.fromEntries(["input", "output", "progress", "value"].map((name) => [name, payload(name)])),
  ...Object.fromEntries(["at", "dueAt", "notBefore", "deadline"].map((name) => [name, time(name)])),
  ...Object.fromEntries(
    [
      "seed",
      "keyBase",
      "request",
      "children",
      "position",
      "gates",
      "debounce",
      "cursor",
      "set",
      "slot",
      "reserved",
      "places",
    ].map((name) => [name, hidden]),
  ),
  error: (failure) => ({ error: toErrorData(failure) }),
  signal: signalFields,
  state: (patch: StatePatch = {}) => ({ state: decodeEach(Object.entries(patch)) }),
  parent: (parent: string | { runId: string }) =>
    typeof parent === "string" ? { parent } : { parentRunId: parent.runId },
  wait: ({ event, key, request }) => (request ? { event, key, request: true } : { event, key }),
  task: ({ type, input }) => ({ type, input: decode(input) }),
  // A lease's id is its holder's proof.
  lease: ({ worker }) => ({ worker }),
  outcome: ({ status, error }) => ({ status, error: toErrorData(error) }),
};

export function toRunEvent(event: JournalEvent): RunEvent {
  const shown: Record<string, unknown> = { seq: event.seq, kind: event.kind };
  for (const name in event) {
    const value = event[name as keyof JournalEvent];
    const show = FIELDS[name];
    if (show) Object.assign(shown, show(value as never));
    else shown[name] = value;
  }
  if (shown.sensitive) shown[event.kind === "step.noted" ? "value" : "output"] = SENSITIVE;
  return shown as RunEvent;
}
