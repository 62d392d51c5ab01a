// Group commit: every run's pending write shares one transaction.
import type { RecordWrite, RunWrite, Store, Write } from "../store/store.ts";
import type { Outage } from "./outage.ts";
import type { Clock } from "./runtime.ts";

export interface Writer {
  /** Called as the batch forms, so the write holds all that has gathered by then. */
  takeWrite(token: string): Write | undefined;
  /** True: on disk. False: a fence or guard refused it. An error: not written. */
  settle(outcome: boolean | Error): void;
  /** The database has been away for long. The write may still land. */
  stalled(error: Error): void;
}

/** May add to a transaction one write, with no run and no guard, that depends on the others in it. */
export type Escort = (
  writes: Write[],
  token: string,
) => { write: Write; settle(outcomes: (boolean | Error)[]): void } | undefined;

interface Pending {
  writer: Writer;
  write: Write;
}

/** While one batch is being written, the main thread prepares the other. */
const MAX_BATCHES_IN_FLIGHT = 2;
/** Below this, a second batch costs more in syncs than it gains in overlap. */
const MIN_OVERLAP_WRITES = 16;
const MAX_BATCH_WRITES = 500;
const MAX_BATCH_LENGTH = 8 << 20;

/** Keeps a run, or a guarded record, out of a batch in which another write names it. */
class Guards {
  private readonly guarded = new Map<string, boolean>();

  private readonly runs = new Set<string>();

  admit({ run, records }: Write): boolean {
    if ((run && this.runs.has(run.runId)) || (records.length > 0 && !this.admitRecords(records)))
      return false;
    if (run) this.runs.add(run.runId);
    return true;
  }

  private admitRecords(records: RecordWrite[]): boolean {
    const ids = records.map(({ space, key }) => `${space}\n${key}`);
    const clashes = records.some(({ expect }, index) => {
      const guarded = this.guarded.get(ids[index] as string);
      return guarded || (guarded === false && expect !== undefined);
    });
    if (!clashes)
      for (const [index, id] of ids.entries()) this.guarded.set(id, records[index]?.expect !== undefined);
    return !clashes;
  }
}

function lengthOf({ run, records }: Write): number {
  return records.reduce((sum, { value }) => sum + (value?.length ?? 0), run?.text?.length ?? 0);
}

export class Committer {
  escort?: Escort;
  private readonly store: Store;
  private readonly clock: Clock;
  private readonly outage: Outage;
  private readonly tokenPrefix: string;
  private tokens = 0;
  private waiting: Writer[] = [];
  private deferred: Pending[] = [];
  private readonly riders: Writer[] = [];
  private inFlight = 0;
  private writesInFlight = 0;
  private scheduled = false;

  constructor(store: Store, clock: Clock, outage: Outage, tokenPrefix: string) {
    this.store = store;
    this.clock = clock;
    this.outage = outage;
    this.tokenPrefix = tokenPrefix;
  }

  get idle(): boolean {
    return this.inFlight + this.waiting.length + this.deferred.length === 0;
  }

  enqueue(writer: Writer): void {
    this.waiting.push(writer);
    this.schedule();
  }

  /** Joins the next batch, but causes none. Its write must have no run and no guard. */
  ride(writer: Writer): void {
    this.riders.push(writer);
  }

  /**
   * Commits records that belong to no run, and gives their version, or nothing if a guard refused them.
   * To be recognised after a lost reply, a guarded write puts a record that stays, first.
   */
  write(records: RecordWrite[], run?: RunWrite): Promise<string | undefined> {
    return new Promise((resolve, reject) => {
      let version: string;
      this.enqueue({
        takeWrite(token) {
          version = token;
          return { token, run, records };
        },
        settle: (outcome) =>
          outcome instanceof Error ? reject(outcome) : resolve(outcome ? version : undefined),
        stalled: reject,
      });
    });
  }

  /** The flush comes after every microtask, so workflow code has asked for all that it is going to. */
  private schedule(): void {
    if (this.scheduled || this.waiting.length + this.deferred.length === 0) return;
    this.scheduled = true;
    this.clock.soon(this.flush);
  }

  private readonly flush = (): void => {
    this.scheduled = false;
    while (this.inFlight < MAX_BATCHES_IN_FLIGHT) {
      const count = this.waiting.length + this.deferred.length;
      if (count < (this.inFlight === 0 ? 1 : MIN_OVERLAP_WRITES)) return;
      // Two batches overlap best when they are of one size.
      const half = Math.ceil((count + this.writesInFlight) / 2);
      const batch = this.gather(Math.min(count < 2 * MIN_OVERLAP_WRITES ? count : half, MAX_BATCH_WRITES));
      if (batch.length === 0) continue;
      this.inFlight++;
      this.writesInFlight += batch.length;
      void this.commit(batch).then(() => {
        this.inFlight--;
        this.writesInFlight -= batch.length;
        this.schedule();
      });
    }
  };

  private gather(limit: number): Pending[] {
    const batch: Pending[] = [];
    const guards = new Guards();
    let length = 0;
    const offer = (pending: Pending) => {
      if (length < MAX_BATCH_LENGTH && batch.length < limit && guards.admit(pending.write)) {
        batch.push(pending);
        length += lengthOf(pending.write);
      } else {
        this.deferred.push(pending);
      }
    };
    for (const pending of this.deferred.splice(0)) offer(pending);
    let taken = 0;
    while (taken < this.waiting.length && batch.length < limit && length < MAX_BATCH_LENGTH) {
      const writer = this.waiting[taken++] as Writer;
      const write = writer.takeWrite(this.tokenPrefix + this.tokens++);
      if (write) offer({ writer, write });
    }
    this.waiting = this.waiting.slice(taken);
    for (const writer of batch.length > 0 ? this.riders.splice(0) : []) {
      const write = writer.takeWrite(this.tokenPrefix + this.tokens++);
      if (write) batch.push({ writer, write });
    }
    return batch;
  }

  /** `doubted`: an earlier try may have landed. Trying again is safe, because the fences refuse a repeat. */
  private async commit(batch: Pending[], doubted = false): Promise<void> {
    const writes = batch.map(({ write }) => write);
    const escort = this.escort?.(writes, this.tokenPrefix + this.tokens++);
    if (escort) writes.push(escort.write);
    let tries = 0;
    let outcomes: (boolean | Error)[];
    try {
      outcomes = await this.outage.outlast(
        () => {
          doubted ||= tries++ > 0;
          return this.store.commit(writes);
        },
        (error) => this.stall(batch, error),
      );
    } catch (error) {
      if (batch.length > 1 && !this.outage.abandoned) {
        // One bad write must not fail the others.
        const half = Math.ceil(batch.length / 2);
        await this.commit(batch.slice(0, half), doubted);
        return this.commit(batch.slice(half), doubted);
      }
      outcomes = batch.map(() => error as Error);
    }
    if (doubted) {
      const check = async (outcome: boolean | Error, index: number) =>
        outcome === true || (await this.landed(writes[index] as Write)) || outcome;
      outcomes = await Promise.all(
        outcomes.map((outcome, index) => check(outcome, index).catch((error) => error)),
      );
    }
    escort?.settle(outcomes);
    // The other batch's runs are ready for their next commit. It goes first, so that the database is never idle.
    if (this.scheduled && batch.length >= MIN_OVERLAP_WRITES)
      await new Promise<void>((resolve) => this.clock.soon(resolve));
    for (let index = 0; index < batch.length; index++)
      batch[index]?.writer.settle(outcomes[index] as boolean | Error);
  }

  private landed({ token, run, records }: Write): Promise<boolean> {
    return this.outage.outlast(async () => {
      if (run?.text === undefined) return (await this.store.get(records.slice(0, 1)))[0]?.version === token;
      const [journal] = await this.store.journals([{ runId: run.runId, from: run.seq, maxLength: 0 }]);
      return journal?.chunks[0]?.text === run.text;
    });
  }

  private stall(batch: Pending[], error: Error): void {
    for (const { writer } of [...batch, ...this.deferred]) writer.stalled(error);
    for (const writer of this.waiting) writer.stalled(error);
  }
}
