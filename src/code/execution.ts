// One run's function in memory: matches what the code asks for with what the journal holds.

import { RunAgents } from "../agents/agents.ts";
import type { Execution, Host, Mismatch } from "../engine/workflow.ts";
import type { KeySeries, Note } from "../kernel/commands/opening.ts";
import {
  isCancelled,
  isOpened,
  isSettled,
  type JournalEvent,
  type Outcome,
  type Settled,
} from "../kernel/events.ts";
import { decode, encode } from "../values/codec.ts";
import { digest } from "../values/digest.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { toFailure } from "../values/failure.ts";
import { Context } from "./context.ts";
import { Continuation, Stop } from "./endings.ts";
import { GroupOperation } from "./group.ts";
import { Ledger, type Recorded } from "./ledger.ts";
import { answered, rejectOnAbort } from "./nested.ts";
import type { Observer, Operation } from "./operation.ts";
import { Races } from "./races.ts";
import { rollBack } from "./rollback.ts";
import { currentScope, Scope } from "./scope.ts";
import type { StepOperation } from "./step.ts";
import type { Wf } from "./types.ts";

export interface Code {
  run(wf: Wf<never>, input: never): unknown;
  errors: readonly ErrorClass[];
  /** Checks the input of a new segment. */
  parse(input: unknown): unknown;
}

/** How long code that has gone ahead gets to ask for what it passed over, in case a branch is merely slow. */
const PASSED_OVER_MS = 1000;
/** The same for code that only waits, while the journal has more for it. */
const STALLED_MS = 10_000;

export class CodeExecution implements Execution, Observer {
  readonly host: Host;
  readonly code: Code;
  readonly root = new Scope(this);
  readonly ledger = new Ledger();
  /** Steps with a rollback handler. */
  readonly undoable: StepOperation[] = [];
  /** As it was when this execution began: an aborted body may ask for its key after the run has moved on. */
  readonly keySeries: KeySeries;
  races?: Races;
  env?: object;
  /** What `wf.now` gives. */
  clock = 0;
  seed = "";
  /** The answer that `wf.patched` gives for each id. */
  patches?: Map<string, boolean>;
  private readonly asked = new Map<string, Operation>();
  private pending: Operation[] = [];
  /** New work, kept back until the code has asked for all that is recorded. */
  private held: (Operation | (() => void))[] = [];
  /** Nested operations that an earlier attempt settled, latest first. */
  private reused: Operation[] = [];
  /** Submits how the run ends. */
  private ending?: { describe: string; submit(): void };
  private dropped = false;
  private shownSeq = 0;
  private lastSettledSeq = -1;
  private latestClaimSeq = -1;
  /** The code has logged all that it says up to this delivery, in an earlier execution. */
  private saidPosition = -1;
  private ownNotes = 0;
  /** When the run began, which a delay or a queue can put long after it was started. */
  private claimedAt?: number;
  private opened?: RunAgents;

  constructor(host: Host, code: Code) {
    this.host = host;
    this.code = code;
    this.keySeries = { segment: host.state.segment, keyGeneration: host.state.keyGeneration };
  }

  get replaying(): boolean {
    return this.ledger.unclaimed.size > 0 || this.host.position <= this.saidPosition;
  }

  /** Where the calling code stands. */
  get scope(): Scope {
    const scope = currentScope.getStore();
    return scope?.owner === this ? scope : this.root;
  }

  get agents(): RunAgents {
    this.opened ??= new RunAgents(this);
    return this.opened;
  }

  ask(op: Operation): Promise<never> {
    if (this.dropped || op.scope.dead) return op.promise;
    const recorded = this.ledger.get(op.id);
    // A cancelled operation need not be asked for, but asking for it shows how far the code has gone.
    const cancelled = recorded?.closed && isCancelled(recorded.closed) && !op.scope.attempt;
    if (recorded && (this.ledger.unclaimed.delete(op.id) || cancelled))
      this.latestClaimSeq = Math.max(this.latestClaimSeq, recorded.seq);
    op.askedSeq = this.shownSeq;
    op.openedSeq = recorded?.seq;
    op.scope.countUnsettled(1);
    if (op.scope.attempt) rejectOnAbort(op.scope.attempt, op);
    this.asked.set(op.id, op);
    this.pending.push(op);
    this.host.nudge();
    return op.promise;
  }

  /** Has `submit` called in a flush, after the opening of all that the code has asked for so far. */
  later(submit: () => void): void {
    this.sort();
    this.held.push(submit);
    this.host.nudge();
  }

  note(body: Note): void {
    this.later(() => {
      if ("position" in body) this.ownNotes++;
      this.host.submit("note", body);
    });
  }

  end(describe: string, submit: () => void): void {
    this.ending = { describe, submit };
    this.host.nudge();
  }

  touched(op: Operation): void {
    this.races?.touched(op);
    // It would never settle, and code outside its scope would hang on it.
    if (!op.delivered && op.scope.dead && !this.scope.dead) {
      op.delivered = true;
      op.reject(
        new StepwellError(
          "cancelled",
          `${quote(op.name)} was cancelled when the step or group that began it ended. Await it in there.`,
        ),
      );
    }
  }

  subscribed(op: Operation, onValue: unknown, onError: unknown) {
    return this.races?.subscribed(op, onValue, onError);
  }

  forgotten(reason: unknown): void {
    const message = `Run ${this.host.state.id} left a promise unhandled, and it failed: ${toFailure(reason).message}`;
    this.host.core.report(new StepwellError("unhandled_rejection", message, { cause: reason }));
  }

  watchRaces(): Races {
    this.races ??= new Races(() => this.host.nudge());
    return this.races;
  }

  record(event: JournalEvent): void {
    this.shownSeq = event.seq + 1;
    const op = "name" in event ? this.asked.get(event.op) : undefined;
    this.ledger.record(event, op !== undefined);
    if (this.opened || (event.kind === "step.started" && event.agent)) this.agents.record(event);
    if (op && isOpened(event)) op.openedSeq ??= event.seq;
    else if (op && isCancelled(event)) this.forget(op);
    else if (isSettled(event)) this.lastSettledSeq = event.seq;
    else if (event.kind === "run.claimed") this.claimedAt ??= event.at;
    else if (event.kind === "run.patched") this.patches = (this.patches ?? new Map()).set(event.patch, true);
    else if ("position" in event && event.position !== undefined) {
      if (this.ownNotes > 0) this.ownNotes--;
      else this.saidPosition = event.position;
    }
  }

  deliver(event: JournalEvent): boolean {
    if (isSettled(event)) return this.deliverSettled(event);
    if (event.kind === "run.started" || event.kind === "run.continued") {
      this.clock = (event.kind === "run.started" && (event.fork?.clock ?? this.claimedAt)) || event.at;
      this.seed = event.seed;
      currentScope.run(this.root, () => void this.run());
    } else if (event.kind === "run.forked") {
      this.seed = event.seed;
    } else if (event.kind === "run.unwinding") {
      this.root.end();
      this.ending = undefined;
      void rollBack(this, event.outcome);
    }
    return true;
  }

  flush(): boolean {
    this.sort();
    const reused = this.reused.pop();
    if (reused) {
      const closed = this.ledger.get(reused.id)?.closed;
      if (closed && isSettled(closed) && !reused.isReadyFor(closed)) this.reused.push(reused);
      else if (closed) this.settle(reused, closed);
      if (this.reused.at(-1) !== reused) this.host.nudge();
      return false;
    }
    if (this.ledger.unclaimed.size > 0) {
      if (this.lastSettledSeq <= this.host.position)
        this.reach(this.ledger.unclaimed.keys().next().value ?? "");
      return false;
    }
    if (this.races?.changed.size && this.lastSettledSeq <= this.host.position) this.reportWaits(this.races);
    if (this.held.length > 0) {
      for (const work of this.held.splice(0)) {
        if (typeof work === "function") work();
        else this.open(work);
      }
    }
    const { ending } = this;
    this.ending = undefined;
    ending?.submit();
    // With nothing open, the code must be awaiting something of its own, and the run stays in memory for it.
    return !ending && this.host.state.ops.size > 0;
  }

  mismatch(next: JournalEvent | undefined): Mismatch | undefined {
    const [step, recorded] = this.ledger.unclaimed.entries().next().value ?? this.refusedBy(next) ?? [];
    if (!step || !recorded) return undefined;
    const fresh = this.held.find(
      (op) => typeof op !== "function" && !op.scope.dead && !this.ledger.get(op.id),
    );
    const instead =
      this.ending?.describe ?? (fresh ? `asks for ${quote(fresh.name)} instead` : "no longer asks for it");
    const reason = `The journal has the ${recorded.type} ${quote(recorded.name)}, but the code ${instead}. Deploy code that matches, and the run resumes by itself; make such changes under a new meta.version or wf.patched.`;
    if (this.ending) return { step, reason, graceMs: 0 };
    if (fresh || this.latestClaimSeq > recorded.seq) return { step, reason, graceMs: PASSED_OVER_MS };
    return { step, reason, graceMs: this.asked.size > 0 ? STALLED_MS : undefined };
  }

  drop(): void {
    this.dropped = true;
    this.opened?.hangUp();
    this.root.end();
  }

  private refusedBy(next: JournalEvent | undefined): [string, Recorded | undefined] | undefined {
    return next && "name" in next ? [next.op, this.ledger.get(next.op)] : undefined;
  }

  /** Sorts what the code has asked for by what the journal says of it. */
  private sort(): void {
    if (this.pending.length === 0) return;
    const before = this.reused.length;
    for (const op of this.pending.splice(0)) {
      const closed = this.ledger.get(op.id)?.closed;
      // Its settlement is on its way, or it was cancelled and gets none.
      if (closed && (!op.scope.attempt || closed.seq >= op.askedSeq)) {
        if (isCancelled(closed)) this.forget(op);
      } else if (closed && op.reuses(closed)) this.reused.push(op);
      else this.held.push(op);
    }
    const seqOf = (op: Operation) => this.ledger.get(op.id)?.closed?.seq ?? 0;
    if (this.reused.length > before) this.reused.sort((a, b) => seqOf(b) - seqOf(a));
  }

  private open(op: Operation): void {
    const recorded = this.ledger.get(op.id);
    const isOpen = recorded && !recorded.closed;
    if (op.scope.dead && !op.outlivesScope) {
      if (!recorded) this.forget(op);
    } else if (isOpen) op.adopt();
    else if (!recorded?.closed || recorded.closed.seq < op.askedSeq) op.open();
  }

  private forget(op: Operation): void {
    if (this.asked.get(op.id) === op) this.asked.delete(op.id);
    this.races?.delete(op);
  }

  /** Tells each `wf.parallel` around a recorded operation that the replay needs it. */
  private reach(id: string): void {
    const parts = id.split("/");
    for (let length = 1; length < parts.length; length++) {
      const group = this.asked.get(parts.slice(0, length).join("/"));
      if (group instanceof GroupOperation) group.reach(Number(parts[length]));
    }
  }

  private reportWaits(races: Races): void {
    for (const wait of races.changed) {
      const recorded = this.host.state.ops.get(wait.id)?.wait?.mode;
      const mode = races.modeOf(wait);
      if (recorded && recorded !== mode) this.host.submit("changeWait", { op: wait.id, mode });
    }
    races.changed.clear();
  }

  private deliverSettled(event: Settled): boolean {
    const op = this.asked.get(event.op);
    const nested = op ? op.scope.attempt !== undefined : !this.ledger.unclaimed.has(event.op);
    if (nested && !(op && op.askedSeq <= event.seq)) return true;
    if (!op) this.reach(event.op);
    if (!op || !(op.scope.dead || op.isReadyFor(event))) return false;
    if (!nested) {
      this.clock = Math.max(this.clock, event.at);
      this.ledger.forget(op.id);
    }
    this.settle(op, event);
    return true;
  }

  private settle(op: Operation, event: NonNullable<Recorded["closed"]>): void {
    this.forget(op);
    op.closed = event;
    if (op.scope.dead) return;
    op.delivered = true;
    op.scope.countUnsettled(-1);
    if (op.scope.attempt) answered(op.scope.attempt, op);
    op.settle(event);
  }

  private async run(): Promise<void> {
    const { host, code } = this;
    let outcome: Outcome;
    try {
      const result = await code.run(new Context(this), decode(host.state.start.input, code.errors) as never);
      if (result instanceof Continuation) {
        const input = encode(await code.parse(result.input), "The input of continueAsNew", code.errors);
        return this.finish("continues as new without it", () =>
          host.submit("continueAsNew", { input, seed: digest(this.seed) }),
        );
      }
      outcome =
        result instanceof Stop
          ? result.outcome
          : { status: "succeeded", output: encode(result, "The run's output", code.errors) };
    } catch (error) {
      outcome =
        error instanceof Stop ? error.outcome : { status: "failed", error: toFailure(error, code.errors) };
    }
    const describe =
      outcome.status === "failed" ? `throws ${quote(outcome.error.message)} before it` : "returns without it";
    this.finish(describe, () =>
      host.submit(outcome.status === "failed" && this.undoable.length > 0 ? "unwind" : "finish", outcome),
    );
  }

  private finish(describe: string, submit: () => void): void {
    if (this.root.dead) return;
    this.root.end();
    this.end(describe, submit);
  }
}
