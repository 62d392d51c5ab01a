// One leased task in a worker: its context, and the report that its handler comes to.
import type { Completion, FailureClass, TaskLease } from "../engine/tasks/types.ts";
import { encode } from "../values/codec.ts";
import { toMs } from "../values/duration.ts";
import { messageOf } from "../values/errors.ts";
import { MAX_NAME_LENGTH, MAX_NOTE_BYTES } from "../values/limits.ts";
import type { Usage } from "../values/run.ts";
import { checkUsage } from "../values/usage.ts";
import { inSpanOf } from "./task-span.ts";

export interface TaskContext extends TaskLease {
  /** Aborts when the run ends, the lease is lost, or the worker stops without waiting for the task. */
  readonly signal: AbortSignal;
  /** Merged into the run's state, key by key, if the task succeeds. */
  merge(state: Record<string, unknown>): void;
  usage(usage: Usage): void;
}

export type TaskHandler<Input = never> = (input: Input, task: TaskContext) => unknown;

export interface Report {
  leaseId: string;
  complete?: Completion;
  /** `error` is a payload on the wire, so its fields are written as they travel. */
  fail?: {
    error: { class: FailureClass; message: string; name?: string; retry_after_ms?: number };
    usage?: Usage[];
  };
}

const CLASS_BY_CODE = new Map<unknown, FailureClass>([
  ["invalid_input", "invalid_input"],
  ...["non_retryable", "value_too_large", "value_not_storable"].map((code) => [code, "fatal"] as const),
]);

function retryAfterOf({ code, retryAfter }: { code?: unknown; retryAfter?: unknown }): number | undefined {
  if (code !== "retry_after") return undefined;
  return toMs(
    retryAfter instanceof Date ? Math.max(0, retryAfter.getTime() - Date.now()) : retryAfter,
    "retryAfter",
  );
}

/** A getter in an object literal would give every task a hidden class of its own, which is slow to make and collect. */
class LazySignal {
  readonly #signalOf: () => AbortSignal;

  constructor(signalOf: () => AbortSignal) {
    this.#signalOf = signalOf;
  }

  get signal(): AbortSignal {
    return this.#signalOf();
  }
}

export class TaskRun {
  readonly lease: TaskLease;
  /** It is no longer this worker's, so nothing more is said of it. */
  dropped = false;
  /** Its last report is on its way. */
  reporting = false;
  /** About how long its report is. */
  length = 0;
  private controller?: AbortController;
  private merged?: Record<string, unknown>;
  private spent?: Usage[];

  constructor(lease: TaskLease) {
    this.lease = lease;
  }

  drop(reason: Error): void {
    this.dropped = true;
    this.abortable().abort(reason);
  }

  /** Never rejects. */
  async run(handler: TaskHandler): Promise<Report> {
    try {
      const output = await inSpanOf(this.lease, () => handler(this.lease.input as never, this.context()));
      // A value that cannot be stored fails its own task here, and not the batch that it would travel in.
      this.length =
        encode(output, "The task's output").length + encode(this.merged, "The task's state").length;
      return { leaseId: this.lease.leaseId, complete: { output, state: this.merged, usage: this.spent } };
    } catch (error) {
      return this.failure(error);
    }
  }

  failure(thrown: unknown, kind?: FailureClass): Report {
    const { name, code } = Object(thrown);
    try {
      const error = {
        class: kind ?? CLASS_BY_CODE.get(code) ?? "retryable",
        message: messageOf(thrown).slice(0, MAX_NOTE_BYTES),
        name: (typeof name === "string" && name.slice(0, MAX_NAME_LENGTH)) || undefined,
        retry_after_ms: retryAfterOf(Object(thrown)),
      };
      this.length = error.message.length;
      return { leaseId: this.lease.leaseId, fail: { error, usage: this.spent } };
    } catch (unfit) {
      return this.failure(unfit, "fatal");
    }
  }

  /** In place of a report that cannot be sent. It leaves out the usage, which may be the cause. */
  refused(error: unknown): Report {
    this.spent = undefined;
    return this.failure(error, "fatal");
  }

  /** `afterMs` is how long the task is kept from all workers. */
  handBack(message: string, afterMs?: number): Report {
    const error = { class: "unservable", message, retry_after_ms: afterMs } as const;
    return { leaseId: this.lease.leaseId, fail: { error, usage: this.spent } };
  }

  /** Made on demand, since most handlers never look. */
  private abortable(): AbortController {
    this.controller ??= new AbortController();
    return this.controller;
  }

  private context(): TaskContext {
    return Object.assign(new LazySignal(() => this.abortable().signal), this.lease, {
      merge: (state: Record<string, unknown>) => {
        this.merged = { ...this.merged, ...state };
      },
      usage: (usage: Usage) => {
        this.spent = [...(this.spent ?? []), checkUsage(usage)];
      },
    });
  }
}
