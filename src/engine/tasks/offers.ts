// Claims that wait for tasks. Those that want the same types share one line, and so one look at the store.
import { taskSpace } from "../../kernel/records.ts";
import type { Taken } from "../../store/store.ts";
import type { Core } from "../core.ts";
import type { Cutoff } from "../cutoff.ts";
import type { Filter, Taker, TaskRef, Waiting } from "./takers.ts";
import { TASK_TYPE_SPACE, taskSpacesOf } from "./task-types.ts";

/** How long a taken offer is hidden from other nodes while this one leases it. */
const TAKE_MS = 2000;
const MAX_TAKE = 500;

interface Waiter {
  taker: Taker;
  /** It leaves after the next look, whatever that finds. */
  late: boolean;
  leave(error?: Error): void;
}

class Line implements Waiting {
  readonly project: string;
  readonly types?: string[];
  private readonly core: Core;
  /** Absent: every type. */
  private readonly spaces?: string[];
  private readonly ended: () => void;
  /** In the order that they came. */
  private readonly waiters = new Set<Waiter>();
  private readonly listening = new Map<string, () => void>();
  private looking = false;
  private again = false;
  private hints = 0;
  /** When the first offer that the last look left in the store falls due. A hint voids it. */
  private drainedUntil = -Infinity;

  constructor(core: Core, { project, types }: Filter, ended: () => void) {
    this.core = core;
    this.project = project;
    this.types = types;
    this.spaces = types?.map((type) => taskSpace(project, type));
    this.ended = ended;
    this.listen(this.spaces ?? [TASK_TYPE_SPACE]);
    core.takers.waiting.add(this);
  }

  get drained(): boolean {
    return this.core.clock.now() < this.drainedUntil && !this.core.closing;
  }

  join(taker: Taker, waitMs: number, signal: Cutoff | undefined): Promise<void> {
    return new Promise((resolve, reject) => {
      const quit = () => waiter.leave();
      const expire = () => {
        waiter.late = true;
        this.look();
      };
      const cancel = waitMs > 0 ? this.core.clock.after(waitMs, expire) : undefined;
      const waiter: Waiter = {
        taker,
        late: waitMs === 0,
        leave: (error) => {
          cancel?.();
          signal?.removeEventListener("abort", quit);
          this.waiters.delete(waiter);
          this.endIfIdle();
          if (error) reject(error);
          else resolve();
        },
      };
      signal?.addEventListener("abort", quit);
      this.waiters.add(waiter);
      // Nobody is told that there is nothing without a look, since a hint may be on its way.
      if (waiter.late || !this.drained) this.look();
    });
  }

  give(task: TaskRef): boolean {
    const [waiter] = this.waiters;
    if (!waiter || this.looking || !this.drained) return false;
    waiter.taker.take(task);
    waiter.leave();
    return true;
  }

  private listen(spaces: string[]): void {
    for (const space of spaces) {
      if (!this.listening.has(space)) this.listening.set(space, this.core.chores.listen(space, this.hinted));
    }
  }

  /** A drained line stays for the next claim, until a hint. The regular poll is one. */
  private endIfIdle(): void {
    if (this.looking || this.drained || this.waiters.size > 0) return;
    for (const stop of this.listening.values()) stop();
    this.listening.clear();
    if (this.core.takers.waiting.delete(this)) this.ended();
  }

  private readonly hinted = (): void => {
    this.hints++;
    this.drainedUntil = -Infinity;
    this.look();
  };

  private look(): void {
    this.again = true;
    if (!this.looking) void this.lookWhileAsked();
  }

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
    const wanted = waiters.reduce((sum, { taker }) => sum + taker.room, 0);
    const limit = Math.min(wanted, MAX_TAKE);
    const { hints } = this;
    const { records: offers, nextDueAt } = await this.take(limit);
    const more = offers.length === MAX_TAKE;
    this.drainedUntil = hints === this.hints && offers.length < limit ? (nextDueAt ?? Infinity) : -Infinity;
    this.again ||= more;
    // Those who came meanwhile get what was taken for any that have left.
    const asked = new Set(waiters);
    for (const waiter of this.waiters) {
      const share = offers.splice(0, waiter.taker.room);
      for (const { value } of share) waiter.taker.take(JSON.parse(value));
      const isOver = (waiter.late && !more && asked.has(waiter)) || this.core.closing;
      if (share.length > 0 || isOver) waiter.leave();
    }
  }

  private async take(limit: number): Promise<Taken> {
    const { core } = this;
    const spaces = core.closing ? [] : (this.spaces ?? (await taskSpacesOf(core.reader, this.project)));
    if (spaces.length === 0) return { records: [], nextDueAt: null };
    this.listen(spaces);
    const take = () => core.store.take({ spaces, now: core.clock.now(), leaseMs: TAKE_MS, limit });
    return core.outage.patiently(take);
  }
}

const keyOf = ({ project, types }: Filter) => JSON.stringify([project, types]);

export class Offers {
  private readonly core: Core;
  private readonly lines = new Map<string, Line>();

  constructor(core: Core) {
    this.core = core;
  }

  /** As far as this node has heard, no such task is on offer. */
  areDrained(filter: Filter): boolean {
    return this.lines.get(keyOf(filter))?.drained === true;
  }

  /** Gives the taker tasks, most urgent first: none only when the wait has ended. */
  async fill(taker: Taker, waitMs: number, signal?: Cutoff): Promise<void> {
    if (signal?.aborted) return;
    const key = keyOf(taker);
    const line = this.lines.get(key) ?? new Line(this.core, taker, () => this.lines.delete(key));
    this.lines.set(key, line);
    return line.join(taker, waitMs, signal);
  }
}
