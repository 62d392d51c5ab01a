import { isUnavailable } from "../../store/errors.ts";
import type { StoredRecord } from "../../store/store.ts";
import type { Core } from "../core.ts";

export interface LaneSpec {
  spaces: string[];
  /** Only keys that begin with one of these. Absent: all. */
  prefixes?(): string[] | undefined;
  /** How long a taken record is left to this node before another may take it. */
  leaseMs: number;
  /** How many records it can take now. */
  room?(): number;
  /** Must delete the record or put it anew. Otherwise it is handled again once its lease is up. */
  handle?(record: StoredRecord): Promise<unknown>;
  /** In place of `handle`, for all that one take gave. */
  handleAll?(records: StoredRecord[]): Promise<unknown>;
  /** Look whenever another process has written, not only on the regular poll. */
  prompt?: boolean;
  /** Its records hold users' values, so few are taken at a time. */
  large?: boolean;
}

const MAX_TAKE = 250;
/** Postgres gives a take as one string, and so many of the largest values still fit in one of V8's. */
const MAX_LARGE_TAKE = 12;

/** Takes due records from some spaces, and hands each to a handler. */
export class Lane {
  readonly spec: LaneSpec;
  /** More is due than there was room for. */
  backlogged = false;
  private readonly core: Core;
  private timer?: { at: number; cancel(): void };
  private looking?: Promise<void>;
  private again = false;

  constructor(core: Core, spec: LaneSpec) {
    this.core = core;
    this.spec = spec;
  }

  /** Has the lane look no later than `at`. */
  wakeAt(at: number): void {
    const { clock, closing } = this.core;
    if (closing || (this.timer && this.timer.at <= at)) return;
    this.stop();
    const fire = () => {
      this.timer = undefined;
      void this.look();
    };
    if (at <= clock.now()) fire();
    else this.timer = { at, cancel: clock.after(at - clock.now(), fire) };
  }

  roomFreed(): void {
    // Later, since this is called in the middle of a run's bookkeeping.
    if (this.backlogged && !this.again) {
      this.again = true;
      this.core.clock.soon(() => this.look());
    }
  }

  stop(): void {
    this.timer?.cancel();
    this.timer = undefined;
  }

  look(): Promise<void> {
    this.again = true;
    this.looking ??= this.lookWhileAsked();
    return this.looking;
  }

  private async lookWhileAsked(): Promise<void> {
    do {
      // Also lets `look` note this promise before the loop can end.
      await undefined;
      this.again = false;
      try {
        for (const prefix of this.spec.prefixes?.() ?? [undefined]) await this.take(prefix);
      } catch (error) {
        // The regular poll tries again.
        if (!isUnavailable(error)) this.core.chores.trouble(error);
      }
    } while (this.again && !this.core.closing);
    this.looking = undefined;
  }

  private async take(prefix: string | undefined): Promise<void> {
    const { core } = this;
    const { spaces, leaseMs, room, handle, handleAll, large } = this.spec;
    if (core.closing || spaces.length === 0) return;
    const limit = Math.min(room?.() ?? MAX_TAKE, large ? MAX_LARGE_TAKE : MAX_TAKE);
    if (limit <= 0) {
      this.backlogged = true;
      return;
    }
    const now = core.clock.now();
    const { records, nextDueAt } = await core.store.take({ spaces, prefix, now, leaseMs, limit });
    const more = records.length === limit;
    this.backlogged = more;
    if (handle) await Promise.all(records.map((record) => handle(record).catch(core.chores.trouble)));
    else if (records.length > 0) await handleAll?.(records);
    if (more) this.again = true;
    // A due record that was not given is in another node's hands.
    else if (nextDueAt !== null) this.wakeAt(Math.max(nextDueAt, now + 1));
  }
}
