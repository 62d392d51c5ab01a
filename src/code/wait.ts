// `wf.waitForEvent`, and the requests that only a person answers.
import { type Cancelled, isCompleted, type Settled, type Stamped, type WaitSpec } from "../kernel/events.ts";
import { decode } from "../values/codec.ts";
import type { Due } from "../values/duration.ts";

import type { CodeExecution } from "./execution.ts";
import { PlainOperation } from "./plain.ts";
import type { ReceivedEvent } from "./types.ts";

export interface WaitPlan extends Pick<WaitSpec, "event" | "key" | "request"> {
  due?: Due;
  /** Checks the payload, and gives what the code gets. */
  parse(payload: unknown): unknown;
}

export class WaitOperation extends PlainOperation {
  private readonly plan: WaitPlan;
  private readonly turn: number;
  private checked?: { payload: unknown } | { error: unknown } | "checking";

  constructor(execution: CodeExecution, name: string, plan: WaitPlan) {
    const { scope, host } = execution;
    super(execution, scope, scope.nextId("wait", name), name);
    this.plan = plan;
    this.turn = host.position;
    if (!scope.dead) execution.watchRaces().add(this);
  }

  open(): void {
    const { event, key, request, due } = this.plan;
    const wait = { event, key, request, turn: this.turn, mode: this.execution.watchRaces().modeOf(this) };
    this.execution.host.submit("wait", { wait, due, ...this.opening });
  }

  /** A schema may take its time. The delivery waits for it, so that the order of deliveries never depends on it. */
  override isReadyFor(event: Settled): boolean {
    if (!isCompleted(event) || this.checked) return this.checked !== "checking";
    const passed = (payload: unknown) => {
      this.checked = { payload };
    };
    const refused = (error: unknown) => {
      this.checked = { error };
    };
    try {
      const result = this.plan.parse(decode(event.signal?.payload, this.errors));
      if (result instanceof Promise) {
        this.checked = "checking";
        void result.then(passed, refused).then(() => this.execution.host.nudge());
        return false;
      }
      passed(result);
    } catch (error) {
      refused(error);
    }
    return true;
  }

  override settle(event: Settled | Stamped<Cancelled>): void {
    const { checked } = this;
    if (!isCompleted(event) || !event.signal || typeof checked !== "object") super.settle(event);
    else if ("error" in checked) this.reject(checked.error);
    else {
      const { event: type, sentAt, from } = event.signal;
      this.resolve({
        type,
        payload: checked.payload,
        timestamp: new Date(sentAt),
        from: { ...from },
      } satisfies ReceivedEvent);
    }
  }
}
