// Opening sleeps, waits, children and groups, and the notes that a driver leaves.
import type { Payload } from "../../values/codec.ts";
import { digest } from "../../values/digest.ts";
import { type Due, dueAt } from "../../values/duration.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Failure } from "../../values/failure.ts";
import { MAX_CHILD_DEPTH } from "../../values/limits.ts";

import type { Draft } from "../draft.ts";
import type { EventBody, Opening, Outcome, WaitSpec } from "../events.ts";
import { type ChildRequest, send } from "../messages.ts";
import { budgetsOf } from "../records.ts";
import { spanIdOf } from "../spans.ts";
import { type RunState, rootOf } from "../state.ts";
import { withinCaps } from "./caps.ts";
import { cancelOperation, complete, fail } from "./closing.ts";
import { serveWaits } from "./signals.ts";

export type KeySeries = Pick<RunState, "segment" | "keyGeneration">;

/** The same for every attempt of an operation, and for no other operation. */
export function idempotencyKey(
  state: RunState,
  op: string,
  { segment, keyGeneration }: KeySeries = state,
): string {
  return digest(state.start.keyBase ?? state.id, segment, keyGeneration, op);
}

/** False when the operation is open already, or its scope has closed. */
export function mayOpen({ state }: Draft, { op, parent, undoes }: Opening & { undoes?: string }): boolean {
  if (state.ops.get(op)) return false;
  return parent === undefined
    ? !state.unwinding || undoes !== undefined
    : state.ops.get(parent) !== undefined;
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
    Pick<ChildRequest, "workflow" | "version" | "program" | "input" | "priority" | "pins"> {
  childId: string;
  detached?: boolean;
  due?: Due;
}

/** For a driver to call where its workflow asks for a child, so that endless recursion fails there. */
export function checkDepth({ start }: RunState, of: string): void {
  if ((start.parent?.depth ?? 0) < MAX_CHILD_DEPTH) return;
  throw new StepwellError(
    "too_deep",
    `At ${of}, children nest deeper than the limit of ${MAX_CHILD_DEPTH}. End the recursion, or use a loop.`,
  );
}

export function child(draft: Draft, opening: ChildOpening): void {
  if (!mayOpen(draft, opening)) return;
  const { state } = draft;
  const { op, name, parent, workflow, version, program, input, detached } = opening;
  const request = digest(workflow, version ?? "", input);
  const earlier = state.earlierChildren?.[op];
  const again = earlier?.request === request || undefined;
  const childId = (again && earlier?.runId) || opening.childId;
  const {
    project,
    traceId,
    subject,
    priority,
    labels,
    maxSteps,
    maxCostUsd,
    gates = [],
    holdSlots = 0,
  } = state.start;
  draft.emit({ kind: "child.started", op, name, parent, childId, workflow, detached, request });
  const held = gates.slice(0, holdSlots).map((gate) => gate.id);
  const heldGates = detached ? [] : [...(state.start.parent?.heldGates ?? []), ...held];
  const args: ChildRequest = {
    ...{ project, workflow, version, program, input, traceId, subject, labels },
    ...{
      parentSpanId: spanIdOf(state.id, state.seq - 1),
      sampled: state.start.sampled,
      traced: state.start.traced,
    },
    pins: opening.pins,
    priority: opening.priority ?? priority,
    maxSteps: maxSteps === undefined ? undefined : maxSteps - state.steps - state.descendantSteps,
    maxCostUsd: maxCostUsd === undefined ? undefined : maxCostUsd - state.costUsd,
    deadline: dueAt(opening.due, draft.now),
    parent: {
      runId: state.id,
      op,
      rootId: rootOf(state),
      depth: (state.start.parent?.depth ?? 0) + 1,
      heldGates: heldGates.length > 0 ? heldGates : undefined,
      budgets: maxCostUsd === undefined ? undefined : budgetsOf(state),
    },
    keyBase: idempotencyKey(state, op),
    seed: digest(state.start.seed, idempotencyKey(state, op)),
  };
  send(draft, { type: "startChild", runId: childId, args, again });
}

export function childEnded(
  draft: Draft,
  { op: id, childId, outcome, steps }: { op: string; childId: string; outcome: Outcome; steps: number },
): void {
  const op = draft.state.ops.get(id);
  if (op?.child?.runId !== childId) return;
  if (outcome.status === "succeeded") complete(draft, op, { output: outcome.output, steps });
  else fail(draft, op, { error: outcome.error, steps });
  withinCaps(draft);
}

export type Note = Extract<EventBody, { kind: "log" | "run.progress" | "run.patched" | "cursor.moved" }>;

export function note(draft: Draft, body: Note): void {
  draft.emit({ ...body });
}
