// An instance's journal, told as Cloudflare's events.
import { watchRun } from "../engine/api/follow.ts";
import { occurrenceOf } from "../kernel/op-ids.ts";
import type { ErrorData, RunEvent } from "../values/run.ts";
import type { Target } from "./identity.ts";
import type { InstanceEvent } from "./types.ts";

export interface SubscribeOptions {
  /** Only events with a higher `eventId`. */
  cursor?: number;
  /** Only events of these types. */
  filter?: string[];
}

type Told = Omit<InstanceEvent, "instanceId" | "eventId" | "timestamp">;

interface Fields extends Pick<RunEvent, "seq" | "kind" | "at"> {
  op: string;
  name: string;
  undoes?: string;
  attempt: number;
  input?: unknown;
  output?: unknown;
  error: ErrorData;
  event?: string;
  dueAt: Date;
}

/** No event of the journal is told as more than this many. */
const IDS_PER_EVENT = 4;

const summary = ({ name, message }: ErrorData) => ({ name, message });

class Teller {
  private input: unknown;
  private standing: "queued" | "running" | "waiting" = "queued";
  private rollback?: "started" | "errored";
  /** The names of the steps that are open. */
  private readonly open = new Map<string, string>();

  tell(event: Fields): Told[] {
    const { kind } = event;
    if (kind.startsWith("run.")) return this.ofRun(event);
    if (kind.startsWith("step.")) return this.ofStep(event);
    const stepName = event.op && `${event.name}-${occurrenceOf(event.op)}`;
    if (kind === "sleep.started")
      return [{ type: "sleep_started", stepName, durationMs: Math.max(0, +event.dueAt - +event.at) }];
    if (kind === "wait.started") return [{ type: "wait_started", stepName, eventType: event.event }];
    const type = {
      "sleep.completed": "sleep_completed",
      "wait.completed": "wait_completed",
      "wait.failed": "wait_timed_out",
    }[kind as string];
    return type ? [{ type, stepName }] : [];
  }

  private ofRun({ kind, input, output, error }: Fields): Told[] {
    const { standing, rollback } = this;
    switch (kind) {
      case "run.started":
        this.input = input;
        return [{ type: "workflow_queued" }];
      case "run.claimed":
        this.standing = "running";
        if (standing === "running") return [];
        return [
          ...(standing === "queued" ? [{ type: "workflow_started", params: this.input }] : []),
          { type: "workflow_running" },
        ];
      case "run.idle":
        this.standing = "waiting";
        return [{ type: "workflow_waiting" }];
      case "run.paused":
        return [
          ...(this.open.size > 0 ? [{ type: "workflow_waiting_for_pause" }] : []),
          { type: "workflow_paused" },
        ];
      case "run.succeeded":
        return [{ type: "workflow_completed", output }];
      case "run.failed":
      case "run.timed_out":
      case "run.cancelled": {
        this.rollback = undefined;
        const last =
          kind === "run.cancelled"
            ? { type: "workflow_terminated" }
            : { type: "workflow_errored", error: summary(error) };
        return rollback
          ? [{ type: rollback === "errored" ? "rollback_errored" : "rollback_completed" }, last]
          : [last];
      }
      case "run.retried":
        this.standing = "queued";
        return [{ type: "workflow_queued" }];
      default:
        return kind === "run.resumed" ? [{ type: "workflow_running" }] : [];
    }
  }

  private ofStep({ kind, op, name, undoes, attempt, output, error, dueAt, at }: Fields): Told[] {
    const prefix = op.startsWith("undo:") ? "rollback_" : "";
    const known = this.open.get(op);
    const stepName =
      known ?? `${prefix ? name.replace("rollback ", "") : name}-${occurrenceOf(undoes ?? op)}`;
    const ofStep = (what: string, more?: Partial<Told>) => ({
      type: `${prefix}step_${what}`,
      stepName,
      ...more,
    });
    const ofAttempt = (what: string, more?: Partial<Told>) => ({
      type: `${prefix}attempt_${what}`,
      stepName,
      attempt,
      ...more,
    });
    if (kind === "step.started") {
      this.open.set(op, stepName);
      const first = prefix && !this.rollback ? [{ type: "rollback_started" }] : [];
      if (prefix) this.rollback = "started";
      return [...first, ...(known ? [] : [ofStep("started")]), ofAttempt("started")];
    }
    if (kind === "step.retrying")
      return [ofAttempt("errored", { error: summary(error), retryDelayMs: +dueAt - +at })];
    if (kind === "step.completed" || kind === "step.failed" || kind === "step.cancelled")
      this.open.delete(op);
    if (kind === "step.completed")
      return [ofAttempt("completed"), ofStep("completed", prefix ? {} : { output })];
    if (kind !== "step.failed") return [];
    if (prefix) this.rollback = "errored";
    return [
      ofAttempt("errored", { error: summary(error) }),
      ofStep("errored", prefix ? { error: summary(error) } : {}),
    ];
  }
}

/** Gives the events so far, then each as it happens, and ends with the instance. */
export class Subscription implements AsyncIterableIterator<InstanceEvent> {
  readonly #stop = new AbortController();
  readonly #events: AsyncGenerator<InstanceEvent, void>;

  constructor(target: Target, runId: string, instanceId: string, options: SubscribeOptions) {
    this.#events = this.#follow(target, runId, instanceId, options);
  }

  next(): Promise<IteratorResult<InstanceEvent, void>> {
    return this.#events.next();
  }

  return(): Promise<IteratorResult<InstanceEvent, void>> {
    this.#stop.abort();
    return this.#events.return();
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  [Symbol.dispose](): void {
    void this.return();
  }

  async *#follow(
    { core, project }: Target,
    runId: string,
    instanceId: string,
    { cursor = -1, filter }: SubscribeOptions,
  ) {
    const { signal } = this.#stop;
    const teller = new Teller();
    try {
      for await (const event of watchRun(core, project, runId, { signal })) {
        for (const [index, told] of teller.tell(event as unknown as Fields).entries()) {
          const eventId = event.seq * IDS_PER_EVENT + index;
          if (eventId > cursor && (filter?.includes(told.type) ?? true))
            yield { instanceId, eventId, timestamp: +event.at, ...told };
        }
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }
}
