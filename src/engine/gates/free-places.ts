// A gate has as many numbered places as its limit. Each is taken under a guard, so the limit is exact
// however many nodes admit at once, and however old this view of them is.
import type { Gate } from "../../kernel/events.ts";
import type { StoredRecord } from "../../store/store.ts";

/** A free place, whose record must still have the version `expect` when it is taken. */
export interface Place {
  gateId: string;
  index: number;
  expect: string | null;
}

export const indexOf = (placeKey: string) => Number(placeKey.slice(placeKey.indexOf("/") + 1));

export class FreePlaces {
  readonly limit: number;
  /** The limit was lowered, and a place beyond it is still in use. Guards alone then keep no count. */
  readonly overhangs: boolean;
  /** When time alone frees a place, if it does. */
  readonly soonestAt?: number;
  private readonly gateId: string;
  private readonly inUse: Set<number>;
  /** The versions of tickets that no longer count. */
  private readonly spent = new Map<number, string>();
  private at: number;

  /** `taking` may have no record yet. Each node looks from its own `first`, so that they seldom clash. */
  constructor(
    { id, periodMs }: Gate,
    { limit, places, now, first }: { limit: number; places: StoredRecord[]; now: number; first: number },
    taking: Iterable<number>,
  ) {
    this.gateId = id;
    this.limit = limit;
    this.inUse = new Set(taking);
    for (const { key, value, version } of places) {
      // A ticket says when it is spent in its value, since it is deleted only later.
      const spentAt = periodMs === undefined ? Infinity : Number(value);
      if (spentAt > now) this.inUse.add(indexOf(key));
      else this.spent.set(indexOf(key), version);
      if (spentAt > now && spentAt < (this.soonestAt ?? Infinity)) this.soonestAt = spentAt;
    }
    this.overhangs = [...this.inUse].some((index) => index >= limit);
    // With less room than free numbers, all nodes must want the same ones.
    this.at = this.overhangs ? 0 : first % limit;
  }

  get room(): number {
    return this.limit - this.inUse.size;
  }

  next(): Place {
    while (this.inUse.has(this.at)) this.at = (this.at + 1) % this.limit;
    this.inUse.add(this.at);
    return { gateId: this.gateId, index: this.at, expect: this.spent.get(this.at) ?? null };
  }

  free(index: number): void {
    this.inUse.delete(index);
  }
}
