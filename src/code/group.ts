// `wf.parallel` and `wf.race`. A group's code is replayed like any other; its journal entries give it a
// deadline, and fix whether the code or the deadline ended it first.
import { type Cancelled, isFailed, type Settled, type Stamped } from "../kernel/events.ts";
import type { Due } from "../values/duration.ts";
import { DeadlineExceededError } from "../values/errors.ts";
import { toFailure } from "../values/failure.ts";
import type { CodeExecution } from "./execution.ts";
import { Operation } from "./operation.ts";
import { currentScope, escapeName, Scope } from "./scope.ts";

export class GroupOperation extends Operation {
  private readonly execution: CodeExecution;
  private readonly due?: Due;
  /** Holds the branches, so that one call ends them all. */
  private readonly inside: Scope;
  private result?: { value: unknown } | { error: unknown };
  private readonly finished: { index: number; value: unknown }[] = [];
  /** Of `wf.parallel`. `next` is the first item that has not begun. */
  private items?: { next: number; count: number; begin(): void };
  private readonly running = new Set<Scope>();

  constructor(
    execution: CodeExecution,
    kind: "parallel" | "race",
    label: string | undefined,
    due: Due | undefined,
  ) {
    const { scope } = execution;
    super(execution, scope, scope.nextId("group", kind), label ?? kind);
    this.execution = execution;
    this.due = due;
    this.inside = new Scope(execution, "", scope);
    this.inside.racing ||= kind === "race";
  }

  open(): void {
    this.execution.host.submit("group", { ...this.opening, due: this.due });
  }

  /** Its results are not recorded, so a new attempt of the enclosing step builds them again. */
  override reuses(): boolean {
    return false;
  }

  override isReadyFor(event: Settled): boolean {
    return this.result !== undefined || (isFailed(event) && event.expired === true);
  }

  settle(event: Settled | Stamped<Cancelled>): void {
    this.inside.end();
    if (isFailed(event) && event.expired) {
      const finished = this.finished.sort((a, b) => a.index - b.index);
      this.reject(Object.assign(new DeadlineExceededError(event.error.message), { finished }));
    } else if (this.result && "error" in this.result) this.reject(this.result.error);
    else this.resolve(this.result?.value);
  }

  parallel<Item>(items: Item[], each: (item: Item, index: number) => unknown, concurrency: number): void {
    const results = new Array(items.length);
    const begin = () => {
      const index = line.next++;
      this.branch(
        String(index),
        () => each(items[index] as Item, index),
        (value) => {
          results[index] = value;
          if (this.finished.push({ index, value }) === items.length) this.close({ value: results });
          else if (line.next < items.length && this.running.size < concurrency) begin();
        },
      );
    };
    const line = { next: 0, count: items.length, begin };
    this.items = line;
    if (items.length === 0) this.close({ value: results });
    while (line.next < Math.min(items.length, concurrency) && !this.inside.dead) begin();
  }

  /**
   * The journal has work of this item, which began under a higher `concurrency` than the code now gives.
   * An item that awaits no operation is merely slow to end, and will make room by itself.
   */
  reach(index: number): void {
    const { items } = this;
    if (!items || !(index >= items.next && index < items.count)) return;
    for (const scope of this.running) if (scope.unsettled === 0) return;
    while (items.next <= index && !this.inside.dead) items.begin();
  }

  race(branches: [string, () => unknown][]): void {
    for (const [winner, run] of branches)
      this.branch(escapeName(winner), run, (value) => this.close({ value: { winner, value } }));
  }

  private branch(segment: string, run: () => unknown, done: (value: unknown) => void): void {
    if (this.inside.dead) return;
    const scope = new Scope(this.execution, `${this.id}/${segment}/`, this.inside, this.id);
    this.running.add(scope);
    void currentScope.run(scope, async () => {
      try {
        const value = await run();
        this.running.delete(scope);
        if (!this.inside.dead) done(value);
      } catch (error) {
        this.close({ error });
      }
    });
  }

  private close(result: NonNullable<GroupOperation["result"]>): void {
    if (this.inside.dead) return;
    const { execution } = this;
    this.inside.end();
    this.result = result;
    execution.later(() => {
      if (this.delivered) return;
      const error = "error" in result ? toFailure(result.error, execution.code.errors) : undefined;
      execution.host.submit("closeGroup", { op: this.id, error });
    });
  }
}
