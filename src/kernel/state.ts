// What a run's journal folds into, and the questions that are asked of it.
import type { Payload } from "../values/codec.ts";
import type { Ending, Phase } from "../values/run.ts";
import type { Gate, Outcome, Rewind, Settled, Signal, Start, StatePatch } from "./events.ts";
import { Operations } from "./operations.ts";

export class RunState {
  readonly id: string;
  /** The number of the next event. Zero: there is no such run. */
  seq = 0;
  /** With the current segment's input and seed. */
  start!: Start;
  createdAt = 0;
  updatedAt = 0;
  end?: Outcome & { at: number };
  /** How the run will end once its rollbacks are done. */
  unwinding?: Outcome;
  /** Raised by `continueAsNew`. Replay begins at `segmentSeq`. */
  segment = 0;
  segmentSeq = 0;
  generation = 0;
  /** Where and when the generation began. */
  generationSeq = 0;
  generationAt = 0;
  /** The generation that idempotency keys derive from. */
  keyGeneration = 0;
  deadline?: number;
  notBefore?: number;

  owner?: string;
  epoch = 0;
  /** Owners that died in a row while the run got nowhere. */
  crashes = 0;
  paused = false;
  blocked?: { reason: string; byCode: boolean; at: number };
  /** Since when the run has had work for its driver. Absent while it only waits. */
  awakeSince?: number;
  /** The last event that the driver must see. */
  wokenSeq = 0;
  /** The driver has acted on every event up to `wokenSeq`. */
  caughtUp = false;
  /** The record keys of the concurrency slots held, in the order of the gates. */
  slots: string[] = [];
  ratePassed = false;
  /** The record key of its start under the rate limit, while it queues for its remaining slots and a node. */
  reserved?: string;
  /** Left by a retry, until the code asks for them. */
  earlierChildren?: Rewind["children"];

  ops = new Operations();
  /** Signals that no wait has taken yet. */
  buffer: Signal[] = [];
  bufferLength = 0;
  steps = 0;
  descendantSteps = 0;
  /** With its descendants'. */
  costUsd = 0;
  ownCostUsd = 0;
  /** Of the starts that a debounce folded into this run. */
  earlierSubjects?: string[];
  /** A step with a rollback handler has begun. */
  undoable = false;
  hasChildren = false;
  hasStreamed = false;
  /** The events before this one were copied from another run. */
  forkedSeq = 0;
  progress?: Payload;
  /** The state that workers merge into. */
  shared?: Map<string, Payload>;
  sharedLength = 0;
  cursor?: Map<string, string>;
  /** Settlements that the cursor has not moved past. */
  unseen?: Settled[];

  constructor(id: string) {
    this.id = id;
  }
}

export function sharedLengthAfter({ shared, sharedLength }: RunState, patch: StatePatch): number {
  return Object.entries(patch).reduce(
    (length, [key, value]) => length + value.length - (shared?.get(key)?.length ?? -key.length),
    sharedLength,
  );
}

export function rootOf(state: RunState): string {
  return state.start.parent?.rootId ?? state.id;
}

/** Has work to do, and no hold on it other than a gate or the lack of a node. */
export function wantsWork(state: RunState): boolean {
  return (
    state.awakeSince !== undefined &&
    !state.end &&
    !state.paused &&
    !state.blocked &&
    state.notBefore === undefined
  );
}

export function nextGate(state: RunState): Gate | undefined {
  const { gates } = state.start;
  if (!gates) return undefined;
  const rate = gates.at(-1);
  const hasTicket = state.ratePassed || state.reserved !== undefined;
  if (rate?.reserveAt === state.slots.length && !hasTicket) return rate;
  const gate = gates[state.slots.length];
  if (gate?.byTurns && state.unwinding) return undefined;
  return gate?.periodMs !== undefined && hasTicket ? undefined : gate;
}

export function mayWork(state: RunState): boolean {
  return wantsWork(state) && !nextGate(state);
}

/** Has been given a slot or a start under a rate, and no node has taken it up since. */
export function holdsIdly(state: RunState): boolean {
  if (state.owner || !wantsWork(state) || state.ops.tasks > 0) return false;
  return state.reserved !== undefined || state.slots.length > (state.start.holdSlots ?? 0);
}

export function phaseOf(state: RunState): Phase {
  if (state.paused) return "paused";
  if (state.blocked) return "blocked";
  if (state.awakeSince !== undefined) return state.owner && mayWork(state) ? "working" : "queued";
  if (state.ops.tasks > 0) return "working";
  return state.ops.waiting > 0 ? "waiting" : "sleeping";
}

export function standingOf(state: RunState): Phase | Ending {
  return state.end?.status ?? phaseOf(state);
}

/** When the run next needs a `tick`. */
export function nextDueAt(state: RunState): number | undefined {
  if (state.end) return undefined;
  const dueAt = Math.min(
    state.ops.soonest()?.dueAt ?? Infinity,
    // A rollback that is cut short would leave effects half undone.
    (state.unwinding ? undefined : state.deadline) ?? Infinity,
    state.notBefore ?? Infinity,
  );
  return dueAt === Infinity ? undefined : dueAt;
}

/** When an ended run is to be deleted, if it has a retention of its own. */
export function removalAt({ start, end }: RunState): number | undefined {
  if (!end || start.parent) return undefined;
  const ending = end.status === "succeeded" ? "succeeded" : "otherwise";
  const keptMs = start.ownKeptMs?.[ending] ?? start.keptMs?.[ending];
  return keptMs === undefined ? undefined : end.at + keptMs;
}
