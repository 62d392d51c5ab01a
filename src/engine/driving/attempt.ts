import { type AttemptResult, type Setback, timeoutFailure } from "../../kernel/commands/steps.ts";
import type { Retries, StepOpening } from "../../kernel/events.ts";
import type { Due } from "../../values/duration.ts";
import { toFailure, toThrown } from "../../values/failure.ts";
import type { Usage } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { priced } from "../prices.ts";
import type { Player } from "./turns.ts";

export interface StepPlan {
  step: StepOpening;
  retries: Retries;
  timeout?: Due;
  /** Set aside from the cost caps while an attempt runs. */
  reserveUsd?: number;
  /** True once the step's scope has ended, so that no further attempt is made. */
  abandoned?(): boolean;
  /** Called once the attempt is on disk. It gives its result to `attempt.finish`. */
  body(attempt: Attempt): void;
}

export interface AttemptOwner {
  readonly core: Core;
  readonly runId: string;
  /** Without a result, the attempt was aborted and there is nothing to record. */
  ended(attempt: Attempt, result?: AttemptResult): void;
  /** Counts the attempts that hold a permit. */
  busy: number;
}

/** One attempt of a step on this node: its permit, clock and abort signal. */
export class Attempt implements Player {
  readonly plan: StepPlan;
  /** From 1. Zero until the attempt is on disk. */
  number = 0;
  /** It has finished, timed out or been aborted. Whatever its body does now is ignored. */
  over = false;
  queued = false;
  /** For adapters with rules of their own on errors: has the last word on a failure or a timeout. It never throws. */
  revise?: (setback: Setback) => Setback | Promise<Setback>;
  private readonly owner: AttemptOwner;

  private controller?: AbortController;
  private abortReason?: unknown;
  private suspended = false;
  private usedMs = 0;
  private resumedAt = 0;
  private stopClock?: () => void;
  private onSettled?: () => void;
  private waiting?: Set<() => void>;

  /** The caller has taken a permit for it. */
  constructor(owner: AttemptOwner, plan: StepPlan) {
    this.owner = owner;
    this.plan = plan;
    owner.busy++;
  }

  /** Made on demand, since most bodies never ask. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.abortReason) this.controller.abort(this.abortReason);
    return this.controller.signal;
  }

  run(number: number): void {
    this.number = number;
    this.resumedAt = this.owner.core.clock.now();
    this.owner.core.turns.add(this);
    try {
      this.plan.body(this);
    } catch (error) {
      this.finish({ error: toFailure(error) });
    }
  }

  /** The timer is set only now, since a body that is already done needs none. */
  turn(): void {
    if (!this.over && !this.stopClock && !(this.suspended && this.clockPauses)) this.startClock();
  }

  /** It counts even after the attempt is over, since the tokens were spent all the same. */
  spend(reported: Usage): void {
    const { core, runId } = this.owner;
    const args = {
      op: this.plan.step.op,
      attempt: this.number,
      usage: priced(reported, core.settings.prices),
    };
    core.residents.visit(runId).submit({ command: "spend", args });
  }

  /** Resolves with what `submit` reports or, since a dropped command reports nothing, when the attempt is aborted. */
  until<T>(submit: (done: (result: T) => void) => void): Promise<T | undefined> {
    if (this.over) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const abandon = () => resolve(undefined);
      this.waiting ??= new Set();
      this.waiting.add(abandon);
      submit((result) => {
        this.waiting?.delete(abandon);
        resolve(result);
      });
    });
  }

  finish(result: AttemptResult): void {
    if (this.over) this.onSettled?.();
    else this.end(result);
  }

  /** While the body awaits operations nested in it, it holds no permit and its timeout does not run. */
  suspend(): void {
    if (this.over || this.suspended) return;
    if (this.clockPauses) {
      this.stopClock?.();
      this.stopClock = undefined;
      this.usedMs += this.owner.core.clock.now() - this.resumedAt;
    }
    this.releasePermit();
  }

  resume(): void {
    if (this.over || !this.suspended) return;
    this.suspended = false;
    this.owner.busy++;
    this.owner.core.permits.takeBack();
    if (this.clockPauses) this.resumedAt = this.owner.core.clock.now();
    if (!this.stopClock) this.startClock();
  }

  abort(reason: unknown, result?: AttemptResult): void {
    if (this.over) return;
    if (this.number > 0 && !this.suspended)
      this.onSettled = this.owner.core.lingering.add(this.owner.runId, this.plan.step.op);
    this.abortReason = reason;
    this.end(result);
    this.controller?.abort(reason);
    for (const abandon of this.waiting ?? []) abandon();
  }

  /** A fixed time to end by does not. */
  private get clockPauses(): boolean {
    return this.plan.timeout !== undefined && "ms" in this.plan.timeout;
  }

  private startClock(): void {
    const { timeout, step } = this.plan;
    if (!timeout) return;
    const { clock } = this.owner.core;
    const totalMs = "ms" in timeout ? timeout.ms : timeout.at - this.resumedAt;
    this.stopClock = clock.after(this.resumedAt + totalMs - this.usedMs - clock.now(), () => {
      const error = timeoutFailure(step.name, totalMs);
      // A fixed time that has passed would end every retry too.
      this.abort(toThrown(error), { error, timedOut: true, final: "at" in timeout });
    });
  }

  private releasePermit(): void {
    if (this.suspended) return;
    this.suspended = true;
    this.owner.busy--;
    this.owner.core.permits.release();
  }

  private end(result?: AttemptResult): void {
    this.over = true;
    this.stopClock?.();
    this.owner.ended(this, result);
    this.releasePermit();
  }
}
