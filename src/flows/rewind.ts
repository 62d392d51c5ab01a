// Where a retry or a fork goes on from.
import { isOpened, isSettled, type JournalEvent, type Rewind } from "../kernel/events.ts";
import type { RunState } from "../kernel/state.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { advance, cursorOf, type Place, START } from "./place.ts";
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

/** `from` is a step's `n`, or its name for the first step of that name. */
export function rewind(state: RunState, history: JournalEvent[], from: string | undefined): Rewind {
  const arrivals = arrivalsIn(state, history);
  let arrival = arrivals.at(state.end?.status === "succeeded" ? 0 : -1);
  if (from !== undefined)
    arrival = /^\d+$/.test(from) ? arrivals[Number(from)] : arrivals.find(({ place }) => place.step === from);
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
