// Folds journal events into what a person wants to know: what is going on, and what has just happened.
import { formatMs } from "../../values/duration.ts";
import { quote } from "../../values/errors.ts";
import type { RunEvent } from "../../values/run.ts";
import { brief, briefError, labelOf } from "../describe.ts";

export type State =
  "running" | "sleeping" | "waiting" | "retrying" | "done" | "failed" | "cancelled" | "lost";

export interface Step {
  state: State;
  label: string;
  detail: string;
  since: Date;
  /** When a sleep ends or a retry is due. */
  until?: Date;
  /** The event that a wait is for. */
  awaits?: { event: string; key?: string };
  /** Who else it waits for. */
  needs?: "person" | "worker";
}

const between = (from: Date, to: unknown) => formatMs((to as Date).getTime() - from.getTime());

/** What a person answered, and who they are, if the event ends a wait with that. */
export function answerIn({ kind, payload, from }: RunEvent): string | undefined {
  const { via, email } = Object(from);
  if (kind !== "wait.completed" || via !== "person") return undefined;
  const { decision } = Object(payload);
  return `${decision === "approved" || decision === "rejected" ? decision : "answered"} by ${email}`;
}

/** What an event makes of its operation, if anything. */
function stepAfter(event: RunEvent, before: Step | undefined): Omit<Step, "label" | "since"> | undefined {
  const { kind, at, attempt = 1, error } = event;
  const until = event.dueAt as Date;
  const why = error ? briefError(error) : "";
  switch (kind) {
    case "step.started":
      return { state: "running", detail: attempt > 1 ? `attempt ${attempt}` : "" };
    case "step.scheduled":
      return { state: "waiting", detail: `for a worker of type ${quote(event.type)}`, needs: "worker" };
    case "step.retrying":
      return { state: "retrying", detail: `in ${between(at, until)}, after: ${why}`, until };
    case "step.lost":
      return { state: "lost", detail: `attempt ${attempt} was cut off` };
    case "sleep.started":
      return { state: "sleeping", detail: `for ${between(at, until)}`, until };
    case "wait.started": {
      if (event.request) return { state: "waiting", detail: "for a person to answer", needs: "person" };
      const awaits = { event: event.event as string, key: event.key as string | undefined };
      return { state: "waiting", detail: `for the event ${quote(awaits.event)}`, awaits };
    }
    case "child.started":
      return { state: "running", detail: `${event.workflow}, ${event.childId}` };
  }
  if (!before) return undefined;
  // An agent's turn that got no answer says how it ended.
  if (event.unanswered) return { state: "done", detail: String(Object(event.output).kind) };
  const answer = answerIn(event);
  if (answer) return { state: "done", detail: answer };
  if (kind.endsWith(".completed")) return { state: "done", detail: between(before.since, at) };
  if (kind.endsWith(".failed")) return { state: "failed", detail: why };
  return kind.endsWith(".cancelled")
    ? { state: "cancelled", detail: event.expired ? "timed-out" : "" }
    : undefined;
}

export const isOver = ({ state }: Step) => state === "done" || state === "failed" || state === "cancelled";

export class Steps {
  /** By run and operation, oldest first. */
  readonly open = new Map<string, Step>();
  progress = "";
  /** The followed run's finished steps in this segment, which a retry may take back. */
  private readonly finished = new Set<string>();
  private finishedEarlier = 0;

  get done(): number {
    return this.finishedEarlier + this.finished.size;
  }

  /** Gives the step that changed. `within` names the child that the event belongs to, if it is not the followed run's. */
  apply(runId: string, within: string, event: RunEvent): Step | undefined {
    if (!within) this.count(event);
    const { op, name } = event;
    if (op === undefined || name === undefined) return undefined;
    const id = `${runId}/${op}`;
    const before = this.open.get(id);
    const after = stepAfter(event, before);
    if (!after) return undefined;
    const step = { ...after, label: before?.label ?? within + labelOf(op, name), since: event.at };
    if (isOver(step)) this.open.delete(id);
    else this.open.set(id, step);
    return step;
  }

  private count({ kind, op = "", progress, voided }: RunEvent): void {
    if (kind === "step.completed" || kind === "child.completed") this.finished.add(op);
    else if (kind === "run.progress")
      this.progress = typeof progress === "string" ? progress : brief(progress);
    else if (kind === "run.retried") for (const id of voided as string[]) this.finished.delete(id);
    else if (kind === "run.continued") {
      this.finishedEarlier = this.done;
      this.finished.clear();
    }
  }
}
