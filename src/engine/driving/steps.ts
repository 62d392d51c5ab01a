import { type BudgetFacts, mustWait, sharesCap, unsharedBudget } from "../../kernel/commands/caps.ts";
import type { AttemptResult } from "../../kernel/commands/steps.ts";
import type { ResultOf } from "../../kernel/decide.ts";
import { isCancelled, isSettled, type JournalEvent } from "../../kernel/events.ts";
import { budgetsOf, type RecordChange } from "../../kernel/records.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import { Attempt, type AttemptOwner, type StepPlan } from "./attempt.ts";
import { loadBudgets } from "./budgets.ts";
import { Fifo } from "./fifo.ts";
import type { RunHost } from "./host.ts";
import { reserve } from "./reservations.ts";

const RESERVE_AGAIN_MS = 50;

interface Entry {
  plan: StepPlan;
  fresh: boolean;
  attempt?: Attempt;
}

/** Makes the attempts of one execution's steps, each when it is due and a permit is free. */
export class Steps implements AttemptOwner {
  readonly core: Core;
  readonly runId: string;
  /** Attempts from the moment that they are submitted until they are over. */
  running = 0;
  busy = 0;
  private readonly host: RunHost;
  private readonly entries = new Map<string, Entry>();
  private readonly due = new Fifo<Entry>();
  /** Due, but behind a body that was aborted and still runs. */
  private held: Entry[] = [];
  /** Due, but behind another reservation. */
  private readonly reservers = new Fifo<Entry>();
  private inLine = false;
  /** Reservations are made one at a time, and none while one that did not fit waits to be tried again. */
  private reserving = false;
  /** Lets the next reservation in the tree be made. */
  private endTurn?: () => void;

  constructor(host: RunHost) {
    this.host = host;
    this.core = host.core;
    this.runId = host.state.id;
  }

  /** Nothing here will happen until the journal moves. */
  get quiet(): boolean {
    if (this.busy + this.due.size + this.held.length + this.reservers.size > 0) return false;
    // The run stays on this node until then, or another could start the retry beside the old body.
    for (const op of this.core.lingering.of(this.runId)?.keys() ?? []) {
      // The retry of a step around it would make it again too.
      for (let end = op.length; end > 0; end = op.lastIndexOf("/", end - 1))
        if (this.entries.has(op.slice(0, end))) return false;
    }
    return true;
  }

  add(plan: StepPlan, fresh: boolean): void {
    const entry = { plan, fresh };
    this.entries.set(plan.step.op, entry);
    if (fresh || this.host.state.ops.get(plan.step.op)?.step?.status === "pending") this.due.push(entry);
  }

  record(event: JournalEvent): void {
    const entry = "name" in event ? this.entries.get(event.op) : undefined;
    if (!entry) return;
    if (event.kind === "step.due" || event.kind === "step.lost") {
      this.due.push(entry);
    } else if (isSettled(event) || isCancelled(event)) {
      this.entries.delete(event.op);
      entry.attempt?.abort(
        new StepwellError("cancelled", "The step was cancelled: its run, group or enclosing step has ended."),
      );
    }
  }

  start(): void {
    if (this.held.length > 0) for (const entry of this.held.splice(0)) this.due.push(entry);
    while (!this.inLine && this.next()) {
      if (this.core.permits.tryTake()) this.begin();
      else this.joinLine();
    }
  }

  drop(reason: () => Error): void {
    this.due.takeAll();
    this.reservers.takeAll();
    this.endTurn?.();
    for (const { attempt } of this.entries.values()) attempt?.abort(reason());
    this.entries.clear();
  }

  ended(attempt: Attempt, result?: AttemptResult): void {
    const { step, retries } = attempt.plan;
    const entry = this.entries.get(step.op);
    if (entry?.attempt === attempt) entry.attempt = undefined;
    const record = (result?: AttemptResult) => {
      this.running--;
      if (result)
        this.host.submit("finishAttempt", { op: step.op, attempt: attempt.number, result, retries });
      this.host.poke();
    };
    if (!attempt.revise || !result || "output" in result) {
      record(result);
      return;
    }
    this.busy++;
    void Promise.resolve(attempt.revise(result)).then((revised) => {
      this.busy--;
      record(revised);
    });
  }

  /** Leaves a step that can start at the head of the queue, if there is one. */
  private next(): boolean {
    if (!this.host.mayStartSteps) return false;
    const lingering = this.core.lingering.of(this.runId);
    for (let entry = this.firstDue(); entry; entry = this.firstDue()) {
      const { op, undoes } = entry.plan.step;
      if (this.entries.get(op) === entry && !entry.attempt && !entry.plan.abandoned?.()) {
        if (lingering?.has(op) || lingering?.has(undoes ?? op)) this.held.push(entry);
        else if (this.reserving && this.reserves(entry)) this.reservers.push(entry);
        else return true;
      }
      this.due.shift();
    }
    return false;
  }

  private firstDue(): Entry | undefined {
    if (this.due.size === 0 && !this.reserving && this.reservers.size > 0)
      this.due.push(this.reservers.shift() as Entry);
    return this.due.peek();
  }

  private joinLine(): void {
    this.inLine = true;
    this.core.permits.wait(() => {
      this.inLine = false;
      if (!this.next()) {
        this.host.poke();
        return false;
      }
      this.begin();
      if (this.due.size > 0) this.joinLine();
      return true;
    });
  }

  private reserves({ plan }: Entry): boolean {
    return plan.reserveUsd !== undefined && this.host.state.start.maxCostUsd !== undefined;
  }

  private begin(): void {
    const entry = this.due.shift() as Entry;
    const { plan, fresh } = entry;
    const attempt = new Attempt(this, plan);
    entry.attempt = attempt;
    this.running++;
    const answered = (answer: ResultOf<"startAttempt">) => {
      if (attempt.over) return;
      if (typeof answer === "number") {
        entry.fresh = false;
        const { tracer } = this.core;
        if (tracer) tracer.within(this.host.state, plan.step.op, () => attempt.run(answer));
        else attempt.run(answer);
        return;
      }
      if (answer !== "never") this.due.push(entry);
      attempt.abort(answer);
    };
    if (this.reserves(entry)) this.reserve(entry, answered);
    else if (sharesCap(this.host.state)) void this.startIfUnspent(entry, answered);
    else this.host.submit("startAttempt", { step: plan.step, fresh }, answered);
  }

  private async startIfUnspent(
    { plan, fresh, attempt }: Entry,
    answered: (answer: ResultOf<"startAttempt">) => void,
  ): Promise<void> {
    const { core, host } = this;
    const budgets = await loadBudgets(core, this.runId, budgetsOf(host.state)).catch(core.chores.trouble);
    if (attempt?.over) return;
    const reserve = budgets ? { usd: 0, budgets } : undefined;
    host.submit("startAttempt", { step: plan.step, fresh, reserve }, answered);
  }

  private reserve(
    { plan, fresh, attempt }: Entry,
    answered: (answer: ResultOf<"startAttempt">) => void,
  ): void {
    const { core, host } = this;
    const usd = plan.reserveUsd ?? 0;
    const alone = unsharedBudget(host.state);
    // Its own journal orders a lone run's reservations, so those that fit share a commit.
    if (alone && !mustWait(host.state, usd, alone)) {
      host.submit("startAttempt", { step: plan.step, fresh, reserve: { usd } }, answered);
      return;
    }
    this.reserving = true;
    const done = (answer: ResultOf<"startAttempt">) => {
      const carryOn = () => {
        this.reserving = false;
        host.poke();
      };
      this.endTurn?.();
      answered(answer);
      if (answer === "wait") core.clock.after(RESERVE_AGAIN_MS, carryOn);
      else carryOn();
    };
    const commit = (budgets: BudgetFacts[], records: RecordChange[]) =>
      new Promise<void>((resolve) => {
        this.endTurn = resolve;
        if (attempt?.over) return done("later");
        const args = { step: plan.step, fresh, reserve: { usd, budgets } };
        host.submit("startAttempt", args, done, { records, onStale: () => done("later") });
      });
    reserve(core, { usd, state: () => host.state, commit, wait: () => done("wait") });
  }
}
