// Claims that wait for tasks. Those that want the same types share one line, and so one look at the store.
import { taskSpace } from "../../kernel/records.ts";
import type { StoredRecord } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { TASK_TYPE_SPACE, taskSpacesOf } from "./task-types.ts";

/** How long a taken offer is hidden from other nodes while this one leases it. */
const TAKE_MS = 2000;
const MAX_TAKE = 500;

export interface Want {
  max: number;
  waitMs: number;
  /** Ends the wait with nothing. */
  signal?: AbortSignal;
}

interface Waiter {
  max: number;
  /** It leaves after the next look, whatever that finds. */
  late: boolean;
  leave(offers: StoredRecord[] | Error): void;
}

class Line {
  private readonly core: Core;
  private readonly project: string;
  /** Absent: every type. */
  private readonly spaces?: string[];
  private readonly ended: () => void;
  /** In the order that they came. */
  private readonly waiters = new Set<Waiter>();
  private readonly listening = new Map<string, () => void>();
  private looking = false;
  private again = false;

  constructor(core: Core, project: string, types: string[] | undefined, ended: () => void) {
    this.core = core;
    this.project = project;
    this.spaces = types?.map((type) => taskSpace(project, type));
    this.ended = ended;
    this.listen(this.spaces ?? [TASK_TYPE_SPACE]);
  }

  join({ max, waitMs, signal }: Want): Promise<StoredRecord[]> {
    return new Promise((resolve, reject) => {
      const quit = () => waiter.leave([]);
      const expire = () => {
        waiter.late = true;
        this.look();
      };
      const cancel = waitMs > 0 ? this.core.clock.after(waitMs, expire) : undefined;
      const waiter: Waiter = {
        max,
        late: waitMs === 0,
        leave: (offers) => {
          cancel?.();
          signal?.removeEventListener("abort", quit);
          this.waiters.delete(waiter);
          this.endIfIdle();
          if (offers instanceof Error) reject(offers);
          else resolve(offers);
        },
      };
      signal?.addEventListener("abort", quit);
      this.waiters.add(waiter);
      this.look();
    });
  }

  private listen(spaces: string[]): void {
    for (const space of spaces) {
      if (!this.listening.has(space)) this.listening.set(space, this.core.chores.listen(space, this.look));
    }
  }

  private endIfIdle(): void {
    if (this.looking || this.waiters.size > 0) return;
    for (const stop of this.listening.values()) stop();
    this.ended();
  }

  private readonly look = (): void => {
    this.again = true;
    if (!this.looking) void this.lookWhileAsked();
  };

  private async lookWhileAsked(): Promise<void> {
    this.looking = true;
    // Lets all the offers of one commit, and the claims of one turn, gather.
    await undefined;
    try {
      while (this.again && this.waiters.size > 0) {
        this.again = false;
        await this.share([...this.waiters]);
      }
    } catch (error) {
      for (const waiter of this.waiters) waiter.leave(error as Error);
    }
    this.looking = false;
    this.endIfIdle();
  }

  private async share(waiters: Waiter[]): Promise<void> {
    const wanted = waiters.reduce((sum, { max }) => sum + max, 0);
    const offers = await this.take(Math.min(wanted, MAX_TAKE));
    const more = offers.length === MAX_TAKE;
    this.again ||= more;
    for (const waiter of waiters) {
      if (!this.waiters.has(waiter)) continue;
      const share = offers.splice(0, waiter.max);
      if (share.length > 0 || (waiter.late && !more) || this.core.closing) waiter.leave(share);
    }
  }

  private async take(limit: number): Promise<StoredRecord[]> {
    const { core } = this;
    if (core.closing) return [];
    const spaces = this.spaces ?? (await taskSpacesOf(core.reader, this.project));
    if (spaces.length === 0) return [];
    this.listen(spaces);
    const take = () => core.store.take({ spaces, now: core.clock.now(), leaseMs: TAKE_MS, limit });
    return (await core.outage.patiently(take)).records;
  }
}

export class Offers {
  private readonly core: Core;
  private readonly lines = new Map<string, Line>();

  constructor(core: Core) {
    this.core = core;
  }

  /** Up to `max` offers, most urgent first: none only when the wait has ended. */
  async take(project: string, types: string[] | undefined, want: Want): Promise<StoredRecord[]> {
    if (want.signal?.aborted) return [];
    const sorted = types && [...new Set(types)].sort();
    const key = JSON.stringify([project, sorted]);
    const line = this.lines.get(key) ?? new Line(this.core, project, sorted, () => this.lines.delete(key));
    this.lines.set(key, line);
    return line.join(want);
  }
}
