// Starting, holding and ending a run.
import type { Payload } from "../../values/codec.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Draft } from "../draft.ts";
import type { Outcome, Start, Terms } from "../events.ts";
import { indexRecords, SPACES, stale } from "../records.ts";
import { traceIdOf } from "../spans.ts";
import { nextGate, wantsWork } from "../state.ts";
import { beginUnwinding, cancelAll, endRun, failure } from "./closing.ts";

export function start(draft: Draft, spec: Start): void {
  if (draft.state.seq > 0) return;
  // Not a spread: V8 is slow to add fields to an object that begins with one.
  draft.emit(
    Object.assign({}, spec, {
      kind: "run.started",
      traceId: spec.traceId || traceIdOf(draft.state.id),
    } as const),
  );
  for (const record of indexRecords(draft.state)) draft.change(record);
  checkGates(draft);
}

/** Sets the terms of a run that was started without its code. The run then queues again, at its gates. */
export function prepare(draft: Draft, terms: Terms): void {
  draft.emit({ kind: "run.prepared", ...terms });
  checkGates(draft);
}

function checkGates(draft: Draft): void {
  const { gates, parent, workflow } = draft.state.start;
  if (!gates?.some((gate) => parent?.heldGates?.includes(gate.id))) return;
  const message = `This run of ${workflow} needs a concurrency slot that an ancestor holds while waiting for it. Give it another key, or drop \`hold\`.`;
  endRun(draft, { status: "failed", error: failure("StepwellError", "concurrency_deadlock", message) });
}

/** Gives a run that has not begun a later input and a later start. */
export function debounce(
  draft: Draft,
  { input, gates, deadline, subject, priority, debounce: rule }: Start,
): void {
  const { notBefore, createdAt } = draft.state;
  if (!rule || notBefore === undefined) throw stale();
  const latest = createdAt + (rule.maxDelayMs ?? Infinity);
  draft.emit({
    kind: "run.debounced",
    input,
    gates,
    deadline,
    subject,
    priority,
    notBefore: Math.min(draft.now + rule.delayMs, latest),
  });
  // The journal still holds the earlier inputs, so erasing any of their subjects must find this run.
  for (const record of indexRecords(draft.state)) draft.change(record);
}

/** Lets the run through its next gate, into place number `index`, whose record must still have version `expect`. */
export function admit(
  draft: Draft,
  { gateId, index, expect }: { gateId: string; index: number; expect: string | null },
): void {
  const { state } = draft;
  const gate = wantsWork(state) ? nextGate(state) : undefined;
  if (gate?.id !== gateId) return;
  const key = `${gateId}/${index}`;
  // Only the guard: the record of a slot or a reservation follows from the state.
  draft.change({ space: gate.periodMs === undefined ? SPACES.slot : SPACES.ticket, key, expect });
  if (gate.periodMs === undefined) draft.emit({ kind: "run.admitted", slot: key });
  else draft.emit({ kind: "run.admitted", reserved: key });
}

export function finish(draft: Draft, outcome: Outcome): void {
  // A cancel that came in meanwhile has rollbacks to run, and the code will hear of it.
  if (!draft.state.unwinding) endRun(draft, outcome);
}

export function unwind(draft: Draft, outcome: Outcome): void {
  if (!draft.state.unwinding) beginUnwinding(draft, outcome);
}

export function finishUnwinding(draft: Draft): void {
  if (draft.state.unwinding) endRun(draft, draft.state.unwinding);
}

export function continueAsNew(draft: Draft, { input, seed }: { input: Payload; seed: string }): void {
  if (draft.state.unwinding) return;
  cancelAll(draft);
  draft.emit({ kind: "run.continued", input, seed });
}

export function cancel(draft: Draft, { reason, rollback }: { reason: string; rollback?: boolean }): void {
  const { state } = draft;
  if (state.seq === 0 || state.end) return;
  const unwinds = rollback || state.start.unwinds;
  if (unwinds && state.unwinding) return;
  const outcome: Outcome = { status: "cancelled", error: failure("Cancelled", "cancelled", reason) };
  // Code that never ran has nothing to roll back, but a protocol tells its endpoint of every cancel.
  if (unwinds && (state.epoch > 0 || state.start.protocol)) beginUnwinding(draft, outcome);
  else endRun(draft, outcome);
}

export function refuseEnded({ state }: Draft, action: string): void {
  if (!state.end) return;
  throw new StepwellError(
    "run_terminal",
    `Run ${state.id} has ended (${state.end.status}), so it cannot ${action}.`,
  );
}

export function pause(draft: Draft): void {
  refuseEnded(draft, "be paused");
  if (!draft.state.paused) draft.emit({ kind: "run.paused" });
}

export function resume(draft: Draft): void {
  refuseEnded(draft, "be resumed. Retry it instead");
  if (draft.state.paused) draft.emit({ kind: "run.resumed" });
  unblock(draft);
}

export function unblock(draft: Draft): void {
  if (draft.state.blocked) draft.emit({ kind: "run.unblocked" });
}
