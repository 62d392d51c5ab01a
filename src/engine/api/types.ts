// The runs API, as both the engine and the client offer it.
import type { PgClient } from "../../store/postgres/types.ts";
import type { Duration, Timeout } from "../../values/duration.ts";
import type { Phase, Run, RunDetail, RunEvent, RunId, Status, Trace } from "../../values/run.ts";
import type { Workflow } from "../workflow.ts";

export interface StartSettings {
  /** A repeat of a start with the same key gives the same run. */
  idempotencyKey?: string;
  /** Default: the highest. */
  version?: number;
  /** In place of the workflow's `limits.timeout`. A duration counts from the end of `delay`. */
  timeout?: Timeout;
  /** The person whose data the run holds. */
  subject?: string;
  /** From -100 to 100. Among runs that are queued, the highest goes first. */
  priority?: number;
  delay?: Duration | Date;
  /** A W3C header, whose trace the run continues. Default: the active OpenTelemetry span's. */
  traceparent?: string;
}

export type StartOptions<Input = unknown, Output = unknown> = StartSettings &
  (
    | ({ workflow: Workflow<Input, Output> } & (undefined extends Input
        ? { input?: NoInfer<Input> }
        : { input: NoInfer<Input> }))
    | { workflow: string; input?: unknown }
  );

export interface RunFilter {
  workflow?: string;
  status?: Status;
  phase?: Phase;
}

export interface ListOptions extends RunFilter {
  /** Only the root runs of this trace, on one page. */
  traceId?: string;
  cursor?: string | null;
  /** Default 50. */
  limit?: number;
  /** An input, output or progress of over 4,096 characters, as stored, reads `[large]`. */
  brief?: boolean;
}

export interface GetOptions {
  /** False leaves them out. */
  attempts?: boolean;
  /** How many of the latest attempts to give. Default 1,000, which is the most. */
  limit?: number;
}

export interface RunPage {
  runs: Run[];
  /** Null on the last page. */
  cursor: string | null;
}

export interface SignalOptions {
  event: string;
  payload?: unknown;
  /** A repeat of this id within 30 days is a duplicate. */
  eventId?: string;
}

export interface PublishOptions extends SignalOptions {
  key: string;
  /** The person whom it is about, so that erasure finds it while it is parked. */
  subject?: string;
}

export interface CancelOptions {
  reason?: string;
  /** Run the steps' rollback handlers first. The run stays `running` until they are done. */
  rollback?: boolean;
}

export interface RetryOptions {
  /** A step's name, `name#2` for its second use, or its id. Default: where the run went wrong. */
  from?: string;
  /** A fresh deadline. Default: none. */
  timeout?: Timeout;
}

export interface ForkOptions extends RetryOptions {
  /** Run the fork on another version of the workflow. */
  version?: number;
}

export interface BulkResult {
  count: number;
  refused: { runId: string; code: string; message: string }[];
}

/** A chunk that a step streamed or, with `reset`, word that all its chunks so far are void. */
export type StreamEntry = { cursor: string; op: string; name: string; attempt: number } & (
  | { reset: false; chunk: unknown }
  | { reset: true }
);

/** Wherever a run's id is taken, its idempotency key is too. */
export interface Runs {
  /** `transaction`: a `pg` client in a transaction on the engine's database. The run exists once that commits. */
  start<Input, Output>(
    options: StartOptions<Input, Output> & { transaction?: PgClient },
  ): Promise<Run<Output>>;
  /** Checks every start before it makes any. Gives the runs in order. */
  startMany<Input, Output>(starts: readonly StartOptions<Input, Output>[]): Promise<Run<Output>[]>;
  /** The output, or `RunFailedError`. */
  wait<Output = unknown>(id: RunId<Output>, options?: { signal?: AbortSignal }): Promise<Output>;
  /** The run with its latest attempts. The journal has every attempt. */
  get<Output = unknown>(id: RunId<Output>, options?: GetOptions): Promise<RunDetail<Output>>;
  /** Most recently updated first. */
  list(options?: ListOptions): Promise<RunPage>;
  /** One page of the journal as it stands. `more`: there is another. */
  journal(
    id: string,
    options?: { after?: number; limit?: number },
  ): Promise<{ events: RunEvent[]; more: boolean }>;
  /** The journal, each event once it is on disk. Ends with the run. */
  watch(id: string, options?: { after?: number; signal?: AbortSignal }): AsyncIterable<RunEvent>;
  /** What the run's steps stream. Ends with the run. */
  stream(id: string, options?: { after?: string; signal?: AbortSignal }): AsyncIterable<StreamEntry>;
  /** The spans of the run and its descendants, in the order that they began. */
  trace(id: string): Promise<Trace>;
  /** One sentence on why the run is not moving, and what would move it. */
  why(id: string): Promise<string>;
  signal(id: string, options: SignalOptions): Promise<{ outcome: "delivered" | "buffered" | "duplicate" }>;
  cancel(id: string, options?: CancelOptions): Promise<Run>;
  pause(id: string): Promise<Run>;
  resume(id: string): Promise<Run>;
  retry(id: string, options?: RetryOptions): Promise<Run>;
  fork(id: string, options?: ForkOptions): Promise<Run>;
  cancelMany(filter: RunFilter, options?: CancelOptions): Promise<BulkResult>;
  /** Without a status in the filter, it takes failed runs. */
  retryMany(filter: RunFilter, options?: RetryOptions): Promise<BulkResult>;
}

export interface Events {
  publish(options: PublishOptions): Promise<{ outcome: "delivered" | "parked" | "duplicate" }>;
}
