// A step's body is not replayed and may hold real things, such as a connection. So when it is aborted, the
// operations that it awaits reject, and its `finally` runs.
import type { Attempt } from "../engine/driving/attempt.ts";
import type { Operation } from "./operation.ts";

const unanswered = new WeakMap<Attempt, Set<Operation>>();

export function rejectOnAbort(attempt: Attempt, op: Operation): void {
  if (unanswered.get(attempt)?.add(op)) return;
  const ops = new Set([op]);
  const { signal } = attempt;
  unanswered.set(attempt, ops);
  signal.addEventListener("abort", () => {
    for (const each of ops) {
      each.delivered = true;
      each.reject(signal.reason);
    }
  });
}

export function answered(attempt: Attempt, op: Operation): void {
  unanswered.get(attempt)?.delete(op);
}
