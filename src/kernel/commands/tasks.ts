// Steps that remote workers lease. The lease's id is the third fence: it says who may still report.
import type { Payload } from "../../values/codec.ts";
import { StepwellError } from "../../values/errors.ts";
import { MAX_VALUE_BYTES } from "../../values/limits.ts";
import type { Status, Usage } from "../../values/run.ts";
import type { Draft } from "../draft.ts";
import type { Budget, Lease, StepOpening, Task } from "../events.ts";
import type { Operation } from "../operations.ts";
import { budgetsOf, operationRecord } from "../records.ts";
import { spanIdOf } from "../spans.ts";
import { type RunState, sharedLengthAfter } from "../state.ts";
import { type BudgetFacts, checkReservation, sharesCap, spend, withinCaps } from "./caps.ts";
import { loseAttempt } from "./closing.ts";
import { refuseEnded } from "./lifecycle.ts";
import { idempotencyKey, mayOpen } from "./opening.ts";
import { type AttemptResult, endAttempt } from "./steps.ts";

interface Held {
  op: string;
  leaseId: string;
}

export function scheduleTask(draft: Draft, opening: StepOpening & { task: Task }): void {
  if (mayOpen(draft, opening) && withinCaps(draft, "step"))
    draft.emit({ kind: "step.scheduled", ...opening });
}

/** All that a worker is told of an attempt. It is plain data, since it may come by mail from the run's owner. */
export interface Grant {
  leaseId: string;
  workflow: string;
  version: number;
  name: string;
  type: string;
  attempt: number;
  atMostOnce: boolean;
  input: Payload;
  state: [string, Payload][];
  idempotencyKey: string;
  traceId: string;
  spanId: string;
  expiresAt: number;
}

/**
 * Gives nothing when the task is no longer on offer. The lease's id gains the number of the event that
 * grants it, so that what became of a lease can be read from there. Under caps that other runs spend from, it
 * gives those caps instead, to be asked again with their `budgets`.
 */
export function leaseTask(
  draft: Draft,
  { op: id, lease, budgets }: { op: string; lease: Lease; budgets?: BudgetFacts[] },
): Grant | Budget[] | undefined {
  const { state } = draft;
  const op = state.ops.get(id);
  if (!op?.step?.task || op.step.status !== "pending" || state.paused) return undefined;
  if (!withinCaps(draft, "attempt")) return undefined;
  if (sharesCap(state)) {
    if (!budgets) return budgetsOf(state);
    if (checkReservation(draft, op.name, 0, budgets) !== "now") return undefined;
  }
  const { name, parent } = op;
  const { task, atMostOnce = false } = op.step;
  const attempt = op.step.attempt + 1;
  const leaseId = `${lease.id}.${state.seq}`;
  draft.emit({
    kind: "step.started",
    op: id,
    name,
    parent,
    attempt,
    lease: { id: leaseId, worker: lease.worker, ttlMs: lease.ttlMs },
  });
  return {
    leaseId,
    workflow: state.start.workflow,
    version: state.start.version,
    name,
    type: task.type,
    attempt,
    atMostOnce,
    input: task.input ?? state.start.input,
    state: [...(state.shared ?? [])],
    idempotencyKey: idempotencyKey(state, id),
    traceId: state.start.traceId,
    spanId: spanIdOf(state.id, op.seq),
    expiresAt: draft.now + lease.ttlMs,
  };
}

export interface Standing {
  runStatus: Status;
  /** Of the task. */
  attemptsLeft: number;
}

export function standingAfter(state: RunState, id: string): Standing {
  const step = state.ops.get(id)?.step;
  const attemptsLeft = step?.task ? step.task.retries.limit + 1 - step.failures : 0;
  return { runStatus: state.end?.status ?? "running", attemptsLeft };
}

function leased(draft: Draft, { op: id, leaseId }: Held): Operation {
  refuseEnded(draft, "take a worker's report");
  const op = draft.state.ops.get(id);
  if (op?.step?.lease?.id === leaseId) return op;
  throw new StepwellError(
    "fenced",
    `Lease ${leaseId} no longer holds its task. Drop the work and claim again.`,
  );
}

export function beginTask(draft: Draft, held: Held): void {
  const op = leased(draft, held);
  if (!op.step?.begun)
    draft.emit({ kind: "step.begun", op: op.id, name: op.name, attempt: op.step?.attempt });
}

/** An attempt's result or, with `holdMs`, the task handed back. */
export type TaskResult = AttemptResult | { holdMs: number };

export function finishTask(draft: Draft, args: Held & { result: TaskResult; usage?: Usage[] }): Standing {
  const op = leased(draft, args);
  if (op.step?.atMostOnce && !op.step.begun && "output" in args.result) {
    throw new StepwellError("not_started", `This task runs at most once: report "started" before its body.`);
  }
  const patch = "output" in args.result && args.result.state;
  if (patch && sharedLengthAfter(draft.state, patch) > MAX_VALUE_BYTES) {
    throw new StepwellError(
      "value_too_large",
      "This would take the run's state past its limit of 16 MiB. Store the data elsewhere and merge a reference to it.",
    );
  }
  for (const usage of args.usage ?? []) spend(draft, { op: op.id, attempt: op.step?.attempt ?? 0, usage });
  if (op.step?.task && draft.state.ops.get(op.id)) {
    if ("holdMs" in args.result) handBack(draft, op, args.result.holdMs);
    else endAttempt(draft, op, args.result, op.step.task.retries);
  }
  return standingAfter(draft.state, op.id);
}

/** The offer is held for a while, so that a worker that cannot serve it does not spin on it. */
function handBack(draft: Draft, op: Operation, holdMs: number): void {
  loseAttempt(draft, op);
  const offer = operationRecord(draft.state, draft.state.ops.get(op.id));
  if (offer && holdMs > 0) draft.change({ ...offer, dueAt: draft.now + holdMs });
}

/** The lease ran out. */
export function loseTask(draft: Draft, { op: id, leaseId }: Held): void {
  const op = draft.state.ops.get(id);
  if (op?.step?.lease?.id === leaseId) loseAttempt(draft, op);
}
