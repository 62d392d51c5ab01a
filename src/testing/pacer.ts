// Decides when virtual time may move.
import { getEventListeners } from "node:events";
import { setTimeout as pause } from "node:timers/promises";
import type { Core } from "../engine/core.ts";
import type { Stage } from "./stage.ts";
import type { VirtualClock } from "./virtual-clock.ts";

/** Code with no real work in sight counts as hung after this much real time. */
const HUNG_MS = 1000;
/** The same for a body that listens to its signal, or whose step has hung before. */
const SURELY_HUNG_MS = 50;

export class Pacer {
  /** Calls of the test's own that are under way. */
  acting = 0;
  private readonly core: Core;
  private readonly clock: VirtualClock;
  private readonly stage: Stage;
  private readonly hungSteps = new Set<string>();
  private readonly hung = new WeakSet<object>();

  constructor(core: Core, clock: VirtualClock, stage: Stage) {
    this.core = core;
    this.clock = clock;
    this.stage = stage;
  }

  /**
   * Resolves once only time can move things on, or `isDone`. Time stands still during real work, until that
   * work has lasted as long as the next timer had to go: so a slow step still meets its timeout.
   */
  async rest(isDone: () => boolean): Promise<void> {
    const began = performance.now();
    let quietSince = began;
    for (let activity = this.stage.activity; ; await pause(1)) {
      await this.clock.settle();
      const now = performance.now();
      const patienceMs = this.patienceMs();
      if (patienceMs === Infinity || activity !== this.stage.activity) quietSince = now;
      activity = this.stage.activity;
      if (isDone() || now - began >= (this.clock.nextAt ?? Infinity) - this.clock.now()) return;
      if (now - quietSince < patienceMs) continue;
      for (const attempt of this.running()) {
        this.hung.add(attempt);
        this.hungSteps.add(attempt.plan.step.op);
      }
      return;
    }
  }

  /** Lets time pass, at this pace, until `work` settles. */
  async finish<T>(work: Promise<T>): Promise<T> {
    let done = false;
    const stop = () => {
      done = true;
    };
    work.then(stop, stop);
    for (await this.rest(() => done); !done; await this.rest(() => done))
      await this.clock.advance((this.clock.nextAt ?? this.clock.now()) - this.clock.now());
    return work;
  }

  private running() {
    const { bodies } = this.stage;
    for (const attempt of bodies) if (attempt.over) bodies.delete(attempt);
    // A body that awaits operations nested in it waits for the engine.
    const open = this.core.residents.active().flatMap(({ state }) => state.ops.values());
    const parents = new Set(open.map(({ parent }) => parent));
    return [...bodies].filter((attempt) => !this.hung.has(attempt) && !parents.has(attempt.plan.step.op));
  }

  private patienceMs(): number {
    const { realWork, tasks } = this.stage;
    if (realWork.underWay || this.acting + tasks.running > 0) return Infinity;
    const running = this.running();
    const inCode = this.core.residents.active().some(({ mine, state }) => mine && state.ops.size === 0);
    if (running.length === 0 && !inCode) return 0;
    if (realWork.sharedIo) return Infinity;
    const surely = running.every(
      ({ plan, signal }) => this.hungSteps.has(plan.step.op) || getEventListeners(signal, "abort").length > 0,
    );
    return surely && !inCode ? SURELY_HUNG_MS : HUNG_MS;
  }
}
