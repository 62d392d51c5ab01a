import { isCompleted, type Outcome } from "../kernel/events.ts";
import { decode } from "../values/codec.ts";
import { toThrown } from "../values/failure.ts";
import type { CodeExecution } from "./execution.ts";
import { escapeName, Scope } from "./scope.ts";
import { StepOperation } from "./step.ts";

/**
 * Runs the handlers of the steps that began, latest first, each as a step. One that fails for good stops
 * the rest, since an earlier effect may not be safe to undo while a later one stands.
 */
export async function rollBack(execution: CodeExecution, outcome: Outcome): Promise<void> {
  const { errors } = execution.code;
  const scope = new Scope(execution);
  const begun = execution.undoable.filter(({ openedSeq }) => openedSeq !== undefined);
  const error = outcome.status === "succeeded" ? undefined : toThrown(outcome.error, errors);
  try {
    for (const { id, name, closed, rollback } of begun.sort(
      (a, b) => (b.openedSeq ?? 0) - (a.openedSeq ?? 0),
    )) {
      if (!rollback) continue;
      const undo = new StepOperation(
        execution,
        scope,
        `undo:${escapeName(id)}#1`,
        `rollback ${name}`,
        rollback.policy,
        async (context) => {
          const output = closed && isCompleted(closed) ? decode(closed.output, errors) : undefined;
          await rollback.handler(Object.assign(context, { output, error }));
        },
      );
      undo.step.undoes = id;
      await execution.ask(undo);
    }
  } catch {
    // The journal has the handler's error. The run ends with its own.
  }
  execution.end("has no rollback for it", () => execution.host.submit("finishUnwinding", undefined));
}
