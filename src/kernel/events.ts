// The journal's vocabulary. These shapes are stored: add to them freely, and change one only with a migration.
import type { Payload } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import type { Ending, OperationType, Sender, Usage } from "../values/run.ts";

/** A limit that a run must pass before it works: so many at once or, with `periodMs`, so many starts a period. */
export interface Gate {
  id: string;
  /** As it was when the run started. */
  limit: number;
  periodMs?: number;
  /** For a rate limit: with so many slots, a run reserves its start, so that it never waits for one in the rest. */
  reserveAt?: number;
  /** Names the workflow's rule, whose limit a later deploy may have changed. */
  rule?: string;
  /** It bounds steps, not runs: its line is in order of arrival, and a run that is ending needs no slot. */
  byTurns?: boolean;
}

/** A bound on a project's unfinished runs. A start past it is refused. */
export interface Quota {
  id: string;
  limit: number;
  /** Whose runs they are, for the refusal. */
  holder: string;
}

/** What a workflow's own code decides about a run before it begins. */
export interface Terms {
  input: Payload;
  timeoutMs?: number;
  /** Bounds the run and its descendants together. */
  maxSteps?: number;
  maxCostUsd?: number;
  /** `maxCostUsd` is only what was left of an ancestor's cap. */
  capInherited?: boolean;
  /** By name, the versions that its children get. */
  pins?: Record<string, number>;
  /** Passed in order. Only the last may have a period. */
  gates?: Gate[];
  /** The slots of so many gates, from the first, are kept while sleeping and waiting. */
  holdSlots?: number;
  /** Its driver has work to do whenever the run is cancelled, rollback or not. */
  unwinds?: boolean;
  /** Its idempotency key is free again this long after it ends. Absent: when the run is removed. */
  keyKeptMs?: number;
  keptMs?: KeptMs;
  /** Runs that share `id` collapse into one until it begins. */
  debounce?: { id: string; delayMs: number; maxDelayMs?: number };
}

/** How long after its end a root run is deleted, unless the engine's retention comes sooner. */
export interface KeptMs {
  succeeded?: number;
  otherwise?: number;
}

export interface Budget {
  runId: string;
  capUsd: number;
}

export interface Parent {
  runId: string;
  op: string;
  rootId: string;
  /** 1 for a child of the root. */
  depth: number;
  /** Gates that ancestors hold while they wait for this run. */
  heldGates?: string[];
  /** The ancestors that cap their tree's cost. */
  budgets?: Budget[];
}

export interface Start extends Terms {
  project: string;
  workflow: string;
  version: number;
  /** What a node must hold to drive the run. */
  program: string;
  /** The run resumes from a cursor instead of by replay. */
  cursor?: boolean;
  /** Names the rules that its signals and retries follow in place of the usual ones. */
  protocol?: string;
  quotas?: Quota[];
  /** The record keys of its places under the quotas, held until it ends. */
  places?: string[];
  /** Started by a process without the code, so the terms are still to be set. */
  unprepared?: boolean;
  /** The secret behind `wf.random` and `wf.uuid`. Never shown. */
  seed: string;
  /** Empty in a request to start: the run begins a trace of its own. */
  traceId: string;
  /** Whether the caller's trace is sampled. */
  sampled?: boolean;
  /** It was started where spans are exported, so whichever process moves it writes them. */
  traced?: boolean;
  /** The caller's span, when the run continues a trace. */
  parentSpanId?: string;
  key?: string;
  /** What idempotency keys derive from, if not the run's id. */
  keyBase?: string;
  parent?: Parent;
  subject?: string;
  priority?: number;
  notBefore?: number;
  deadline?: number;
  labels?: Record<string, string>;
  /** Who asked a server for this one run. A fork keeps its original's. */
  startedBy?: Sender;
  /** Given with this start. It goes before the `keptMs` of its workflow. */
  ownKeptMs?: KeptMs;
  fork?: { of: string; clock: number };
}

export interface Retries {
  limit: number;
  delayMs: number;
  backoff: "constant" | "linear" | "exponential";
  maxDelayMs: number;
}

/** A step that a remote worker serves. */
export interface Task {
  type: string;
  /** Absent: the run's, which a wide fan-out then stores only once. */
  input?: Payload;
  retries: Retries;
  timeoutMs?: number;
  sensitive?: true;
}

/** Top-level keys of the state that a run's workers share, each encoded by itself. */
export type StatePatch = Record<string, Payload>;

export interface Signal {
  event: string;
  payload: Payload;
  sentAt: number;
  from: Sender;
}

/** A wait in a race takes events only while the race is known to be undecided; one that lost takes none. */
export type WaitMode = "open" | "racing" | "lost";

export interface WaitSpec {
  event: string;
  key?: string;
  /** Events published before the wait opened are not for it. */
  skipParked?: boolean;
  /** Makes the wait a request that only `answer` settles, listed in the record space `inbox`. With `bySignal`, so does a signal. */
  request?: { inbox: string; body: Payload; bySignal?: boolean };
  mode: WaitMode;
  /** A parked event was offered to it while it could not take one. */
  missed?: boolean;
  /** Waits opened together share a turn. The latest turn is served first. */
  turn: number;
}

export interface Opening {
  op: string;
  name: string;
  /** The enclosing step or group. */
  parent?: string;
}

export interface StepOpening extends Opening {
  atMostOnce?: boolean;
  /** It has a rollback handler. */
  undoable?: boolean;
  /** The step that this one rolls back. */
  undoes?: string;
  /** Makes it a turn of the agent with this key. */
  agent?: string;
}

export type Outcome =
  { status: "succeeded"; output: Payload } | { status: Exclude<Ending, "succeeded">; error: Failure };

interface OnOperation {
  op: string;
  name: string;
  attempt?: number;
}

export type Opened =
  | ({ kind: "step.scheduled"; task: Task } & StepOpening)
  | ({ kind: "step.started"; attempt: number; lease?: Lease; reserveUsd?: number } & StepOpening)
  | ({ kind: "sleep.started"; dueAt: number } & Opening)
  | ({ kind: "wait.started"; dueAt?: number; wait: WaitSpec } & Opening)
  | ({
      kind: "child.started";
      childId: string;
      workflow: string;
      detached?: boolean;
      request?: string;
    } & Opening)
  | ({ kind: "group.started"; dueAt?: number } & Opening);

/** A worker's hold on one attempt of a task. */
export interface Lease {
  id: string;
  worker: string;
  ttlMs: number;
}

export type Completed = OnOperation & {
  kind: `${OperationType}.completed`;
  /** A child's steps, its descendants' included. */
  steps?: number;
  /** No surface shows the output. */
  sensitive?: boolean;
  output?: Payload;
  state?: StatePatch;
  signal?: Signal;
  /** The signal came out of the run's buffer. */
  buffered?: boolean;
  /** The result stands for "no answer", so a retry of the run asks again. */
  unanswered?: boolean;
};

export type Failed = OnOperation & {
  kind: `${OperationType}.failed`;
  steps?: number;
  error: Failure;
  /** Its own deadline ended it. */
  expired?: boolean;
  /** An at-most-once step that may have had its effect. */
  uncertain?: boolean;
};

export type Cancelled = OnOperation & {
  kind: `${OperationType}.cancelled`;
  uncertain?: boolean;
  /** The deadline of its group or run ended it. */
  expired?: boolean;
};

/** Which of a run's operations a retry or fork leaves behind. */
export interface Rewind {
  voided: string[];
  /** By operation, the children that go on from where they ended if the code asks for the same again. */
  children?: Record<string, { runId: string; request?: string }>;
  /** Steps were rolled back, so their effects must happen again. */
  newKeys?: boolean;
  /** For a run that resumes from a cursor: the cursor to go on from. */
  cursor?: Record<string, string>;
  /** What the steps that still count merged into the run's state. */
  state?: StatePatch;
}

export type EventBody =
  | ({ kind: "run.started" } & Start)
  | ({ kind: "run.prepared" } & Terms)
  | ({ kind: "run.debounced"; notBefore: number } & Pick<
      Start,
      "input" | "gates" | "deadline" | "subject" | "priority"
    >)
  | { kind: "run.due" | "run.woken" | "run.idle" | "run.caught_up" }
  | { kind: "run.admitted"; slot?: string; reserved?: string }
  | { kind: "run.claimed"; node: string }
  | { kind: "run.released"; crashed?: boolean }
  | { kind: "run.paused" | "run.resumed" | "run.unblocked" }
  | { kind: "run.blocked"; reason: string; byCode: boolean }
  | { kind: "run.unwinding"; outcome: Outcome }
  | { kind: "run.continued"; input: Payload; seed: string }
  | ({ kind: "run.retried"; generation: number; deadline?: number; places?: string[] } & Rewind)
  | { kind: "run.forked"; seed: string }
  | { kind: "run.patched"; patch: string }
  | { kind: "run.progress"; progress: Payload; op?: string; attempt?: number; position?: number }
  | { kind: "run.succeeded"; output: Payload }
  | { kind: `run.${Exclude<Ending, "succeeded">}`; error: Failure }
  | { kind: "cursor.moved"; set: Record<string, string | null>; position: number }
  | { kind: "log"; message: string; op?: string; attempt?: number; position?: number }
  | { kind: "usage"; op: string; attempt: number; usage: Usage }
  | { kind: "child.spent"; childId: string; costUsd: number }
  | { kind: "signal.buffered"; signal: Signal }
  | Opened
  | ({ kind: "step.begun" | "step.streaming" | "step.lost" | "step.due" } & OnOperation)
  | ({ kind: "step.noted"; note: string; value: Payload; sensitive?: boolean } & OnOperation)
  | ({ kind: "step.retrying"; error: Failure; dueAt: number } & OnOperation)
  | ({ kind: "wait.changed"; mode: WaitMode; missed?: boolean } & OnOperation)
  | Completed
  | Failed
  | Cancelled;

export type Stamped<Body> = Body & { seq: number; at: number };
export type JournalEvent = Stamped<EventBody>;
export type Settled = Stamped<Completed | Failed>;

export const SETTLED_KINDS = {
  step: { completed: "step.completed", failed: "step.failed", cancelled: "step.cancelled" },
  sleep: { completed: "sleep.completed", failed: "sleep.failed", cancelled: "sleep.cancelled" },
  wait: { completed: "wait.completed", failed: "wait.failed", cancelled: "wait.cancelled" },
  child: { completed: "child.completed", failed: "child.failed", cancelled: "child.cancelled" },
  group: { completed: "group.completed", failed: "group.failed", cancelled: "group.cancelled" },
} as const;

const HOW = new Map<string, string>(
  Object.values(SETTLED_KINDS).flatMap((kinds) => Object.entries(kinds).map(([how, kind]) => [kind, how])),
);

const OPENS = new Map<string, OperationType>([
  ["step.scheduled", "step"],
  ["step.started", "step"],
  ["sleep.started", "sleep"],
  ["wait.started", "wait"],
  ["child.started", "child"],
  ["group.started", "group"],
]);

/** True of every attempt's `step.started`, though only the first opens the step. */
export const isOpened = (event: JournalEvent): event is Stamped<Opened> => OPENS.has(event.kind);
export const typeOf = (event: Opened) => OPENS.get(event.kind) as OperationType;
export const isCompleted = (event: JournalEvent): event is Stamped<Completed> =>
  HOW.get(event.kind) === "completed";
export const isFailed = (event: JournalEvent): event is Stamped<Failed> => HOW.get(event.kind) === "failed";
export const isCancelled = (event: JournalEvent): event is Stamped<Cancelled> =>
  HOW.get(event.kind) === "cancelled";
export const isSettled = (event: JournalEvent): event is Settled =>
  (HOW.get(event.kind) ?? "cancelled") !== "cancelled";
