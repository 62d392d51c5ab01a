// Attempts of steps, whether the run's owner or a remote worker makes them.
import type { Payload } from "../../values/codec.ts";
import { formatMs } from "../../values/duration.ts";
import { quote } from "../../values/errors.ts";
import type { Failure } from "../../values/failure.ts";
import type { Draft } from "../draft.ts";
import type { Retries, StatePatch, StepOpening } from "../events.ts";
import type { Operation, Step } from "../operations.ts";
import { mayWork } from "../state.ts";
import { sendChunk, withdrawChunks } from "../streams.ts";
import { type BudgetFacts, checkReservation, withinCaps } from "./caps.ts";
import { cancelUnder, complete, fail, failure } from "./closing.ts";
import { mayOpen } from "./opening.ts";

export interface Success {
  output: Payload;
  state?: StatePatch;
  unanswered?: boolean;
  sensitive?: boolean;
}

export interface Setback {
  error: Failure;
  /** No retry, whatever is left. */
  final?: boolean;
  /** The body may still be running, or may have had its effect. */
  timedOut?: boolean;
  /** In place of the backoff. */
  retryAfterMs?: number;
}

export type AttemptResult = Success | Setback;

export function timeoutFailure(name: string, timeoutMs: number): Failure {
  return failure(
    "StepTimeoutError",
    "step_timeout",
    `Step ${quote(name)} ran past its timeout of ${formatMs(timeoutMs)}.`,
  );
}

export function backoffMs({ delayMs, backoff, maxDelayMs }: Retries, failures: number): number {
  const factor = { constant: 1, linear: failures + 1, exponential: 2 ** Math.min(failures, 60) }[backoff];
  return Math.min(delayMs * factor, maxDelayMs);
}

export function endAttempt(draft: Draft, op: Operation, result: AttemptResult, retries: Retries): void {
  recordResult(draft, op, result, retries);
  withinCaps(draft);
}

function recordResult(draft: Draft, op: Operation, result: AttemptResult, retries: Retries): void {
  if ("output" in result) {
    complete(draft, op, op.step?.task?.sensitive ? { ...result, sensitive: true } : result);
    return;
  }
  const { attempt, failures, atMostOnce, begun } = op.step as Step;
  const { error } = result;
  const uncertain = (atMostOnce && begun && result.timedOut) || undefined;
  if (result.final || uncertain || failures >= retries.limit) {
    fail(draft, op, { error, uncertain });
    return;
  }
  cancelUnder(draft, op);
  withdrawChunks(draft, op);
  const dueAt = draft.now + (result.retryAfterMs ?? backoffMs(retries, failures));
  draft.emit({ kind: "step.retrying", op: op.id, name: op.name, attempt, error, dueAt });
}

/**
 * Records an attempt ahead of its body, opening the step if it is `fresh`. Gives the attempt's number,
 * "later" while the run may not work, "wait" while its reservation does not fit, or "never".
 */
export function startAttempt(
  draft: Draft,
  {
    step,
    fresh,
    reserve,
  }: { step: StepOpening; fresh: boolean; reserve?: { usd: number; budgets?: BudgetFacts[] } },
): number | "later" | "wait" | "never" {
  const open = draft.state.ops.get(step.op)?.step;
  if (open ? open.status !== "pending" : !(fresh && mayOpen(draft, step))) return "never";
  if (!mayWork(draft.state)) return "later";
  if (!withinCaps(draft, open ? "attempt" : "step")) return "never";
  const fits = reserve ? checkReservation(draft, step.name, reserve.usd, reserve.budgets) : "now";
  if (fits !== "now") return fits;
  const attempt = (open?.attempt ?? 0) + 1;
  const { op, name, parent, atMostOnce, undoable, undoes, agent } = step;
  draft.emit({
    kind: "step.started",
    op,
    name,
    parent,
    atMostOnce,
    undoable,
    undoes,
    agent,
    attempt,
    reserveUsd: reserve?.usd || undefined,
  });
  return attempt;
}

function runningAttempt(draft: Draft, id: string, attempt: number): Operation | undefined {
  const op = draft.state.ops.get(id);
  return op?.step?.status === "running" && op.step.attempt === attempt ? op : undefined;
}

export function finishAttempt(
  draft: Draft,
  args: { op: string; attempt: number; result: AttemptResult; retries: Retries },
): void {
  const op = runningAttempt(draft, args.op, args.attempt);
  if (op) endAttempt(draft, op, args.result, args.retries);
}

/** Finishes an open step with a result that its body did not give. False when there is no such step. */
export function supply(draft: Draft, { op: id, output }: { op: string; output: Payload }): boolean {
  const op = draft.state.ops.get(id);
  if (!op?.step) return false;
  withdrawChunks(draft, op);
  complete(draft, op, { output });
  return true;
}

/** Leaves a value for this step's later attempts. False when the attempt is over. */
export function noteAttempt(
  draft: Draft,
  args: { op: string; attempt: number; note: string; value: Payload; sensitive?: boolean },
): boolean {
  const op = runningAttempt(draft, args.op, args.attempt);
  if (op) draft.emit({ kind: "step.noted", name: op.name, ...args });
  return op !== undefined;
}

export function stream(
  draft: Draft,
  args: { op: string; attempt: number; order: number; chunk: Payload },
): void {
  const op = runningAttempt(draft, args.op, args.attempt);
  if (op) sendChunk(draft, op, args.order, args.chunk);
}
