// A run's place in its flow, and how each settlement moves it.
import type { Outcome, Settled } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { decode } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import { type Answer, delayMs } from "./answer.ts";
import { DELAY_MS, FAST_MS } from "./limits.ts";

export interface Place {
  /** The step to call next. */
  n: number;
  step: string;
  /** JSON, as the call carries them. */
  state: string;
  event: string;
  /** What must pass before the call. */
  sleepUntil?: number;
  wait?: { event: string; timeoutMs: number; otherwise: string };
  /** How often the step has answered `retry`, and its tries and blips up to the last time. */
  retried: number;
  tries: number;
  blips: number;
  /** Tries and waits that the run has finished. */
  taken: number;
  /** The last wait that took an event, until another opens for that event. */
  answered?: { event: string; n: number };
}

export const START: Place = {
  n: 0,
  step: "start",
  state: "null",
  event: "null",
  retried: 0,
  tries: 0,
  blips: 0,
  taken: 0,
};

export function placeIn({ cursor }: RunState): Place {
  const place = cursor?.get("place");
  return place ? Object.assign(JSON.parse(place), { state: cursor?.get("state") ?? "null" }) : START;
}

/** The state can be large, so it is written only when it changes. */
export function cursorOf({ state, ...place }: Place, before = START): Record<string, string> {
  const set = { place: JSON.stringify(place) };
  return state === before.state ? set : { ...set, state };
}

export type OperationKind = "step" | "sleep" | "wait" | "pause";

/** Each `retry` answer ends one operation, so a step can have several. */
export function operationId(kind: OperationKind, { n, step, retried }: Place): string {
  return `${kind}:${step}@${n}${retried > 0 ? `.${retried}` : ""}`;
}

export const isOperation = (kind: OperationKind, op: string) => op.startsWith(`${kind}:`);

export const numberOf = (op: string) => Number.parseInt(op.slice(op.lastIndexOf("@") + 1), 10);

/** `failed` and `cancelled` are not steps of the flow. */
export const isClosing = ({ op, name }: { op: string; name: string }) =>
  (name === "failed" || name === "cancelled") && isOperation("step", op);

function afterAnswer(place: Place, settled: Settled & { output?: string }, fast: boolean): Place | Outcome {
  const answer = decode(settled.output) as Exclude<Answer, { fail: string }>;
  if ("done" in answer) return { status: "succeeded", output: JSON.stringify(answer.output ?? null) };
  const { attempt = 1, at } = settled;
  const state = JSON.stringify(answer.state ?? null);
  const taken = place.taken + attempt;
  const after = (ms: number) => at + (fast ? FAST_MS.sleep : ms);
  if ("retry" in answer) {
    const blips = Number("state" in settled && settled.state?.blips);
    const sleepUntil = after(delayMs(answer.retry, "retry"));
    const { retried, tries } = place;
    return { ...place, state, taken, sleepUntil, blips, retried: retried + 1, tries: tries + attempt };
  }
  const { next: step, sleep, until, wait } = answer;
  const { n, answered } = place;
  const next: Place = {
    n: n + 1,
    step,
    state,
    event: "null",
    retried: 0,
    tries: 0,
    blips: 0,
    taken,
    answered,
  };
  if (sleep) next.sleepUntil = after(delayMs(sleep, "sleep"));
  if (until) next.sleepUntil = after(Math.max(Date.parse(until) - at, DELAY_MS.min));
  if (wait) {
    const { event, timeout, otherwise } = wait;
    next.wait = { event, otherwise, timeoutMs: fast ? FAST_MS.wait : delayMs(timeout, "timeout") };
    if (answered?.event === event) next.answered = undefined;
  }
  return next;
}

function afterWait(place: Place, settled: Settled): Place {
  const { wait, n, taken } = place;
  const over = { ...place, wait: undefined, taken: taken + 1 };
  const signal = "signal" in settled ? settled.signal : undefined;
  if (!signal) return { ...over, step: wait?.otherwise ?? place.step };
  // The body cannot say who sent it.
  const event = JSON.stringify({ ...(decode(signal.payload) as object), from: signal.from });
  return { ...over, event, answered: { event: signal.event, n } };
}

export function endedBy(error: Failure): Outcome {
  return { status: error.code === "cancelled" ? "cancelled" : "failed", error };
}

/** The next place, or how the run ends. */
export function advance(place: Place, settled: Settled, fast = false): Place | Outcome {
  if (isOperation("pause", settled.op)) return place;
  if (isOperation("sleep", settled.op)) return { ...place, sleepUntil: undefined };
  if (isOperation("wait", settled.op)) return afterWait(place, settled);
  if (isClosing(settled)) return place;
  return "error" in settled ? endedBy(settled.error) : afterAnswer(place, settled, fast);
}

/** Where a run is, counting what its driver has yet to see. */
export function currentPlace(state: RunState, fast?: boolean): Place {
  let place = placeIn(state);
  for (const settled of state.unseen ?? []) {
    const next = advance(place, settled, fast);
    if (!("status" in next)) place = next;
  }
  return place;
}
