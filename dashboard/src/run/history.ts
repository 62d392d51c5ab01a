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
  | "cancelled"
  | "rolled_back";

export interface Attempt {
  /** The `seq` of its start. Numbers begin again when the run is retried. */
  seq: number;
  number: number;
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

export const isAttempting = ({ attempts }: Operation) => attempts.at(-1)?.status === "running";

export class History {
  readonly events: RunEvent[] = [];
  /** In the order opened, with those that retries left behind. */
  readonly operations: Operation[] = [];
  /** The operations that still count. */
  readonly byId = new Map<string, Operation>();
  /** What a retry voided, so that asking again adds to its attempts. */
  private readonly earlier = new Map<string, Operation>();

  constructor(events: Iterable<RunEvent> = []) {
    for (const event of events) this.add(event);
  }

  add(event: RunEvent): void {
    this.events.push(event);
    if (event.kind === "run.retried") this.leaveBehind(event.voided as string[]);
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
    if (asker?.kind === "step" && isAttempting(asker))
      asker.status = operation.closed ? "running" : "waiting";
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
      operation.attempts.push({ seq, number, status, startedAt, usage: [], transcript: [] });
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
      Object.assign(operation, { status: ending, closed: event, dueAt: undefined });
      const undone = ending === "succeeded" && this.byId.get(operation.undoes ?? "");
      if (undone) undone.status = "rolled_back";
    } else if (event.kind === "step.retrying" || event.kind === "step.lost") {
      endAttempt(event.error ? "failed" : "lost");
      Object.assign(operation, { status: "retrying", dueAt: event.dueAt });
    } else if (event.kind === "step.due") Object.assign(operation, { status: "queued", dueAt: undefined });
    else if (event.kind === "step.streaming") operation.streams = true;
    else if (event.kind === "log") operation.logs.push(event);
    else if (event.kind === "usage")
      operation.attempts.findLast(({ number }) => number === event.attempt)?.usage.push(event.usage as Usage);
    else if (event.note === "transcript") attempt?.transcript.push(event.value as TranscriptEntry);
  }
}

export const costOf = (attempts: Attempt[]) =>
  attempts.flatMap(({ usage }) => usage).reduce((sum, { costUsd = 0 }) => sum + costUsd, 0);
