// One run of a flow in memory. It has one operation open at a time, and works out the next from its place.
import type { Attempt, StepPlan } from "../engine/driving/attempt.ts";
import type { Execution, Host } from "../engine/workflow.ts";
import type { JournalEvent, Outcome } from "../kernel/events.ts";
import type { Step } from "../kernel/operations.ts";
import { Call } from "./call.ts";
import { countStep, notifyOnce, pauseRecord } from "./daily.ts";
import { CANCELLED_CALL_MS, MAX_FLOW_STEPS, TURN_MS } from "./limits.ts";
import { advance, cursorOf, endedBy, isClosing, operationId, type Place, placeIn } from "./place.ts";
import { countUsage, flowFailure, goneFailure, ladder, paced, resultOf, unreachable } from "./reply.ts";
import { type FlowFacts, factsOf, refOf } from "./terms.ts";
import type { FlowEndpoint, FlowRef, FlowTarget, Gone } from "./types.ts";

const ASK_AGAIN_MS = 1000;
/** Whoever loads the run works its place out from the last few settlements, so most steps write no cursor. */
const MAX_UNSAVED_LENGTH = 2000;
const SETTLEMENT_LENGTH = 200;

interface Paused {
  pausedUntil: number;
  pool: string;
}

/** What is known before a try: who takes it, or why it cannot be made. */
type Clearance = FlowTarget | Gone | Paused;

export class FlowExecution implements Execution {
  private readonly host: Host;
  private readonly endpoint: FlowEndpoint;
  private readonly facts: FlowFacts;
  private readonly run: FlowRef;
  private place: Place;
  /** The place that the cursor holds, and about how much text has settled since. */
  private saved: Place;
  private unsavedLength = 0;
  /** The last settlement that moved the place. */
  private position = -1;
  private shownSeq: number;
  /** When the run first tried a step under its present claim. */
  private workingSince?: number;
  /** The run's outcome has been submitted. If it unwinds, that has been finished too. */
  private ending?: "decided" | "closed";
  /** The try that is being cleared, or was last handed to the host. */
  private next?: { id: string; clearance?: Clearance; made?: boolean };
  private dropped = false;

  constructor(host: Host, endpoint: FlowEndpoint) {
    const { state } = host;
    this.host = host;
    this.endpoint = endpoint;
    this.facts = factsOf(state.start);
    this.run = refOf(state);
    this.place = this.saved = placeIn(state);
    this.shownSeq = state.seq;
  }

  record(event: JournalEvent): void {
    this.shownSeq = event.seq + 1;
    if (event.kind === "run.claimed") this.workingSince = undefined;
  }

  /** Settlements are read from the state, in `flush`. */
  deliver(): boolean {
    return true;
  }

  drop(): void {
    this.dropped = true;
  }

  flush(): boolean {
    const { state } = this.host;
    // Acting on an event that was not shown would outlive a failure of its commit.
    if (this.shownSeq < state.seq || this.ending === "closed") return false;
    const outcome = this.move();
    if (state.unwinding) return this.close(state.unwinding);
    if (this.ending) return false;
    return outcome ? this.end(outcome) : this.goOn();
  }

  /** The cursor never moves past a settlement that ends the run, so no later owner can miss it. */
  private move(): Outcome | undefined {
    const { host } = this;
    let outcome: Outcome | undefined;
    for (const settled of host.state.unseen ?? []) {
      if (settled.seq <= this.position) continue;
      const next = advance(this.place, settled, this.facts.fast);
      if ("status" in next) outcome ??= next;
      if (outcome || isClosing(settled)) break;
      this.place = next as Place;
      this.position = settled.seq;
      this.unsavedLength += SETTLEMENT_LENGTH + this.place.state.length + this.place.event.length;
    }
    if (this.unsavedLength >= MAX_UNSAVED_LENGTH) {
      const set = cursorOf(this.place, this.saved);
      host.submit("note", { kind: "cursor.moved", set, position: this.position });
      this.saved = this.place;
      this.unsavedLength = 0;
    }
    return outcome;
  }

  private goOn(): boolean {
    const { host, place } = this;
    const op = operationId("step", place);
    const step = host.state.ops.get(op)?.step;
    if (host.state.ops.size > (step?.status === "pending" ? 1 : 0)) return true;
    const { step: name, sleepUntil, wait } = place;
    if (sleepUntil !== undefined) {
      host.submit("sleep", { op: operationId("sleep", place), name, due: { at: sleepUntil } });
    } else if (place.taken + (step?.attempt ?? 0) >= MAX_FLOW_STEPS) {
      const message = `The run reached its limit of ${MAX_FLOW_STEPS} steps, counting every try and every wait. Go on in a new run.`;
      return this.end({ status: "failed", error: flowFailure("max_steps", message) });
    } else if (wait) {
      const { event, timeoutMs: ms } = wait;
      const opening = { op: operationId("wait", place), name: event, due: { ms } };
      host.submit("wait", { ...opening, wait: { event, mode: "open", turn: 0 } }, () => this.countWait());
    } else if (this.hasHadTurn) {
      host.core.residents.peek(this.run.runId)?.release();
    } else {
      return this.tryStep(op, step);
    }
    return true;
  }

  /** A loop that never sleeps would otherwise keep its slot from the runs in line. */
  private get hasHadTurn(): boolean {
    const { state, core } = this.host;
    if (!state.start.gates || !this.next?.made) return false;
    return core.clock.now() - (this.workingSince ?? Infinity) >= TURN_MS;
  }

  private tryStep(op: string, step: Step | undefined): boolean {
    const { host, place } = this;
    const clearance = this.clear(`${op} ${step?.attempt}`, true);
    if (!clearance) return false;
    if ("gone" in clearance) return this.end(endedBy(goneFailure(clearance)));
    if ("pausedUntil" in clearance) return this.pause(clearance);
    const blips = place.blips + (step?.failures ?? 0);
    const { spec, appId } = clearance;
    const retries = ladder(blips, spec.retries - place.blips, this.facts.fast);
    this.makeTry({ op, name: place.step }, retries, spec.stepTimeoutMs, (attempt) => {
      this.workingSince ??= host.core.clock.now();
      attempt.revise = (setback) => paced(setback, retries, this.facts.fast);
      this.send(new Call(host, attempt, this.run, appId, place)).then(
        (reply) =>
          attempt.finish(countUsage(attempt, reply) ?? resultOf(reply, place, blips, host.core.clock.now())),
        (error) => attempt.finish(unreachable(place.step, error)),
      );
    });
    return false;
  }

  /** What tells of a live run's pause is in the same commit, so no crash can come between the two. */
  private pause({ pausedUntil: until, pool }: Paused): true {
    const { host, place } = this;
    const { project, workflow } = host.state.start;
    const told = pauseRecord(
      pool,
      { project, workflow, runId: this.run.runId, until },
      host.core.clock.now(),
    );
    const sleep = { op: `${operationId("pause", place)}~${until}`, name: "steps a day", due: { at: until } };
    this.next = undefined;
    host.submit("sleep", sleep, undefined, { records: this.facts.stage === "preview" ? [] : [told] });
    return true;
  }

  private end(outcome: Outcome): false {
    const tells = outcome.status === "failed" && outcome.error.code !== "flow_gone";
    this.ending = "decided";
    this.host.submit(tells ? "unwind" : "finish", outcome, () => this.reportFailure(outcome));
    return false;
  }

  private get closingPlace(): Place {
    const cancelled = this.host.state.unwinding?.status === "cancelled";
    const { n, state } = this.place;
    const fresh = { n, event: "null", retried: 0, tries: 0, blips: 0, taken: 0 };
    return cancelled ? { ...fresh, step: "cancelled", state: "null" } : { ...fresh, step: "failed", state };
  }

  /** Makes the `failed` or `cancelled` call, whose answer is ignored. */
  private close(outcome: Outcome): boolean {
    const { host, closingPlace: place } = this;
    const op = operationId("step", place);
    const step = host.state.ops.get(op)?.step;
    if (step && step.status !== "pending") return true;
    const made = host.state.unseen?.some((settled) => settled.op === op);
    const clearance = made ? undefined : this.clear(`${op} ${step?.attempt}`, false);
    if (!made && !clearance) return false;
    if (!clearance || !("spec" in clearance)) {
      this.ending = "closed";
      // The kernel decides on a timeout, so `end` has not told of it.
      if (outcome.status === "timed_out") this.reportFailure(outcome);
      host.submit("finishUnwinding", undefined);
      return false;
    }
    const timeoutMs = outcome.status === "cancelled" ? CANCELLED_CALL_MS : clearance.spec.stepTimeoutMs;
    const reason = "error" in outcome ? outcome.error.message : "";
    const opening = { op, name: place.step, undoes: operationId("step", this.place) };
    this.makeTry(opening, ladder(0, 0), timeoutMs, (attempt) => {
      this.send(new Call(host, attempt, this.run, clearance.appId, place, reason)).then(
        (reply) => {
          countUsage(attempt, reply);
          attempt.finish({ output: "" });
        },
        (error) => attempt.finish(unreachable(place.step, error)),
      );
    });
    return false;
  }

  /** Turns a throw into a rejection. */
  private async send(call: Call) {
    return this.endpoint.send(call);
  }

  /** Each try has a plan of its own, since a deploy can change the timeout and a quota can hold it back. */
  private makeTry(
    step: StepPlan["step"],
    retries: StepPlan["retries"],
    ms: number,
    body: StepPlan["body"],
  ): void {
    let begun = false;
    if (this.next) this.next.made = true;
    const once = (attempt: Attempt) => {
      begun = true;
      body(attempt);
    };
    const plan = { step, retries, timeout: { ms }, abandoned: () => begun, body: once };
    this.host.runStep(plan, !this.host.state.ops.get(step.op));
  }

  /** Gives nothing while the try is being cleared, and once it has been made. */
  private clear(id: string, counted: boolean): Clearance | undefined {
    if (this.next?.id === id) return this.next.made ? undefined : this.next.clearance;
    const { host } = this;
    const next: NonNullable<FlowExecution["next"]> = { id };
    this.next = next;
    const count = (found: FlowTarget | Gone) => (counted && "spec" in found ? this.count(found) : found);
    let cleared: Clearance | Promise<Clearance>;
    try {
      const found = this.endpoint.find(this.run);
      cleared = found instanceof Promise ? found.then(count) : count(found);
    } catch (error) {
      cleared = Promise.reject(error);
    }
    if (!(cleared instanceof Promise)) return cleared;
    const carryOn = (clearance?: Clearance) => {
      if (this.dropped || this.next !== next) return;
      this.next = clearance && { id, clearance };
      host.nudge();
    };
    cleared.then(carryOn, (error) => {
      host.core.chores.trouble(error);
      if (!host.core.closing) host.core.clock.after(ASK_AGAIN_MS, carryOn);
    });
    return undefined;
  }

  private count(target: FlowTarget): Clearance | Promise<Clearance> {
    const { host, run, endpoint } = this;
    const { name, stepsADay } = target.pool ?? {};
    if (name === undefined || stepsADay === undefined) return target;
    return countStep(host.core, run.project, name, stepsADay).then((pausedUntil) => {
      if (pausedUntil === undefined) return target;
      const notice = { kind: "paused", run, pool: name, stepsADay, until: new Date(pausedUntil) } as const;
      notifyOnce(host.core, endpoint, name, notice).catch(host.core.chores.trouble);
      return { pausedUntil, pool: name };
    });
  }

  /** A wait counts toward the day but is never held back: its sender may have been asked already. */
  private countWait(): void {
    const { core } = this.host;
    const count = async () => {
      const found = await this.endpoint.find(this.run);
      if ("spec" in found && found.pool?.stepsADay) await countStep(core, this.run.project, found.pool.name);
    };
    count().catch(core.chores.trouble);
  }

  private reportFailure({ status }: Outcome): void {
    const { core, state } = this.host;
    if ((status !== "failed" && status !== "timed_out") || this.facts.stage === "preview") return;
    const notice = { kind: "failed", run: this.run } as const;
    notifyOnce(core, this.endpoint, state.start.workflow, notice).catch(core.chores.trouble);
  }
}
