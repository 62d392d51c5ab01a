// The shapes that callers see, whether they hold an engine or a client.
import { OWN_ERRORS, StepwellError } from "./errors.ts";

export const ENDINGS = ["succeeded", "failed", "timed_out", "stopped", "cancelled"] as const;
export const STATUSES = ["running", ...ENDINGS] as const;
export const PHASES = ["queued", "working", "sleeping", "waiting", "paused", "blocked"] as const;

export type Ending = (typeof ENDINGS)[number];
export type Status = (typeof STATUSES)[number];
export type Phase = (typeof PHASES)[number];
export type OperationType = "step" | "sleep" | "wait" | "child" | "group";

/** An error as plain data: its name, message and own fields. */
export interface ErrorData {
  name: string;
  message: string;
  code?: string | number;
  stack?: string;
  cause?: unknown;
  [field: string]: unknown;
}

export interface Usage {
  model: string;
  provider?: string;
  inputTokens: number;
  outputTokens: number;
  /** The parts of `inputTokens` that were read from the provider's cache, and written to it. */
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  costUsd?: number;
}

/** Who sent an event. The engine or server writes it; a sender's payload never does. */
export interface Sender {
  via: string;
  [field: string]: string | boolean | null;
}

export interface Run<Output = unknown, Input = unknown> {
  runId: RunId<Output>;
  project: string;
  workflow: string;
  version: number;
  status: Status;
  /** Null once the run has ended. */
  phase: Phase | null;
  input: Input;
  output: Output | undefined;
  /** Why the run failed, timed out, stopped or was cancelled. */
  error: ErrorData | null;
  blockedReason: string | null;
  progress: unknown;
  idempotencyKey: string | null;
  parentRunId: string | null;
  subject: string | null;
  priority: number;
  /** How many times the run was retried. */
  generation: number;
  traceId: string;
  costUsd: number;
  createdAt: Date;
  updatedAt: Date;
  endedAt: Date | null;
  deadline: Date | null;
}

declare const output: unique symbol;

/** A string that carries the type of its run's output from `start` to `wait`. */
export type RunId<Output = unknown> = string & { readonly [output]?: Output };

export interface Attempt {
  /** The operation's id: its path in the workflow. */
  op: string;
  name: string;
  attempt: number;
  generation: number;
  status: "running" | "succeeded" | "failed" | "lost" | "cancelled";
  /** The node or worker that ran it. */
  owner: string | null;
  /** For an agent's turn, the agent's key. `output` is then its outcome, even if it was cut off. */
  agent?: string;
  startedAt: Date;
  endedAt: Date | null;
  output: unknown;
  error: ErrorData | null;
  usage: Usage[];
}

export interface Timer {
  /** Null for the run's own delay or deadline. */
  op: string | null;
  name: string;
  kind: "sleep" | "retry" | "timeout" | "deadline" | "delay";
  at: Date;
}

export interface Wait {
  op: string;
  name: string;
  event: string;
  key: string | null;
  openedAt: Date;
  expiresAt: Date | null;
}

export interface RunDetail<Output = unknown> {
  run: Run<Output>;
  /** The latest, in the order that they started. */
  attempts: Attempt[];
  /** Earlier attempts were left out. */
  moreAttempts: boolean;
  timers: Timer[];
  waits: Wait[];
  /** The length of its journal. */
  eventCount: number;
}

/** One line of a run's journal. docs/journal.md lists the kinds and their fields. */
export interface RunEvent {
  seq: number;
  kind: string;
  at: Date;
  op?: string;
  name?: string;
  parent?: string;
  attempt?: number;
  input?: unknown;
  output?: unknown;
  error?: ErrorData;
  message?: string;
  [field: string]: unknown;
}

export interface Span {
  spanId: string;
  parentSpanId: string | null;
  runId: string;
  /** `model` is one report of usage, and `user` a span that a step made through OpenTelemetry. */
  kind: "run" | OperationType | "model" | "user";
  name: string;
  op: string | null;
  attempt: number | null;
  /** A run's status, or `lost`. */
  status: string;
  startedAt: Date;
  endedAt: Date | null;
  error: string | null;
  attributes: Record<string, unknown>;
}

export interface Trace {
  traceId: string;
  spans: Span[];
  /** The tree has more spans than are given. */
  truncated: boolean;
}

/** A run ended in any way but success. */
export class RunFailedError extends StepwellError {
  readonly run: Run;

  constructor(run: Run) {
    const ending = run.status.replace("_", " ");
    const verb = run.status === "cancelled" ? "was cancelled" : ending;
    super("run_failed", `Run ${run.runId} of ${run.workflow} ${verb}: ${run.error?.message}`, {
      cause: run.error,
    });
    this.run = run;
  }
}

RunFailedError.prototype.name = "RunFailedError";

export const ERROR_CLASSES = { ...OWN_ERRORS, RunFailedError };

/** Stands in for a sensitive value. */
export const SENSITIVE = "[sensitive]";
