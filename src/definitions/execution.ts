// One run of a definition in memory: it feeds the walk its settlements, and submits what the walk asks for.
import type { Execution, Host } from "../engine/workflow.ts";
import { isCancelled, isSettled, type JournalEvent, type Outcome, type Settled } from "../kernel/events.ts";
import { StepwellError } from "../values/errors.ts";
import { toFailure } from "../values/failure.ts";
import { Cursor } from "./cursor.ts";
import { MAX_BURST } from "./limits.ts";
import type { Plan } from "./plan.ts";
import { isLive, type Scope } from "./scope.ts";
import { type Journal, Walk } from "./walk.ts";

/** A walk lets timers and I/O through after this many steps. */
const STEPS_PER_PAUSE = 5000;

export class DefinitionExecution implements Execution, Journal {
  private readonly host: Host;
  private cursor?: Cursor;
  private opened = new Set<string>();
  private readonly waiting = new Map<string, (event: Settled) => void>();
  private asked: [Scope, () => void][] = [];
  private outcome?: Outcome;
  private ending?: "finish" | "finishUnwinding";
  /** Steps reached since the last delivery. */
  private burst = 0;
  private pause?: Promise<void>;
  /** Sets the walk going, in the next flush. */
  private resume?: () => void;
  /** The walk has reached every operation that it waits for, so a settlement that finds no taker has none. */
  private ready = false;

  constructor(host: Host, plan: Plan) {
    this.host = host;
    this.resume = () => {
      const { cursor, ops, unseen = [] } = host.state;
      this.cursor = new Cursor(cursor);
      this.opened = new Set([...ops.values().map(({ id }) => id), ...unseen.map(({ op }) => op)]);
      void new Walk(host, this.cursor, this).run(plan).then((outcome) => {
        this.outcome ??= outcome;
      });
    };
  }

  isOpen(op: string): boolean {
    return this.opened.has(op);
  }

  ask(scope: Scope, submit: () => void): void {
    this.asked.push([scope, submit]);
  }

  settled(op: string): Promise<Settled> {
    return new Promise((resolve) => this.waiting.set(op, resolve));
  }

  pace(): Promise<void> | undefined {
    if (++this.burst > MAX_BURST && !this.outcome) {
      const message = `The run reached more than ${MAX_BURST} steps at once. Give its foreach steps a concurrency, or its loops fewer passes.`;
      this.outcome = { status: "failed", error: toFailure(new StepwellError("max_steps", message)) };
      this.asked = [];
    }
    if (this.outcome) return new Promise(() => {});
    if (this.burst % STEPS_PER_PAUSE === 0) {
      this.pause ??= new Promise((resolve) =>
        this.host.core.clock.soon(() => {
          this.resume = resolve;
          this.host.nudge();
        }),
      );
    }
    return this.pause;
  }

  record(event: JournalEvent): void {
    if (isCancelled(event)) this.waiting.delete(event.op);
  }

  deliver(event: JournalEvent): boolean {
    if (!this.ready) return false;
    if (!isSettled(event)) return true;
    this.waiting.get(event.op)?.(event);
    this.waiting.delete(event.op);
    this.burst = 0;
    return true;
  }

  flush(): boolean {
    const { host, resume } = this;
    this.ready = !resume && !this.pause;
    if (host.state.unwinding) {
      if (this.ending !== "finishUnwinding") host.submit("finishUnwinding", undefined);
      this.ending = "finishUnwinding";
    } else if (resume) {
      this.resume = this.pause = undefined;
      resume();
      host.nudge();
    } else if (this.ready && !this.ending && (host.state.unseen?.at(-1)?.seq ?? -1) <= host.position) {
      // Settlements that came together share one move of the cursor.
      this.submit();
      return !this.outcome;
    }
    return false;
  }

  /** The walk moves only in a delivery or a flush, so it needs no stopping. */
  drop(): void {}

  private submit(): void {
    const { host, outcome, asked } = this;
    this.asked = [];
    // The cursor goes first: should a large flush span commits, the next walk opens what is missing.
    // It never moves past a failure that ends the run, so no walk can miss that.
    const set = outcome ? undefined : this.cursor?.takeChanges();
    if (set) host.submit("note", { kind: "cursor.moved", set, position: host.position });
    for (const [scope, submit] of asked) if (isLive(scope)) submit();
    if (!outcome) return;
    this.ending = "finish";
    host.submit("finish", outcome);
  }
}
