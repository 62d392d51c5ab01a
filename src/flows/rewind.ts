// Where a retry or a fork goes on from.
import { isOpened, isSettled, type JournalEvent, type Rewind } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { advance, cursorOf, numberOf, type Place, START } from "./place.ts";
import { factsOf } from "./terms.ts";

interface Arrival {
  place: Place;
  /** The last event before it. */
  seq: number;
}

/** By `n`, the place as each step first found it: past its sleep or wait, if that ended. */
function arrivalsIn(state: RunState, history: JournalEvent[]): Arrival[] {
  const { fast } = factsOf(state.start);
  const arrivals = [{ place: START, seq: -1 }];
  let place = START;
  for (const event of history) {
    const next = isSettled(event) ? advance(place, event, fast) : place;
    if (next === place || "status" in next) continue;
    place = next;
    if (place.retried === 0) arrivals[place.n] = { place, seq: event.seq };
  }
  return arrivals;
}

/** A sleep or a wait is asked for by the step before it, so that step is where it begins again. */
function numberIn(from: string, arrivals: Arrival[], history: JournalEvent[]): number {
  if (/^\d+$/.test(from)) return Number(from);
  if (!history.some((event) => isOpened(event) && event.op === from))
    return arrivals.findIndex(({ place }) => place.step === from);
  return numberOf(from) - (/^(sleep|wait):[^.]*$/.test(from) ? 1 : 0);
}

/** `from` is a step's `n`, an operation's path, or a name for the first step of that name. */
export function rewind(state: RunState, history: JournalEvent[], from: string | undefined): Rewind {
  const arrivals = arrivalsIn(state, history);
  let arrival = arrivals.at(state.end?.status === "succeeded" ? 0 : -1);
  if (from !== undefined) arrival = arrivals[numberIn(from, arrivals, history)];
  if (!arrival) {
    throw new StepwellError(
      "step_not_found",
      `Run ${state.id} has no step ${quote(from)}. Give a step's name, or its n from 0 to ${arrivals.length - 1}.`,
    );
  }
  const { place, seq } = arrival;
  const voided = new Set(history.flatMap((event) => (event.seq > seq && isOpened(event) ? event.op : [])));
  return { voided: [...voided], cursor: cursorOf(place) };
}
