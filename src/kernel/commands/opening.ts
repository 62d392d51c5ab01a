// Opening sleeps, waits, children and groups, and the notes that a driver leaves.
import type { Payload } from "../../values/codec.ts";
import { digest } from "../../values/digest.ts";
import { type Due, dueAt } from "../../values/duration.ts";
import type { Failure } from "../../values/failure.ts";
import { MAX_STEPS } from "../../values/limits.ts";
import type { Draft } from "../draft.ts";
import type { EventBody, Opening, Outcome, Spent, WaitSpec } from "../events.ts";
import { type ChildRequest, send } from "../messages.ts";
import { type RunState, rootOf } from "../state.ts";
import { beginUnwinding, cancelOperation, complete, fail, failure } from "./closing.ts";
import { serveWaits } from "./signals.ts";

/** The same for every attempt of an operation, and for no other operation. */
export function idempotencyKey(state: RunState, op: string): string {
  return digest(state.start.keyBase ?? state.id, state.segment, state.keyGeneration, op);
}

/** False when the operation is open already, or its scope has closed. */
export function mayOpen({ state }: Draft, { op, parent, undoes }: Opening & { undoes?: string }): boolean {
  if (state.ops.get(op)) return false;
  return parent === undefined
    ? !state.unwinding || undoes !== undefined
    : state.ops.get(parent) !== undefined;
}

/** Fails the run, and says false, when `more` steps would take it past a cap. */
export function withinCaps(draft: Draft, more: number): boolean {
  const { steps, descendantSteps, start, unwinding } = draft.state;
  const cap =
    steps + more > MAX_STEPS
      ? MAX_STEPS
      : steps + descendantSteps + more > (start.maxSteps ?? Infinity) && start.maxSteps;
  if (cap === false || unwinding) return true;
  const message = `The run reached max_steps, its limit of ${cap} steps. Raise limits.maxSteps, or go on in a fresh segment with continueAsNew.`;
  beginUnwinding(draft, { status: "failed", error: failure("StepwellError", "max_steps", message) });
  return false;
}

export function sleep(draft: Draft, { due, ...opening }: Opening & { due: Due }): void {
  if (mayOpen(draft, opening))
    draft.emit({ kind: "sleep.started", ...opening, dueAt: dueAt(due, draft.now) });
}

export function wait(draft: Draft, { due, ...opening }: Opening & { wait: WaitSpec; due?: Due }): void {
  if (!mayOpen(draft, opening)) return;
  draft.emit({ kind: "wait.started", ...opening, dueAt: dueAt(due, draft.now) });
  serveWaits(draft, opening.wait);
}

export function group(draft: Draft, { due, ...opening }: Opening & { due?: Due }): void {
  if (mayOpen(draft, opening))
    draft.emit({ kind: "group.started", ...opening, dueAt: dueAt(due, draft.now) });
}

/** Whatever is still open inside the group is cancelled. */
export function closeGroup(
  draft: Draft,
  { op: id, output, error }: { op: string; output?: Payload; error?: Failure },
): void {
  const op = draft.state.ops.get(id);
  if (op && error) fail(draft, op, { error });
  else if (op) complete(draft, op, { output });
}

export function abandon(draft: Draft, { op: id }: { op: string }): void {
  const op = draft.state.ops.get(id);
  if (op) cancelOperation(draft, op);
}

export interface ChildOpening
  extends Opening,
    Pick<ChildRequest, "workflow" | "version" | "program" | "input" | "priority"> {
  childId: string;
  detached?: boolean;
  due?: Due;
}

export function child(draft: Draft, opening: ChildOpening): void {
  if (!mayOpen(draft, opening)) return;
  const { state } = draft;
  const { op, name, parent, childId, workflow, version, program, input, detached } = opening;
  const { project, traceId, subject, priority, labels, maxSteps, gates = [], holdSlots } = state.start;
  draft.emit({ kind: "child.started", op, name, parent, childId, workflow, detached });
  const held = holdSlots ? gates.filter((gate) => gate.periodMs === undefined).map((gate) => gate.id) : [];
  const heldGates = detached ? [] : [...(state.start.parent?.heldGates ?? []), ...held];
  const args: ChildRequest = {
    ...{ project, workflow, version, program, input, traceId, subject, labels },
    priority: opening.priority ?? priority,
    maxSteps: maxSteps === undefined ? undefined : maxSteps - state.steps - state.descendantSteps,
    deadline: dueAt(opening.due, draft.now),
    parent: {
      runId: state.id,
      op,
      rootId: rootOf(state),
      heldGates: heldGates.length > 0 ? heldGates : undefined,
    },
    keyBase: idempotencyKey(state, op),
  };
  send(draft, { type: "startChild", runId: childId, args });
}

export function childEnded(
  draft: Draft,
  { op: id, childId, outcome, spent }: { op: string; childId: string; outcome: Outcome; spent: Spent },
): void {
  const op = draft.state.ops.get(id);
  if (op?.child?.runId !== childId) return;
  if (outcome.status === "succeeded") complete(draft, op, { output: outcome.output, ...spent });
  else fail(draft, op, { error: outcome.error, ...spent });
  withinCaps(draft, 0);
}

export type Note = Extract<EventBody, { kind: "log" | "run.progress" | "run.patched" | "cursor.moved" }>;

export function note(draft: Draft, body: Note): void {
  draft.emit({ ...body });
}
