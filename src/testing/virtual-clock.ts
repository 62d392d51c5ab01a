import { setImmediate as nextTurn } from "node:timers/promises";
import TinyQueue from "tinyqueue";
import type { Clock } from "../engine/runtime.ts";

interface Timer {
  at: number;
  order: number;
  callback?: () => void;
}

const bySoonest = (a: Timer, b: Timer) => a.at - b.at || a.order - b.order;

function first(timers: TinyQueue<Timer>): Timer | undefined {
  while (timers.length > 0 && !timers.peek()?.callback) timers.pop();
  return timers.peek();
}

/** Time that moves only when told to. It needs a store whose calls settle at once, such as `MemoryStore`. */
export class VirtualClock implements Clock {
  private time: number;
  private made = 0;
  private pendingSoon = 0;
  private readonly timers = new TinyQueue<Timer>([], bySoonest);
  private readonly routines = new TinyQueue<Timer>([], bySoonest);

  constructor(start = Date.now()) {
    this.time = start;
  }

  now(): number {
    return this.time;
  }

  after(ms: number, callback: () => void, routine = false): () => void {
    const timer: Timer = { at: this.time + Math.max(0, Math.ceil(ms)), order: this.made++, callback };
    (routine ? this.routines : this.timers).push(timer);
    return () => {
      timer.callback = undefined;
    };
  }

  soon(callback: () => void): void {
    this.pendingSoon++;
    setImmediate(() => {
      this.pendingSoon--;
      callback();
    });
  }

  /** When the next timer is due, routine ones aside. */
  get nextAt(): number | undefined {
    return first(this.timers)?.at;
  }

  /** Resolves once all has happened that needs no time to pass. */
  async settle(): Promise<void> {
    do await nextTurn();
    while (this.pendingSoon > 0 || this.fireOne());
  }

  /** Stops at each timer on the way. A routine timer that is passed fires once, at the next stop. */
  async advance(ms: number): Promise<void> {
    const end = this.time + ms;
    await this.settle();
    while (this.time < end) {
      this.time = Math.min(this.nextAt ?? end, end);
      await this.settle();
    }
  }

  /** Moves from timer to timer until `work` settles. For work that waits on nothing but this clock. */
  async finish<T>(work: Promise<T>): Promise<T> {
    let done = false;
    const stop = () => {
      done = true;
    };
    work.then(stop, stop);
    for (await this.settle(); !done; await this.settle()) {
      const at = this.nextAt;
      if (at === undefined) throw new Error("The work is unfinished, and no timer is left to move it.");
      this.time = at;
    }
    return work;
  }

  private fireOne(): boolean {
    const timer = [first(this.timers), first(this.routines)].find((next) => next && next.at <= this.time);
    if (!timer?.callback) return false;
    const { callback } = timer;
    timer.callback = undefined;
    callback();
    return true;
  }
}
