import { quote } from "../../values/errors.ts";
import type { Draft } from "../draft.ts";
import type { Operation } from "../operations.ts";
import { SPACES } from "../records.ts";
import { nextDueAt } from "../state.ts";
import { beginUnwinding, complete, endRun, fail, failure } from "./closing.ts";
import { endAttempt, timeoutFailure } from "./steps.ts";

function fire(draft: Draft, op: Operation): void {
  const { name, step, wait } = op;
  if (op.type === "sleep") {
    complete(draft, op);
  } else if (wait) {
    const message = `Wait ${quote(name)} timed out with no ${quote(wait.event)} event.`;
    fail(draft, op, { error: failure("WaitTimeoutError", "wait_timeout", message), expired: true });
  } else if (!step) {
    const message = `Group ${quote(name)} passed its deadline.`;
    fail(draft, op, { error: failure("DeadlineExceededError", "deadline_exceeded", message), expired: true });
  } else if (step.task && step.status === "running") {
    endAttempt(
      draft,
      op,
      { error: timeoutFailure(name, step.task.timeoutMs ?? 0), timedOut: true },
      step.task.retries,
    );
  } else {
    draft.emit({ kind: "step.due", op: op.id, name, attempt: step.attempt });
  }
}

/** Fires every timer that is due, soonest first. */
export function tick(draft: Draft): void {
  const { state } = draft;
  for (let dueAt = nextDueAt(state); dueAt !== undefined && dueAt <= draft.now; dueAt = nextDueAt(state)) {
    if (dueAt === state.deadline && !state.unwinding) {
      const message = `The run passed its deadline (run_timeout) at ${new Date(dueAt).toISOString()}.`;
      (state.undoable || state.start.unwinds ? beginUnwinding : endRun)(draft, {
        status: "timed_out",
        error: failure("DeadlineExceededError", "deadline_exceeded", message),
      });
    } else if (dueAt === state.notBefore) {
      if (state.start.debounce) draft.change({ space: SPACES.debounce, key: state.start.debounce.id });
      draft.emit({ kind: "run.due" });
    } else {
      fire(draft, state.ops.soonest() as Operation);
    }
  }
}

/** Ends a sleep, or a step's backoff, now. False when the operation is neither. */
export function hurry(draft: Draft, { op: id }: { op: string }): boolean {
  const op = draft.state.ops.get(id);
  if (!op || !(op.type === "sleep" || op.step?.status === "backoff")) return false;
  fire(draft, op);
  return true;
}
