// Goes through a plan. It passes over what the cursor has, so the same walk starts a run and resumes one.
import type { Host } from "../engine/workflow.ts";
import { isFailed, type Opening, type Outcome, type Settled } from "../kernel/events.ts";
import { encode, type Payload } from "../values/codec.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { type Failure, toFailure } from "../values/failure.ts";
import type { Json } from "../values/json.ts";
import { type Cursor, failed, jsonOf, type Result, resultOf } from "./cursor.ts";
import { prepareLeaf } from "./leaves.ts";
import {
  type Container,
  type Foreach,
  isContainer,
  type Leaf,
  type Loop,
  type Plan,
  type Step,
} from "./plan.ts";
import { type Group, innerScope, isLive, type Scope, Values } from "./scope.ts";

/** What a walk needs of the journal. */
export interface Journal {
  /** The operation was opened before this walk began. */
  isOpen(op: string): boolean;
  /** Has `submit` called in the next flush, unless the scope has closed by then. */
  ask(scope: Scope, submit: () => void): void;
  settled(op: string): Promise<Settled>;
  /** Counts a step. Gives a promise when the walk should let other work through first. */
  pace(): Promise<void> | undefined;
}

/** Carries an operation's failure up to the step that tolerates it, or to the run. */
class Setback {
  readonly failure: Failure;

  constructor(failure: Failure) {
    this.failure = failure;
  }
}

const failureOf = (thrown: unknown) => (thrown instanceof Setback ? thrown.failure : toFailure(thrown));
const halt = () => new Promise<never>(() => {});

export class Walk {
  private readonly host: Host;
  private readonly cursor: Cursor;
  private readonly journal: Journal;
  private readonly values: Values;

  constructor(host: Host, cursor: Cursor, journal: Journal) {
    this.host = host;
    this.cursor = cursor;
    this.journal = journal;
    this.values = new Values(cursor, host);
  }

  async run({ steps, output }: Plan): Promise<Outcome> {
    const scope: Scope = { prefix: "", parts: [] };
    try {
      await this.list(steps, scope);
      const payload = output
        ? encode(output(this.values.in(scope)), "The run's output")
        : this.outputOf(steps, scope);
      return { status: "succeeded", output: payload };
    } catch (thrown) {
      return { status: "failed", error: failureOf(thrown) };
    }
  }

  private outputOf(steps: Step[], { prefix }: Scope): Payload {
    const last = this.cursor.last(steps, prefix);
    if (!isContainer(last)) return this.cursor.result(prefix + last.id)?.output || "null";
    return encode(
      this.cursor.view(last, prefix + last.id)?.output ?? null,
      `The output of step ${quote(last.id)}`,
    );
  }

  private async list(steps: Step[], scope: Scope): Promise<void> {
    for (const step of steps) {
      const address = scope.prefix + step.id;
      if (this.cursor.has(address)) continue;
      const pause = this.journal.pace();
      if (pause) await pause;
      if (!isLive(scope)) return halt();
      const tally: Pick<Result, "count"> = {};
      let result: Result;
      try {
        result = await this.step(step, address, scope, tally);
      } catch (thrown) {
        // A failure that ends the run leaves no entry, so a retry takes the step up again.
        if (!step.tolerant) throw thrown;
        result = failed(failureOf(thrown));
      }
      if (!isLive(scope)) return halt();
      this.cursor.record(address, Object.assign(result, tally));
      if (isContainer(step)) this.cursor.delete(`${address}/`);
    }
  }

  private step(
    step: Step,
    address: string,
    scope: Scope,
    tally: Pick<Result, "count">,
  ): Result | Promise<Result> {
    const begun = isContainer(step) ? this.cursor.has(`${address}/`) : this.journal.isOpen(address);
    if (!begun && step.when?.(this.values.in(scope)) === false) return { status: "skipped" };
    const opening = { op: address, name: step.id, parent: scope.group?.op };
    if (!isContainer(step)) return this.leaf(step, opening, scope, begun);
    // The items are kept, since what they were read from may change while they run.
    if (!begun) {
      const output = step.kind === "foreach" ? this.itemsOf(step, scope) : "";
      this.cursor.record(`${address}/`, { status: "succeeded", output });
    }
    if (step.kind === "loop") return this.loop(step, address, scope, tally);
    return this.group(opening, scope, (group) => this.fanOut(step, group, scope, tally));
  }

  private async leaf(step: Leaf, opening: Opening, scope: Scope, begun: boolean): Promise<Result> {
    if (!begun) this.journal.ask(scope, prepareLeaf(this.host, step, opening, this.values.in(scope)));
    const event = await this.journal.settled(opening.op);
    const result = resultOf(step, event);
    if (!result && isFailed(event)) throw new Setback(event.error);
    return result as Result;
  }

  /** The first failure inside closes the group, which cancels the rest. */
  private async group(
    opening: Opening,
    scope: Scope,
    work: (group: Group) => Promise<unknown>,
  ): Promise<Result> {
    const { host, journal } = this;
    const group: Group = { op: opening.op, outer: scope.group, closed: false };
    if (!journal.isOpen(group.op)) journal.ask(scope, () => host.submit("group", opening));
    let error: Failure | undefined;
    try {
      await work(group);
    } catch (thrown) {
      error = failureOf(thrown);
    }
    group.closed = true;
    // Asked for at the root: a group that finished is closed even if the one around it has closed since.
    journal.ask({ prefix: "", parts: [] }, () => host.submit("closeGroup", { op: group.op, error }));
    if (error) throw new Setback(error);
    return { status: "succeeded" };
  }

  private fanOut(
    step: Exclude<Container, Loop>,
    group: Group,
    scope: Scope,
    tally: Pick<Result, "count">,
  ): Promise<unknown> {
    const { op: address } = group;
    if (step.kind === "parallel") {
      return Promise.all(
        Array.from(step.branches, ([name, steps]) =>
          this.list(steps, innerScope(scope, address, name, { group })),
        ),
      );
    }
    const items = jsonOf(this.cursor.result(`${address}/`)?.output) as Json[];
    tally.count = items.length;
    let next = 0;
    const work = async () => {
      while (next < items.length) {
        const index = next++;
        if (this.cursor.has(`${address}/${index}`)) continue;
        const inner = innerScope(scope, address, index, { group, index, item: items[index] });
        await this.list(step.body, inner);
        if (!isLive(inner)) return;
        this.cursor.record(`${address}/${index}`, {
          status: "succeeded",
          output: this.outputOf(step.body, inner),
        });
        this.cursor.forget(step.body, inner.prefix);
      }
    };
    return Promise.all(Array.from({ length: Math.min(step.concurrency, items.length) }, work));
  }

  private itemsOf(step: Foreach, scope: Scope): Payload {
    const items = step.over(this.values.in(scope));
    const what = `over of step ${quote(step.id)}`;
    if (!Array.isArray(items))
      throw new StepwellError("invalid_input", `${what} is ${quote(items)}. Point it at a list.`);
    if (items.length > step.maxItems) {
      throw new StepwellError(
        "max_items",
        `${what} has ${items.length} items, and max_items is ${step.maxItems}. Raise that, or split the list.`,
      );
    }
    return encode(items, what);
  }

  private async loop(
    step: Loop,
    address: string,
    scope: Scope,
    tally: Pick<Result, "count">,
  ): Promise<Result> {
    for (let pass = 0; pass < step.maxIterations; pass++) {
      tally.count = pass + 1;
      if (this.cursor.has(`${address}/${pass}`)) continue;
      const inner = innerScope(scope, address, pass, { pass });
      await this.list(step.body, inner);
      if (!isLive(inner)) return halt();
      this.cursor.record(`${address}/${pass}`, {
        status: "succeeded",
        output: this.outputOf(step.body, inner),
      });
      // Only the last pass can still be read.
      this.cursor.forget(step.body, `${address}/${pass - 1}/`);
      if (step.until?.(this.values.in(inner))) return { status: "succeeded" };
    }
    return { status: "succeeded", exhausted: step.until !== undefined };
  }
}
