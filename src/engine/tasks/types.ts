// The worker protocol's shapes, shared by the engine, the server and `serveTasks`.
import type { Usage } from "../../values/run.ts";

export const FAILURE_CLASSES = ["retryable", "fatal", "invalid_input", "cancelled", "unservable"] as const;
export const REFUSALS = ["fenced", "already_applied", "not_started", "run_terminal"] as const;

export const MAX_CLAIM = 100;

export type FailureClass = (typeof FAILURE_CLASSES)[number];

/** One attempt of a task, held by one worker. */
export interface TaskLease {
  leaseId: string;
  runId: string;
  workflow: string;
  version: number;
  /** The step's id in its run. */
  stepKey: string;
  name: string;
  type: string;
  attempt: number;
  effect: "at_least_once" | "at_most_once";
  input: unknown;
  /** What the run's earlier tasks merged. */
  state: Record<string, unknown>;
  idempotencyKey: string;
  expiresAt: Date;
  traceId: string;
  spanId: string;
}

export interface Completion {
  output?: unknown;
  state?: Record<string, unknown>;
  usage?: Usage[];
}

export interface TaskFailure {
  class: FailureClass;
  message: string;
  /** The error's name, as the workflow sees it. */
  name?: string;
  retryAfterMs?: number;
  usage?: Usage[];
}
