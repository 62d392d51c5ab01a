// Time and randomness, which tests and the simulator replace.
import { randomBytes } from "node:crypto";

export interface Clock {
  now(): number;
  /**
   * Calls back once, no sooner than asked, and gives a way to cancel. A `routine` timer is a poll that
   * repeats for ever, so virtual time does not stop for it.
   */
  after(ms: number, callback: () => void, routine?: boolean): () => void;
  /** Calls back once every microtask has run. */
  soon(callback: () => void): void;
}

/** Gives so many random hexadecimal digits. */
export type RandomHex = (digits: number) => string;

/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: Date.now,
  soon: (callback) => void setImmediate(callback),
  after(ms, callback) {
    let timer: NodeJS.Timeout;
    const arm = (left: number) => {
      timer =
        left > MAX_TIMER_MS
          ? setTimeout(arm, MAX_TIMER_MS, left - MAX_TIMER_MS)
          : setTimeout(callback, Math.max(left, 0));
    };
    arm(ms);
    return () => clearTimeout(timer);
  },
};

export function sleep(clock: Clock, ms: number): Promise<void> {
  return new Promise((resolve) => clock.after(ms, resolve));
}

/** Settles as `work` does, or resolves after `ms`. */
export function atMost<T>(clock: Clock, ms: number, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(ms, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}

/** One call to the system serves about a hundred runs. */
export function pooledRandomHex(): RandomHex {
  let pool = Buffer.alloc(0);
  let used = 0;
  return (digits) => {
    const bytes = Math.ceil(digits / 2);
    if (used + bytes > pool.length) [pool, used] = [randomBytes(4096), 0];
    used += bytes;
    return pool.toString("hex", used - bytes, used).slice(0, digits);
  };
}

export class Ids {
  readonly hex: RandomHex;
  private readonly clock: Clock;
  private time = 0;
  private prefix = "";
  private count = Infinity;

  constructor(clock: Clock, hex: RandomHex) {
    this.clock = clock;
    this.hex = hex;
  }

  /** Ids sort in the order made, which keeps new rows together on disk and lines at gates fair. */
  run(): string {
    const now = this.clock.now();
    if (now > this.time || ++this.count >= 16 ** 3) {
      this.time = Math.max(now, this.time + 1);
      this.prefix = `run_${this.time.toString(16).padStart(11, "0")}`;
      this.count = 0;
    }
    return `${this.prefix}${this.count.toString(16).padStart(3, "0")}${this.hex(12)}`;
  }

  seed(): string {
    return this.hex(32);
  }
}
