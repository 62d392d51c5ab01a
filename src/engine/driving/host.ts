// Drives one execution: shows it the journal, one delivery a turn, and carries its commands back.
import type { ArgsOf, OwnedCommand, ResultOf } from "../../kernel/decide.ts";
import type { JournalEvent } from "../../kernel/events.ts";
import { currentHistory } from "../../kernel/rewind.ts";
import { mayWork, type RunState } from "../../kernel/state.ts";
import { decode } from "../../values/codec.ts";
import { StepwellError } from "../../values/errors.ts";
import { toFailure } from "../../values/failure.ts";
import { narrowed } from "../catalog.ts";
import type { Core } from "../core.ts";
import type { Entry } from "../entry.ts";
import type { Resident } from "../resident.ts";
import type { Execution, Host, Mismatch } from "../workflow.ts";
import type { StepPlan } from "./attempt.ts";
import { Fifo } from "./fifo.ts";
import { isDelivered } from "./history.ts";
import { reportBlocked } from "./report-blocked.ts";
import { Steps } from "./steps.ts";

/** After one of these, the code begins again from the top. */
const RESTARTS = new Set(["run.continued", "run.retried", "run.prepared"]);

export class RunHost implements Host {
  readonly core: Core;
  readonly steps: Steps;
  queued = false;
  position = -1;
  /** The claim that its commands act under. */
  epoch: number;
  /** The execution has been shown every event before this one. */
  shownSeq: number;
  private readonly resident: Resident;
  private execution?: Execution;
  private dropped = false;

  private readonly unshown = new Fifo<JournalEvent>();
  private readonly undelivered = new Fifo<JournalEvent>();
  /** The execution has asked for something since its last flush. */
  private asking = false;
  /** The `wokenSeq` for which the kernel was last told that the execution caught up, and that it is idle. */
  private told = { caughtUp: -1, idle: -1 };
  private stopGrace?: () => void;
  private blockedOn?: string;

  /** `uncommitted` are the run's events that are not on disk yet. */
  constructor(resident: Resident, uncommitted: JournalEvent[]) {
    const { state, core } = resident;
    this.resident = resident;
    this.core = core;
    this.steps = new Steps(this);
    this.epoch = state.epoch;
    this.shownSeq = state.seq;
    try {
      const opening = state.start.unprepared ? this.prepare() : this.open(uncommitted);
      opening?.catch((error) => this.failToOpen(error));
    } catch (error) {
      this.failToOpen(error);
    }
  }

  get state(): RunState {
    return this.resident.state;
  }

  private get working(): boolean {
    return !this.dropped && !this.resident.loading && this.resident.mine && mayWork(this.state);
  }

  get mayStartSteps(): boolean {
    return this.working && !this.core.closing;
  }

  submit<C extends OwnedCommand>(
    command: C,
    args: ArgsOf<C>,
    done?: (result: ResultOf<C>) => void,
    facts?: Pick<Entry, "records" | "onStale">,
  ): void {
    if (!this.dropped)
      this.resident.submit({ command, args, host: this, epoch: this.epoch, resolve: done, ...facts });
  }

  runStep(plan: StepPlan, fresh: boolean): void {
    this.steps.add(plan, fresh);
  }

  nudge(): void {
    this.asking = true;
    this.poke();
  }

  poke(): void {
    this.core.turns.add(this);
  }

  add(event: JournalEvent): void {
    this.unshown.push(event);
  }

  /** Forgets the events from `seq` on, whose commit failed. */
  retract(seq: number): void {
    for (const event of this.unshown.takeAll()) if (event.seq < seq) this.unshown.push(event);
    this.told = { caughtUp: -1, idle: -1 };
  }

  /**
   * While no body runs, the execution is shown events ahead of their commit, so that "step N finished" and
   * "step N+1 started" share one. If that commit fails, the resident drops this host and the run replays.
   */
  show(): void {
    if (!this.execution || this.resident.loading) return;
    for (let event = this.unshown.peek(); event && !this.dropped; event = this.unshown.peek()) {
      if (event.seq >= this.resident.committedSeq && this.steps.running > 0) return;
      this.unshown.shift();
      this.shownSeq = event.seq + 1;
      // Another owner has moved the cursor, and it is quicker to read than to follow.
      const overtaken = event.kind === "run.claimed" && event.node !== this.core.id && this.state.cursor;
      if (overtaken || RESTARTS.has(event.kind)) this.resident.dropHost("The run went on without this step.");
      else this.record(event);
    }
  }

  turn(): void {
    this.show();
    const { execution, state, resident } = this;
    if (this.dropped || resident.loading) return;
    if (this.working) {
      this.epoch = state.epoch;
      if (execution) this.work(execution);
    } else if (this.asking && state.blocked?.byCode) {
      // The code was only slow after all.
      this.asking = false;
      if (execution?.mismatch?.(this.undelivered.peek())?.step !== this.blockedOn) {
        resident.submit({ command: "unblock", args: undefined });
      }
    } else if (this.asking && state.awakeSince === undefined && !state.end) {
      this.asking = false;
      resident.submit({ command: "wake", args: undefined });
    }
    const leaving = this.core.closing
      ? this.steps.busy === 0 && !this.queued
      : state.paused && this.steps.running === 0;
    if (leaving && resident.mine) resident.release();
  }

  drop(reason: string): void {
    this.dropped = true;
    this.stopGrace?.();
    this.execution?.drop();
    this.steps.drop(() => new StepwellError("cancelled", reason));
  }

  private record(event: JournalEvent): void {
    this.steps.record(event);
    this.execution?.record(event);
    if (isDelivered(event)) this.undelivered.push(event);
  }

  private work(execution: Execution): void {
    this.asking = false;
    const waiting = execution.flush();
    this.steps.start();
    const next = this.undelivered.peek();
    if (next) {
      const before = this.position;
      this.position = next.seq;
      if (execution.deliver(next)) {
        this.undelivered.shift();
        this.suspect(undefined);
        this.poke();
        return;
      }
      this.position = before;
    }
    const mismatch = execution.mismatch?.(next);
    this.suspect(mismatch);
    if (!next && !mismatch) this.report(waiting && this.steps.quiet);
  }

  private report(idle: boolean): void {
    const { wokenSeq, ops, caughtUp } = this.state;
    if (wokenSeq >= this.shownSeq || !this.working) return;
    const what = idle ? "idle" : "caughtUp";
    if (this.told[what] === wokenSeq || !(idle || (ops.racing > 0 && !caughtUp))) return;
    this.told[what] = wokenSeq;
    this.submit("catchUp", { position: this.shownSeq - 1, idle });
  }

  private suspect(mismatch: Mismatch | undefined): void {
    this.stopGrace?.();
    this.stopGrace = undefined;
    if (mismatch?.graceMs === undefined) return;
    this.stopGrace = this.core.clock.after(mismatch.graceMs, () => {
      this.blockedOn = mismatch.step;
      const { reason } = mismatch;
      if (this.working) this.submit("block", { reason }, () => reportBlocked(this.core, this.state, reason));
    });
  }

  /** A run that was started without its code has its input checked, and its limits set, by its first owner. */
  private async prepare(): Promise<void> {
    const { start } = this.state;
    const workflow = await this.core.catalog.findFor(start);
    const reopen = () => this.resident.host === this && this.resident.dropHost("");
    try {
      this.submit(
        "prepare",
        narrowed(await workflow.terms(decode(start.input), start.project), start),
        reopen,
      );
    } catch (error) {
      this.submit("finish", { status: "failed", error: toFailure(error) });
    }
  }

  private open(uncommitted: JournalEvent[]): Promise<void> | undefined {
    const { id, segmentSeq, unseen } = this.state;
    const { committedSeq } = this.resident;
    if (unseen) return this.begin([], [...unseen]);
    const recent = uncommitted.filter((event) => event.seq >= segmentSeq);
    if (segmentSeq >= committedSeq) return this.begin(recent, []);
    const replay = (stored: JournalEvent[]) => this.begin(currentHistory(stored.concat(recent)), []);
    // A run that has only queued has one event, which its state holds.
    const started = this.state.start as JournalEvent;
    if (committedSeq === 1 && started.seq === 0) return replay([started]);
    return this.core.outage.outlast(() => this.core.reader.events(id, segmentSeq, committedSeq)).then(replay);
  }

  private begin(history: JournalEvent[], unseen: JournalEvent[]): Promise<void> | undefined {
    if (this.dropped) return undefined;
    const adopt = (execution: Execution) => {
      if (this.dropped) return execution.drop();
      this.execution = execution;
      for (const event of history) this.record(event);
      for (const event of unseen) this.undelivered.push(event);
      this.poke();
    };
    const opened = this.core.catalog.programOf(this.state.start).open(this);
    if (opened instanceof Promise) return opened.then(adopt);
    adopt(opened);
    return undefined;
  }

  private failToOpen(error: unknown): void {
    if (this.dropped || this.core.closing) return;
    const reason = `Its workflow could not be opened: ${toFailure(error).message}`;
    queueMicrotask(() => this.submit("block", { reason }, () => this.resident.dropHost(reason)));
  }
}
