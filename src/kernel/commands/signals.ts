// How events reach waits.
import { StepwellError } from "../../values/errors.ts";
import { MAX_BUFFERED_BYTES, MAX_BUFFERED_SIGNALS } from "../../values/limits.ts";
import type { Draft } from "../draft.ts";
import type { Signal, WaitMode, WaitSpec } from "../events.ts";
import type { Operation } from "../operations.ts";
import { SPACES, topicOf } from "../records.ts";
import type { RunState } from "../state.ts";
import { complete } from "./closing.ts";
import { refuseEnded } from "./lifecycle.ts";

function isListening(state: RunState, { wait }: Operation): boolean {
  // Until the code has seen all that happened, a racing wait may already have lost.
  return wait?.mode === "open" || (wait?.mode === "racing" && state.caughtUp);
}

function takerOf(state: RunState, event: string): Operation | undefined {
  let taker: Operation | undefined;
  for (const op of state.ops.waitingFor(event)) {
    const takesSignals = !op.wait?.request || op.wait.request.bySignal;
    if (op.wait && takesSignals && isListening(state, op) && op.wait.turn > (taker?.wait?.turn ?? -1))
      taker = op;
  }
  return taker;
}

/** Hands buffered signals to the waits that can now take them, and has parked events looked for. */
export function serveWaits(draft: Draft, { event, key }: WaitSpec, lookForParked = true): void {
  const { state } = draft;
  for (;;) {
    const buffered = state.buffer.find((candidate) => candidate.event === event);
    const taker = buffered && takerOf(state, event);
    if (!taker) break;
    complete(draft, taker, { signal: buffered, buffered: true });
  }
  if (key !== undefined && lookForParked)
    draft.followUp(SPACES.topic, topicOf(state.start.project, event, key));
}

export function signal(draft: Draft, sent: Signal): "delivered" | "buffered" {
  const { state } = draft;
  if (state.start.protocol)
    throw new StepwellError("own_protocol", `Run ${state.id} takes events only through its protocol.`);
  refuseEnded(draft, "take a signal");
  const taker = takerOf(state, sent.event);
  if (taker) {
    complete(draft, taker, { signal: sent });
    return "delivered";
  }
  if (
    state.buffer.length >= MAX_BUFFERED_SIGNALS ||
    state.bufferLength + sent.payload.length > MAX_BUFFERED_BYTES
  ) {
    throw new StepwellError(
      "too_many_pending",
      `Run ${state.id} holds as many signals as it may (${MAX_BUFFERED_SIGNALS}, or 64 MiB). Send again once it has taken some.`,
    );
  }
  draft.emit({ kind: "signal.buffered", signal: sent });
  return "buffered";
}

/** Gives an event to one wait: a published event to the wait for its key, or an answer to a request. */
export function answer(
  draft: Draft,
  { op: id, openedAt, signal: sent }: { op: string; openedAt?: number; signal: Signal },
): void {
  const op = draft.state.ops.get(id);
  // A person's answer is never turned away for the moment that the code takes to catch up.
  const takes = op && (isListening(draft.state, op) || (op.wait?.request && op.wait.mode !== "lost"));
  // A retry opens a wait of the same id, which is another question.
  if (!takes || op.openedAt !== (openedAt ?? op.openedAt)) {
    throw new StepwellError("not_waiting", `Run ${draft.state.id} is not waiting at ${id}.`);
  }
  complete(draft, op, { signal: sent });
}

/** The wait turned a parked event away. It looks again once it listens, so that the other racing waits need not. */
export function missEvent(draft: Draft, { op: id }: { op: string }): void {
  const op = draft.state.ops.get(id);
  if (!op?.wait) return;
  if (isListening(draft.state, op)) serveWaits(draft, op.wait);
  else if (op.wait.mode === "racing" && !op.wait.missed)
    draft.emit({ kind: "wait.changed", op: id, name: op.name, mode: "racing", missed: true });
}

export function changeWait(draft: Draft, { op: id, mode }: { op: string; mode: WaitMode }): void {
  const op = draft.state.ops.get(id);
  if (!op?.wait || op.wait.mode === mode) return;
  draft.emit({ kind: "wait.changed", op: id, name: op.name, mode });
  if (mode !== "lost") serveWaits(draft, op.wait);
}
