// How operations and runs close, whichever command closes them.
import { digest } from "../../values/digest.ts";
import { quote } from "../../values/errors.ts";
import type { Failure } from "../../values/failure.ts";
import type { Draft } from "../draft.ts";
import { type Completed, type Failed, type Outcome, SETTLED_KINDS } from "../events.ts";
import { send } from "../messages.ts";
import type { Operation } from "../operations.ts";
import { SPACES } from "../records.ts";
import { removalAt } from "../state.ts";
import { withdrawChunks } from "../streams.ts";

type Details<Event> = Omit<Event, "kind" | "op" | "name" | "attempt">;

export function failure(name: string, code: string, message: string): Failure {
  return { name, message, code };
}

export function cancelOperation(draft: Draft, op: Operation, expired?: boolean): void {
  cancelUnder(draft, op, expired);
  withdrawChunks(draft, op);
  const { step, child } = op;
  const uncertain = (step?.atMostOnce && step.begun) || undefined;
  if (step?.status === "running" && !step.task) draft.abortedOn = draft.state.owner;
  draft.emit({
    kind: SETTLED_KINDS[op.type].cancelled,
    op: op.id,
    name: op.name,
    attempt: step?.attempt,
    uncertain,
    expired,
  });
  if (child && !child.detached) {
    const reason = `Its parent ${draft.state.id} no longer waits for it.`;
    send(draft, { type: "cancel", runId: child.runId, args: { reason, rollback: !!draft.state.unwinding } });
  }
}

export function cancelUnder(draft: Draft, op: Operation, expired?: boolean): void {
  for (const inner of draft.state.ops.under(op.id)) cancelOperation(draft, inner, expired);
}

export function cancelAll(draft: Draft, expired?: boolean): void {
  const { ops } = draft.state;
  if (ops.size === 0) return;
  for (const op of ops.values()) if (ops.get(op.id)) cancelOperation(draft, op, expired);
}

export function complete(draft: Draft, op: Operation, details?: Details<Completed>): void {
  cancelUnder(draft, op);
  draft.emit({
    kind: SETTLED_KINDS[op.type].completed,
    op: op.id,
    name: op.name,
    attempt: op.step?.attempt,
    ...details,
  });
}

export function fail(draft: Draft, op: Operation, details: Details<Failed>): void {
  cancelUnder(draft, op, details.expired);
  withdrawChunks(draft, op);
  draft.emit({
    kind: SETTLED_KINDS[op.type].failed,
    op: op.id,
    name: op.name,
    attempt: op.step?.attempt,
    ...details,
  });
}

/** The attempt's result will never be known. That spends no retry. */
export function loseAttempt(draft: Draft, op: Operation): void {
  if (op.step?.atMostOnce && op.step.begun) {
    const message = `Step ${quote(op.name)} runs at most once, and its attempt was lost: the outcome is unknown.`;
    fail(draft, op, { error: failure("OutcomeUnknownError", "outcome_unknown", message), uncertain: true });
  } else {
    withdrawChunks(draft, op);
    draft.emit({ kind: "step.lost", op: op.id, name: op.name, attempt: op.step?.attempt });
  }
}

export function endRun(draft: Draft, outcome: Outcome): void {
  const { state } = draft;
  const { parent, debounce, places } = state.start;
  if (places) for (const key of places) draft.change({ space: SPACES.place, key });
  if (debounce && state.notBefore !== undefined) draft.change({ space: SPACES.debounce, key: debounce.id });
  cancelAll(draft, outcome.status === "timed_out" || undefined);
  if (outcome.status === "succeeded") draft.emit({ kind: "run.succeeded", output: outcome.output });
  else draft.emit({ kind: `run.${outcome.status}`, error: outcome.error });
  const dueAt = removalAt(state);
  if (dueAt !== undefined) draft.change({ space: SPACES.removal, key: state.id, value: "", dueAt });
  if (outcome.status === "failed" || outcome.status === "timed_out") {
    const { project, workflow } = state.start;
    const value = JSON.stringify({ project, workflow });
    draft.change({ space: SPACES.failure, key: digest(project, workflow), value, dueAt: draft.now });
  }
  if (parent) {
    const steps = state.steps + state.descendantSteps;
    send(draft, {
      type: "childEnded",
      runId: parent.runId,
      args: { op: parent.op, childId: state.id, outcome, steps },
    });
  }
}

/** Stops everything in flight and wakes the code to run its rollbacks. */
export function beginUnwinding(draft: Draft, outcome: Outcome): void {
  draft.emit({ kind: "run.unwinding", outcome });
  cancelAll(draft, outcome.status === "timed_out" || undefined);
}
