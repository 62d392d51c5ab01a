// What a workflow's code sees.
import type { Agents } from "../agents/types.ts";
import type { Workflow } from "../engine/workflow.ts";
import type { Duration, Timeout } from "../values/duration.ts";
import type { Sender, Usage } from "../values/run.ts";
import type { Schema, SchemaOutput } from "../values/schema.ts";
import type { Continuation, Stop } from "./endings.ts";
import type { TransactionBody, TransactionConfig, TransactionDb } from "./transaction.ts";

export interface RetryConfig {
  /** Attempts after the first. Default 5, or 0 for an at-most-once step. */
  limit?: number;
  /** Default 1 s. */
  delay?: Duration;
  /** Default exponential. */
  backoff?: "constant" | "linear" | "exponential";
  /** Default 1 h, or `delay` if that is longer. */
  maxDelay?: Duration;
}

export interface StepConfig {
  retries?: RetryConfig;
  /** For each attempt. Default 10 min. */
  timeout?: Timeout;
  /** An at-most-once step is never retried after it is lost in a crash or times out. */
  effect?: "at-least-once" | "at-most-once";
  /** Hides the output wherever the run is shown. The workflow still gets it. */
  sensitive?: boolean;
  /** Under `maxCostUsd`: an attempt starts only when this much can be set aside for it. */
  reserveUsd?: number;
}

export interface StepContext {
  /** From 1. */
  readonly attempt: number;
  /** Aborted on a timeout or a cancel, and when this node loses the run. */
  readonly signal: AbortSignal;
  /** The same for every attempt of this step, and for no other step. */
  readonly idempotencyKey: string;
  readonly log: (...args: unknown[]) => void;
  /** Reports what the attempt spent. */
  readonly usage: (usage: Usage) => void;
  /** Sends a chunk to whoever reads `runs.stream`. Awaiting it keeps a fast producer in step with the disk. */
  readonly stream: (chunk: unknown) => Promise<void>;
}

export interface RollbackContext<Output> extends StepContext {
  /** Undefined if the step failed or was cut off. */
  readonly output: Output | undefined;
  /** Why the run is being rolled back. */
  readonly error: unknown;
}

export interface StepOptions<Output> {
  /** Undoes the step if the run fails, or is cancelled with `rollback`. It runs as a step of its own. */
  rollback?: (context: RollbackContext<Output>) => unknown;
  rollbackConfig?: StepConfig;
}

export type StepBody<Output> = (context: StepContext) => Output | PromiseLike<Output>;

export interface WaitOptions<S extends Schema | undefined = undefined> {
  /** The event's name. */
  type: string;
  /** Also take events that are published with this key. */
  key?: string;
  /** Default: none. */
  timeout?: Timeout;
  schema?: S;
}

export interface ReceivedEvent<Payload = unknown> {
  type: string;
  payload: Payload;
  timestamp: Date;
  from: Sender;
}

export interface ApprovalOptions<S extends Schema | undefined = undefined> {
  /** Mail addresses. Default: any operator or admin. */
  approvers?: readonly string[];
  /** People who may not decide, such as the one who asked. */
  notBy?: readonly string[];
  /** Shown to whoever decides. */
  details?: unknown;
  /** Of a value that must come with an approval. */
  schema?: S;
  /** Default: none. */
  timeout?: Timeout;
}

export type ApprovalResult<Value = unknown> = { note: string | undefined } & (
  | { decision: "approved"; by: string; value: Value }
  | { decision: "rejected"; by: string; value: unknown }
  | { decision: "expired"; by: null; value: undefined }
);

export interface ChildOptions {
  /** Goes on when its parent ends. */
  detached?: boolean;
  timeout?: Timeout;
  priority?: number;
  /** For a child given by name. Default: the highest. */
  version?: number;
}

export interface TaskOptions extends Pick<StepConfig, "retries" | "timeout" | "effect" | "sensitive"> {
  /** Workers claim tasks by type. */
  type: string;
  input?: unknown;
}

export interface GroupOptions {
  timeout?: Timeout;
  /** The group's name in the journal. */
  label?: string;
}

export interface ParallelOptions extends GroupOptions {
  /** Default: no limit. */
  concurrency?: number;
}

export type RaceResult<Branches extends Record<string, () => unknown>> = {
  [Name in keyof Branches]: { winner: Name; value: Awaited<ReturnType<Branches[Name]>> };
}[keyof Branches];

export interface Wf<Input = unknown> {
  readonly runId: string;
  /** The run's deadline, if it has one. */
  readonly deadline: Date | undefined;
  readonly agents: Agents;

  /** Runs `body` until it succeeds, and records the result. A replay gets the record instead. */
  do<Output>(name: string, body: StepBody<Output>, options?: StepOptions<NoInfer<Output>>): Promise<Output>;
  do<Output>(
    name: string,
    config: StepConfig,
    body: StepBody<Output>,
    options?: StepOptions<NoInfer<Output>>,
  ): Promise<Output>;
  /** A step whose writes through `tx` happen exactly once. `db` is a `pg.Pool` or a `better-sqlite3` Database. */
  transaction<Db extends TransactionDb, Output>(
    name: string,
    db: Db,
    body: TransactionBody<Db, Output>,
    options?: StepOptions<NoInfer<Output>>,
  ): Promise<Output>;
  transaction<Db extends TransactionDb, Output>(
    name: string,
    db: Db,
    config: TransactionConfig,
    body: TransactionBody<Db, Output>,
    options?: StepOptions<NoInfer<Output>>,
  ): Promise<Output>;
  sleep(name: string, duration: Duration): Promise<void>;
  sleepUntil(name: string, when: Date | number): Promise<void>;
  /** Throws `WaitTimeoutError` when the timeout passes first. */
  waitForEvent<Payload = unknown>(name: string, options: WaitOptions): Promise<ReceivedEvent<Payload>>;
  waitForEvent<const S extends Schema>(
    name: string,
    options: WaitOptions<S>,
  ): Promise<ReceivedEvent<SchemaOutput<S>>>;
  /** Waits for a person to decide. No signal or key can answer it. */
  approval(name: string, options?: ApprovalOptions): Promise<ApprovalResult>;
  approval<const S extends Schema>(
    name: string,
    options: ApprovalOptions<S>,
  ): Promise<ApprovalResult<SchemaOutput<S>>>;
  /** Throws the child's own error if it fails, and `RunFailedError` if it ends in another way. */
  child<ChildInput, Output>(
    name: string,
    workflow: Workflow<ChildInput, Output>,
    ...rest: undefined extends ChildInput
      ? [input?: NoInfer<ChildInput>, options?: ChildOptions]
      : [input: NoInfer<ChildInput>, options?: ChildOptions]
  ): Promise<Output>;
  child<Output = unknown>(
    name: string,
    workflow: string,
    input?: unknown,
    options?: ChildOptions,
  ): Promise<Output>;
  /** A step that a remote worker serves. */
  task<Output = unknown>(name: string, options: TaskOptions): Promise<Output>;
  /** Results come in the order of `items`. The first error cancels the other items. */
  parallel<Item, Output>(
    items: Iterable<Item>,
    each: (item: Item, index: number) => Output | PromiseLike<Output>,
    options?: ParallelOptions,
  ): Promise<Output[]>;
  /** The first branch to settle decides, and the others are cancelled. */
  race<Branches extends Record<string, () => unknown>>(
    branches: Branches,
    options?: GroupOptions,
  ): Promise<RaceResult<Branches>>;

  /** Return it to end the run as `stopped`. */
  readonly stop: (reason: string) => Stop;
  /** Return it to go on, under the same id, with an empty history. */
  readonly continueAsNew: (input: Input) => Continuation;
  /** The time of the last thing that the run waited for. Inside a step, the present. */
  readonly now: () => Date;
  readonly random: () => number;
  readonly uuid: () => string;
  /** False in runs that passed this point before the code that calls it was deployed. */
  readonly patched: (id: string) => boolean;
  /** Silent during replay. */
  readonly log: (...args: unknown[]) => void;
  readonly progress: (value: unknown) => void;
}
