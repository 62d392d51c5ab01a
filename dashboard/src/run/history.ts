// Folds the part of a journal that has been read into the run's operations.
import type { TranscriptEntry } from "../../../src/agents/types.ts";
import type { ErrorData, OperationType, RunEvent, Usage } from "../../../src/values/run.ts";

export type OperationStatus =
  | "queued"
  | "running"
  | "sleeping"
  | "waiting"
  | "retrying"
  | "succeeded"
  | "failed"
  | "lost"
  | "expired"
  | "cancelled"
  | "rolled_back";

export interface Attempt {
  /** The `seq` of its start. Numbers begin again when the run is retried. */
  seq: number;
  number: number;
  /** How often the run had been retried. Absent when the events that say so have not been read. */
  generation?: number;
  /** Of the hosted app that took it. */
  version?: string | number;
  status: OperationStatus;
  startedAt: Date;
  endedAt?: Date;
  error?: ErrorData;
  usage: Usage[];
  transcript: TranscriptEntry[];
}

export interface Operation {
  id: string;
  kind: OperationType;
  name: string;
  parent?: string;
  undoes?: string;
  depth: number;
  status: OperationStatus;
  opened: RunEvent;
  closed?: RunEvent;
  /** When it wakes, is retried or times out. */
  dueAt?: Date;
  attempts: Attempt[];
  logs: RunEvent[];
  streams?: boolean;
  /** A request to a person is open inside it. */
  asking?: boolean;
  /** It was begun before the run's latest retry, which left it behind. */
  voided?: boolean;
}

const OPEN: Record<string, OperationStatus> = {
  "step.scheduled": "queued",
  "step.started": "running",
  "sleep.started": "sleeping",
  "wait.started": "waiting",
  "child.started": "running",
  "group.started": "running",
};

const CLOSED: Record<string, OperationStatus> = {
  completed: "succeeded",
  failed: "failed",
  cancelled: "cancelled",
};

const WAIT_TIMEOUT = "wait_timeout";

export const isAttempting = ({ attempts }: Operation) => attempts.at(-1)?.status === "running";

export class History {
  readonly events: RunEvent[] = [];
  /** In the order opened, with those that retries left behind. */
  readonly operations: Operation[] = [];
  /** The operations that still count. */
  readonly byId = new Map<string, Operation>();
  /** What a retry voided, so that asking again adds to its attempts. */
  private readonly earlier = new Map<string, Operation>();

  private generation?: number;

  constructor(events: Iterable<RunEvent> = []) {
    for (const event of events) this.add(event);
  }

  add(event: RunEvent): void {
    this.events.push(event);
    if (event.kind === "run.retried") {
      this.generation = event.generation as number;
      this.leaveBehind(event.voided as string[]);
    }
    // A wait that runs out is a failure only if the run made it one.
    if (event.kind === "run.failed" && event.error?.code === WAIT_TIMEOUT) {
      const expired = this.operations.findLast(({ status }) => status === "expired");
      if (expired) expired.status = "failed";
    }
    if (event.kind === "run.continued") {
      this.leaveBehind([...this.byId.keys()]);
      this.earlier.clear();
    }
    if (event.op === undefined) return;
    const status = OPEN[event.kind];
    if (status) this.open(event, event.op, status);
    const operation = this.byId.get(event.op);
    if (!operation) return;
    this.update(operation, event);
    // A step stands still while a person is asked inside it, as by an agent.
    const asker = operation.opened.request ? this.byId.get(operation.parent ?? "") : undefined;
    if (asker?.kind === "step") asker.asking = !operation.closed;
    // The request outlives an attempt that is lost.
    const step = asker ?? operation;
    if (step.asking !== undefined && isAttempting(step)) step.status = step.asking ? "waiting" : "running";
  }

  private leaveBehind(ids: string[]): void {
    for (const id of ids) {
      const operation = this.byId.get(id);
      if (!operation) continue;
      operation.voided = true;
      this.earlier.set(id, operation);
      this.byId.delete(id);
    }
  }

  private open(event: RunEvent, id: string, status: OperationStatus): void {
    let operation = this.byId.get(id);
    // A step's retry opens again whatever failed inside it.
    if (!operation || operation.closed) {
      const before = operation ?? this.earlier.get(id);
      if (before) before.voided = true;
      const { parent, name = "" } = event;
      operation = {
        ...{ id, name, parent, status, opened: event },
        kind: event.kind.split(".")[0] as OperationType,
        undoes: event.undoes as string | undefined,
        depth: (this.byId.get(parent ?? "")?.depth ?? -1) + 1,
        attempts: [...(before?.attempts ?? [])],
        logs: [...(before?.logs ?? [])],
      };
      this.byId.set(id, operation);
      this.operations.push(operation);
    }
    operation.status = status;
    operation.dueAt = event.dueAt as Date | undefined;
    if (event.kind === "step.started") {
      const { seq, attempt: number = 1, at: startedAt } = event;
      operation.attempts.push({
        seq,
        number,
        generation: this.generation,
        status,
        startedAt,
        usage: [],
        transcript: [],
      });
    }
  }

  private update(operation: Operation, event: RunEvent): void {
    const attempt = operation.attempts.at(-1);
    const endAttempt = (status: OperationStatus) =>
      attempt &&
      !attempt.endedAt &&
      Object.assign(attempt, { status, endedAt: event.at, error: event.error });
    const ending = CLOSED[event.kind.slice(operation.kind.length + 1)];
    if (ending) {
      endAttempt(ending);
      const expired = operation.kind === "wait" && event.error?.code === WAIT_TIMEOUT;
      Object.assign(operation, { status: expired ? "expired" : ending, closed: event, dueAt: undefined });
      const undone = ending === "succeeded" && this.byId.get(operation.undoes ?? "");
      if (undone && undone.status === "succeeded") undone.status = "rolled_back";
    } else if (event.kind === "step.retrying" || event.kind === "step.lost") {
      endAttempt(event.error ? "failed" : "lost");
      Object.assign(operation, { status: "retrying", dueAt: event.dueAt });
    } else if (event.kind === "step.due") Object.assign(operation, { status: "queued", dueAt: undefined });
    else if (event.kind === "step.streaming") operation.streams = true;
    else if (event.kind === "log") operation.logs.push(event);
    else if (event.kind === "usage")
      operation.attempts.findLast(({ number }) => number === event.attempt)?.usage.push(event.usage as Usage);
    else if (event.note === "version" && attempt) attempt.version = event.value as string | number;
    else if (event.note === "transcript") attempt?.transcript.push(event.value as TranscriptEntry);
  }
}

/** What a flow's step was called with, besides the run's input: the last answer's state, and the event that it waited for. */
export function flowCallOf({ operations }: History, step: Operation): object | undefined {
  if (step.kind !== "step" || step.undoes) return undefined;
  const before = operations.slice(0, operations.indexOf(step)).filter(({ voided }) => !voided);
  const answer = before.findLast(({ kind }) => kind === "step")?.closed?.output as
    | { state?: unknown }
    | string
    | undefined;
  const { payload, from } = before.at(-1)?.closed ?? ({} as Partial<RunEvent>);
  // A sensitive answer is read as the text that stands for it.
  const state = typeof answer === "string" ? answer : (answer?.state ?? null);
  return answer ? { state, event: from ? { ...Object(payload), from } : null } : undefined;
}

/** A request or an agent's turn succeeds however it comes out. This is how it came out. */
export function outcomeOf({ opened, closed }: Operation): string | undefined {
  if (opened.agent) return (closed?.output as { kind?: string } | undefined)?.kind;
  return opened.request ? (closed?.payload as { decision?: string } | undefined)?.decision : undefined;
}

export const costOf = (attempts: Attempt[]) =>
  attempts.flatMap(({ usage }) => usage).reduce((sum, { costUsd = 0 }) => sum + costUsd, 0);
