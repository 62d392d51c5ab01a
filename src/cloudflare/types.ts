// The shapes that code written for Cloudflare Workflows expects, under the names that it imports.
import type { Duration } from "../values/duration.ts";

/** Milliseconds, or text such as "10 seconds" or "1 month". */
export type WorkflowSleepDuration = Duration;
export type WorkflowBackoff = "constant" | "linear" | "exponential";
export type WorkflowDelayFunction = (failure: {
  ctx: WorkflowStepContext;
  error: Error;
}) => WorkflowSleepDuration | Promise<WorkflowSleepDuration>;

export interface WorkflowStepConfig {
  retries?: {
    limit: number;
    delay: WorkflowSleepDuration | WorkflowDelayFunction;
    backoff?: WorkflowBackoff;
  };
  timeout?: WorkflowSleepDuration;
  sensitive?: "output";
}

export interface WorkflowStepContext {
  step: { name: string; count: number };
  attempt: number;
  /** With its defaults, and without a delay that is a function. */
  config: {
    retries: { limit: number; delay?: WorkflowSleepDuration; backoff: WorkflowBackoff };
    timeout: WorkflowSleepDuration;
    sensitive?: "output";
  };
}

export interface WorkflowRollbackContext<T = unknown> {
  ctx: WorkflowStepContext;
  error: Error;
  output: T | undefined;
  stepName: string;
}

export interface WorkflowStepRollbackOptions<T = unknown> {
  rollback(context: WorkflowRollbackContext<T>): unknown;
  rollbackConfig?: Omit<WorkflowStepConfig, "sensitive">;
}

export interface WorkflowEvent<Params = unknown> {
  payload: Readonly<Params>;
  timestamp: Date;
  instanceId: string;
  workflowName: string;
  schedule?: { cron: string; scheduledTime: number };
}

export interface WorkflowStepEvent<Payload = unknown> {
  payload: Readonly<Payload>;
  timestamp: Date;
  type: string;
}

export type StepCallback<T> = (context: WorkflowStepContext) => T | PromiseLike<T>;

export interface WorkflowStep {
  do<T>(
    name: string,
    callback: StepCallback<T>,
    options?: WorkflowStepRollbackOptions<NoInfer<T>>,
  ): Promise<T>;
  do<T>(
    name: string,
    config: WorkflowStepConfig,
    callback: StepCallback<T>,
    options?: WorkflowStepRollbackOptions<NoInfer<T>>,
  ): Promise<T>;
  sleep(name: string, duration: WorkflowSleepDuration): Promise<void>;
  sleepUntil(name: string, timestamp: Date | number): Promise<void>;
  waitForEvent<T>(
    name: string,
    options: { type: string; timeout?: WorkflowSleepDuration },
  ): Promise<WorkflowStepEvent<T>>;
}

export interface ExecutionContext {
  waitUntil(promise: Promise<unknown>): void;
  passThroughOnException(): void;
  readonly props: unknown;
}

export interface ErrorSummary {
  name: string;
  message: string;
}

export interface InstanceStatus {
  status:
    | "queued"
    | "running"
    | "waiting"
    | "waitingForPause"
    | "paused"
    | "rollingBack"
    | "complete"
    | "errored"
    | "terminated"
    | "unknown";
  output: unknown;
  error?: ErrorSummary;
}

/** How long after its end an instance is deleted, unless the engine's own `retention` comes sooner. */
export interface Retention {
  successRetention?: WorkflowSleepDuration;
  /** For one that errored or was terminated. */
  errorRetention?: WorkflowSleepDuration;
}

export interface CreateOptions<Params = unknown> {
  id?: string;
  params?: Params;
  retention?: Retention;
  locationHint?: string;
}

export interface StepPlace {
  name: string;
  /** From 1. */
  count?: number;
  type?: "do" | "sleep" | "waitForEvent";
}

export interface InstanceEvent {
  instanceId: string;
  /** Rises through an instance's events. */
  eventId: number;
  timestamp: number;
  type: string;
  /** A step's name and count, as in `charge-1`. */
  stepName?: string;
  attempt?: number;
  params?: unknown;
  output?: unknown;
  error?: ErrorSummary;
  retryDelayMs?: number;
  durationMs?: number;
  eventType?: string;
}
