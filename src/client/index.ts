export type { Cause, CauseLink } from "../engine/api/cause.ts";
export type { WorkflowSummary } from "../engine/api/workflows.ts";
export { NonRetryableError, RetryAfterError, StepwellError } from "../values/errors.ts";
export { type Run, type RunDetail, type RunEvent, RunFailedError } from "../values/run.ts";
export { type Client, connect } from "./connect.ts";
export type { ConnectOptions } from "./connection.ts";
export { serveTasks, type TaskWorker, type WorkerOptions } from "./serve-tasks.ts";
export type { TaskContext, TaskHandler } from "./task-run.ts";
