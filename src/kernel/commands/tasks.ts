// Steps that remote workers lease. The lease's id is the third fence: it says who may still report.
import { StepwellError } from "../../values/errors.ts";
import { MAX_VALUE_BYTES } from "../../values/limits.ts";
import type { Usage } from "../../values/run.ts";
import type { Draft } from "../draft.ts";
import type { Lease, StepOpening, Task } from "../events.ts";
import type { Operation } from "../operations.ts";
import { sharedLengthAfter } from "../state.ts";
import { spend, withinCaps } from "./caps.ts";
import { loseAttempt } from "./closing.ts";
import { refuseEnded } from "./lifecycle.ts";
import { mayOpen } from "./opening.ts";
import { type AttemptResult, endAttempt } from "./steps.ts";

interface Held {
  op: string;
  leaseId: string;
}

export function scheduleTask(draft: Draft, opening: StepOpening & { task: Task }): void {
  if (mayOpen(draft, opening) && withinCaps(draft, "step"))
    draft.emit({ kind: "step.scheduled", ...opening });
}

/** Gives the attempt's number, or nothing when the task is no longer on offer. */
export function leaseTask(draft: Draft, { op: id, lease }: { op: string; lease: Lease }): number | undefined {
  const op = draft.state.ops.get(id);
  if (!op?.step?.task || op.step.status !== "pending" || draft.state.paused) return undefined;
  if (!withinCaps(draft, "attempt")) return undefined;
  const attempt = op.step.attempt + 1;
  draft.emit({ kind: "step.started", op: id, name: op.name, parent: op.parent, attempt, lease });
  return attempt;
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

export function finishTask(draft: Draft, args: Held & { result: AttemptResult; usage?: Usage[] }): void {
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
  if (op.step?.task && draft.state.ops.get(op.id)) endAttempt(draft, op, args.result, op.step.task.retries);
}

/** The lease ran out, or its worker gave it back. */
export function loseTask(draft: Draft, { op: id, leaseId }: Held): void {
  const op = draft.state.ops.get(id);
  if (op?.step?.lease?.id === leaseId) loseAttempt(draft, op);
}
