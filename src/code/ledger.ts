// What the journal says of the operations that still matter, and which of them the code has yet to ask for.
import {
  type Cancelled,
  isCancelled,
  isFailed,
  isOpened,
  isSettled,
  type JournalEvent,
  type Settled,
  type Stamped,
  typeOf,
} from "../kernel/events.ts";
import type { OperationType } from "../values/run.ts";
import { enclosingStep } from "./scope.ts";

export interface Recorded {
  type: OperationType;
  name: string;
  seq: number;
  atMostOnce?: boolean;
  closed?: Settled | Stamped<Cancelled>;
}

export class Ledger {
  /** In the order opened. Operations inside a step never count: its body need not ask the same way twice. */
  readonly unclaimed = new Map<string, Recorded>();
  private readonly recorded = new Map<string, Recorded>();
  private nested?: Map<string, Set<string>>;

  get(id: string): Recorded | undefined {
    return this.recorded.get(id);
  }

  forget(id: string): void {
    this.recorded.delete(id);
  }

  /** `asked`: the code has asked for the event's operation. */
  record(event: JournalEvent, asked: boolean): void {
    if (event.kind === "run.retried")
      for (const step of this.nested?.keys() ?? []) this.forgetFailures(step, "");
    if (!("name" in event)) return;
    const { op: id } = event;
    const known = this.recorded.get(id);
    if (isOpened(event)) {
      if (!known || known.closed)
        this.add(
          id,
          {
            type: typeOf(event),
            name: event.name,
            seq: event.seq,
            atMostOnce: "atMostOnce" in event && event.atMostOnce,
          },
          asked,
        );
    } else if (event.kind === "step.retrying") {
      this.forgetFailures(enclosingStep(id) ?? id, `${id}/`);
    } else if (known && (isSettled(event) || isCancelled(event))) {
      known.closed = event;
      if (isCancelled(event)) this.unclaimed.delete(id);
      for (const inner of this.nested?.get(id) ?? []) this.recorded.delete(inner);
      this.nested?.delete(id);
    }
  }

  private add(id: string, recorded: Recorded, asked: boolean): void {
    this.recorded.set(id, recorded);
    const step = enclosingStep(id);
    if (step === undefined) {
      if (!asked) this.unclaimed.set(id, recorded);
      return;
    }
    this.nested ??= new Map();
    this.nested.set(step, this.nested.get(step)?.add(id) ?? new Set([id]));
  }

  /** A retry of a step reuses the successes nested in it, and makes the failures again. */
  private forgetFailures(step: string, prefix: string): void {
    for (const id of this.nested?.get(step) ?? []) {
      const { closed, atMostOnce } = this.recorded.get(id) ?? {};
      if (closed && isFailed(closed) && !atMostOnce && id.startsWith(prefix)) this.recorded.delete(id);
    }
  }
}
