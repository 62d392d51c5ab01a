// This node's side of one gate: what to read of it, and who then gets its free places.
import type { Gate } from "../../kernel/events.ts";
import { type Queued, SPACES } from "../../kernel/records.ts";
import type { RecordQuery, StoredRecord } from "../../store/store.ts";
import { FreePlaces, type Place } from "./free-places.ts";

const MIN_PAGE = 8;
const MAX_PAGE = 500;
/** How soon to look again at runs whose version no node holds, or whose admission failed. */
const UNSERVED_MS = 5000;

/** A run that is about to be started. With no place, it joins the line. */
export interface Arrival {
  runId: string;
  gate: Gate;
  priority: number;
  answer(place?: Place, failure?: { error: unknown }): void;
}

export interface InLine extends Queued {
  key: string;
}

/** What a gate's records said, at one moment. */
export interface Sight {
  limit: number;
  places: StoredRecord[];
  line: InLine[];
  now: number;
  first: number;
  /** Whether some node would drive the run. One that none would must not sit in a slot. */
  isServed(queued: Queued): boolean;
}

/** What to do next: look again, leave that to the admissions in flight, or put the mark off until then or for good. */
export type Next = "look" | "wait" | { dueAt: number | undefined };

/** The door as it was when a read began. Whatever has landed since may be missing from what the read gives. */
export interface Look {
  gate: Gate | undefined;
  mark: string | undefined;
  taking: Map<number, string>;
  arrivals: number;
  joining: number;
  pageSize: number;
  /** Present when the places are not being read. */
  known: FreePlaces | undefined;
}

/** Runs that were started on either side of a deploy share a gate, and may not agree on its terms. */
const agree = (a: Gate, b: Gate | undefined) => a.rule === b?.rule && a.limit === b?.limit;

export class Door {
  readonly id: string;
  /** On the terms of the run whose turn it is. Unknown until a run has shown it. */
  gate?: Gate;
  /** The version of the record which says that the gate may admit a run. */
  mark?: string;
  /** The version of a mark that has been dealt with. It is deleted when the door is forgotten. */
  spentMark?: string;
  private readonly arrivals: Arrival[] = [];
  /** By index, the runs whose admission this node is committing. */
  private readonly taking = new Map<number, string>();
  /** Runs on their way into the line, which no arrival may pass. */
  private joining = 0;
  private hasLine = false;
  /** The places as last read and changed here since, which saves reading them while some are free. */
  private known?: FreePlaces;
  /** The slots that this node has freed since the last read began. */
  private readonly freed: number[] = [];
  /** Set while reading on past runs that cannot be admitted. */
  private skipped?: { after: string; mark: string | undefined };
  /** Runs that the line moves past until it next comes to rest. */
  private readonly failed = new Set<string>();

  constructor(id: string) {
    this.id = id;
  }

  get idle(): boolean {
    return this.mark === undefined && this.arrivals.length + this.taking.size + this.joining === 0;
  }

  get hasArrivals(): boolean {
    return this.arrivals.length > 0;
  }

  /** Other runs are likely to come by soon. */
  get shared(): boolean {
    return this.hasLine || (this.gate?.limit ?? 1) > 1;
  }

  /** Says whether the arrival waits for a read. Behind a line it does not. It must `leave` once it is answered. */
  arrive(arrival: Arrival): boolean {
    if (this.arrivals.length === 0 && (this.hasLine || this.joining > 0)) this.turnAway(arrival);
    else this.arrivals.push(arrival);
    return this.hasArrivals;
  }

  /** The commit that took the place, or joined the line, is over. */
  leave(place: Place | undefined): void {
    if (place) this.taking.delete(place.index);
    else this.joining--;
  }

  free(index: number): void {
    this.freed.push(index);
  }

  /** Another node may have taken or freed a place. */
  doubt(): void {
    this.known = undefined;
  }

  /** The run could not be admitted, for a reason of its own. */
  passOver(runId: string): void {
    this.failed.add(runId);
  }

  /** Adds the read of the line, and that of the places when it is needed. */
  begin(queries: RecordQuery[]): Look {
    const { gate, skipped, joining, taking } = this;
    // Only now, or a slot could go to the head of a line that was read before the slot was freed.
    for (const index of this.freed.splice(0)) if (!taking.has(index)) this.known?.free(index);
    const arrivals = this.arrivals.length;
    const known = this.known && this.known.room >= Math.max(arrivals, 1) ? this.known : undefined;
    const wanted = skipped ? MAX_PAGE : Math.min((known?.room ?? MIN_PAGE) + 1, MAX_PAGE);
    const pageSize = gate ? taking.size + wanted : 1;
    const prefix = `${this.id}/`;
    queries.push({ space: SPACES.queue, prefix, after: skipped?.after, limit: pageSize });
    if (gate && !known) {
      const space = gate.periodMs === undefined ? SPACES.slot : SPACES.ticket;
      queries.push({ space, prefix, limit: Number.MAX_SAFE_INTEGER });
    }
    const mark = skipped ? skipped.mark : this.mark;
    return { gate, mark, taking: new Map(taking), arrivals, joining, pageSize, known };
  }

  /** Gives the free places to those in line and then, if that empties it, to the arrivals. */
  settle(look: Look, sight: Sight, admit: (runId: string, place: Place) => void): Next {
    const { line, limit, now } = sight;
    const { skipped } = this;
    this.skipped = undefined;
    this.hasLine = line.length > 0 || skipped !== undefined;
    if (!look.gate) {
      this.gate ??= line[0]?.gate;
      return line[0] ? "look" : { dueAt: undefined };
    }
    if (look.known && look.known.limit !== limit) {
      this.doubt();
      return "look";
    }
    const free = look.known ?? new FreePlaces(look.gate, sight, look.taking.keys());
    if (!look.known) this.known = free.overhangs ? undefined : free;
    const { room } = free;
    const admitting = new Set(look.taking.values());
    let unserved = skipped !== undefined;
    for (const queued of line) {
      const { runId, gate } = queued;
      if (admitting.has(runId)) continue;
      if (!sight.isServed(queued) || this.failed.has(runId)) unserved = true;
      else if (!agree(gate, look.gate)) return this.changeTerms(look, free, gate);
      else if (free.room > 0) admit(runId, this.take(runId, free));
      else break;
    }
    const more = line.length === look.pageSize && free.room > 0;
    this.letIn(look, free, !more && !unserved);
    if (more && unserved) this.skipped = { after: (line.at(-1) as InLine).key, mark: look.mark };
    if (more) return "look";
    if (this.hasLine && (look.taking.size > 0 || free.room < room)) return "wait";
    this.failed.clear();
    if (!this.hasLine) return { dueAt: undefined };
    return { dueAt: room > 0 ? now + UNSERVED_MS : free.soonestAt };
  }

  /** Forgets what only a read could settle. The mark's record falls due again. */
  fail(error: unknown): void {
    this.mark = this.skipped = undefined;
    for (const arrival of this.arrivals.splice(0)) this.turnAway(arrival, { error });
  }

  private changeTerms(look: Look, free: FreePlaces, gate: Gate): Next {
    this.letIn(look, free, false);
    this.gate = gate;
    this.doubt();
    return "look";
  }

  private letIn(look: Look, free: FreePlaces, lineIsDone: boolean): void {
    for (const arrival of this.arrivals.splice(0, look.arrivals).sort((a, b) => b.priority - a.priority)) {
      if (lineIsDone && look.joining === 0 && free.room > 0 && agree(arrival.gate, look.gate))
        arrival.answer(this.take(arrival.runId, free));
      else this.turnAway(arrival);
    }
  }

  private turnAway(arrival: Arrival, failure?: { error: unknown }): void {
    this.joining++;
    arrival.answer(undefined, failure);
  }

  private take(runId: string, free: FreePlaces): Place {
    const place = free.next();
    this.taking.set(place.index, runId);
    return place;
  }
}
