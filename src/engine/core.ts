import { MAX_CALM_CRASHES } from "../kernel/records.ts";
import { type RunState, rootOf } from "../kernel/state.ts";
import type { Store } from "../store/store.ts";
import { hasCode } from "../values/errors.ts";
import { Catalog } from "./catalog.ts";
import { Chores } from "./chores/chores.ts";
import { Committer } from "./committer.ts";
import { Lingering } from "./driving/lingering.ts";
import { Permits } from "./driving/permits.ts";
import { Turns } from "./driving/turns.ts";
import { Gates } from "./gates/gates.ts";
import { KeyedQueue } from "./keyed-queue.ts";
import { join, leave } from "./membership.ts";
import { engineClosed, Outage } from "./outage.ts";
import { Places } from "./places.ts";
import { Reader } from "./reader.ts";
import { Residents } from "./residents.ts";
import { atMost, type Clock, Ids, sleep } from "./runtime.ts";
import type { Settings } from "./settings.ts";
import { Takers } from "./tasks/takers.ts";
import { TaskTypes } from "./tasks/task-types.ts";
import type { Tracer } from "./tracer.ts";

/** After the grace, how long a closing engine tries to record what it hands back. */
const HAND_BACK_MS = 5000;

/** One node: the parts that every driver and surface works through. */
export class Core {
  readonly id: string;
  readonly store: Store;
  readonly settings: Settings;
  /** On the database's time, so that nodes agree whatever their own clocks say. */
  readonly clock: Clock;
  readonly ids: Ids;
  readonly outage: Outage;
  readonly reader: Reader;
  readonly committer: Committer;
  readonly residents = new Residents(this);
  readonly places = new Places(this);
  readonly catalog: Catalog;
  readonly chores: Chores;
  readonly gates: Gates;
  readonly permits: Permits;
  readonly lingering: Lingering;
  readonly turns: Turns;
  readonly taskTypes = new TaskTypes();
  readonly takers = new Takers();
  /** Orders this node's own work on one topic, key or gate, which would otherwise only conflict. */
  readonly queues = new KeyedQueue();
  /** With `drive: "started"`, the roots of the trees that it drives. */
  readonly roots?: Set<string>;
  /** Called when closing begins, for whatever was started on top of this node. */
  readonly onClose: (() => unknown)[] = [];
  /** Called once every run has been handed back, while the store is still open. */
  readonly onClosed: (() => unknown)[] = [];
  tracer?: Tracer;
  /** Rises whenever another process may have written. */
  changes = 0;
  /** Runs that this node owns and that are not idle. */
  working = 0;
  closing = false;
  /** The grace is over. Until then, the steps that are finishing may still use the engine. */
  private refusing = false;
  private closed?: Promise<void>;

  constructor(store: Store, settings: Settings) {
    const { clock, randomHex } = settings;
    this.store = store;
    this.settings = settings;
    this.clock = {
      now: () => clock.now() + store.clockOffsetMs,
      after: (ms, callback, routine) => clock.after(ms, callback, routine),
      soon: (callback) => clock.soon(callback),
    };
    this.ids = new Ids(this.clock, randomHex);
    this.id = `node_${randomHex(12)}`;
    this.roots = settings.drivesAll ? undefined : new Set();
    this.outage = new Outage(clock, this.report);
    this.reader = new Reader(store, this.outage);
    this.committer = new Committer(store, clock, this.outage, this.id.slice(5));
    this.permits = new Permits(settings.maxConcurrentSteps);
    this.lingering = new Lingering(clock, (runId) => this.residents.peek(runId)?.host?.poke());
    this.turns = new Turns(clock, this.report);
    this.catalog = new Catalog(this, settings.workflows);
    this.chores = new Chores(this);
    this.gates = new Gates(this);
  }

  readonly report = (error: unknown): void => {
    if (!hasCode(error, "engine_closed")) this.settings.onError(error);
  };

  /** The node is working once this resolves. */
  async start(): Promise<void> {
    await this.catalog.publish();
    if (!this.settings.passing) await join(this);
    await this.chores.start();
  }

  checkOpen(): void {
    if (this.refusing) throw engineClosed();
  }

  /** With `drive: "started"`, adds a tree to those that this node drives. */
  takeOn(rootId: string): void {
    if (!this.settings.passing) this.roots?.add(rootId);
  }

  drives(state: RunState): boolean {
    return (
      !this.closing &&
      this.catalog.programs.has(state.start.program) &&
      (this.roots?.has(rootOf(state)) ?? true)
    );
  }

  get room(): number {
    return this.settings.maxConcurrentSteps - this.working;
  }

  /** Whether to claim a run in the commit that wakes it, which must not put it ahead of a backlog. */
  wants(state: RunState): boolean {
    return (
      this.room > 0 &&
      !this.chores.ready.backlogged &&
      state.crashes <= MAX_CALM_CRASHES &&
      this.drives(state)
    );
  }

  countWorking(by: 1 | -1): void {
    this.working += by;
    if (by < 0) this.chores.ready.roomFreed();
  }

  close(graceMs: number): Promise<void> {
    this.closed ??= this.shutDown(graceMs);
    return this.closed;
  }

  private async shutDown(graceMs: number): Promise<void> {
    this.closing = true;
    this.chores.stop();
    const owned = () => this.residents.active().filter((resident) => resident.mine);
    for (const resident of owned()) resident.host?.poke();
    await Promise.allSettled(this.onClose.map((stop) => stop()));
    await this.until(graceMs, () => owned().length === 0);
    this.refusing = true;
    for (const resident of owned()) resident.release();
    const isDone = () =>
      this.committer.idle && this.chores.idle && !this.residents.active().some(({ busy }) => busy);
    if ((await this.until(HAND_BACK_MS, isDone)) && !this.settings.passing) {
      await atMost(this.clock, HAND_BACK_MS, leave(this)).catch(this.report);
    }
    await Promise.allSettled(this.onClosed.map((finish) => finish()));
    this.outage.abandoned = true;
    this.residents.close(engineClosed());
    this.lingering.close();
    await this.store.close();
  }

  private async until(limitMs: number, isDone: () => boolean): Promise<boolean> {
    const giveUpAt = this.clock.now() + limitMs;
    for (let pauseMs = 1; !isDone() && this.clock.now() < giveUpAt; pauseMs = Math.min(pauseMs * 2, 20)) {
      await sleep(this.clock, pauseMs);
    }
    return isDone();
  }
}
