export type { Agent, AgentOptions, TurnOptions, TurnOutcome, TurnUsage } from "./agents/types.ts";
export { defineWorkflow } from "./code/define.ts";
export type { ReceivedEvent, RollbackContext, StepConfig, StepContext, Wf } from "./code/types.ts";
export { createEngine, type Engine, type EngineOptions } from "./create-engine.ts";
export type { Workflow } from "./engine/workflow.ts";
export { type HttpFlowOptions, httpFlow } from "./flows/http-flow.ts";
export type { Duration } from "./values/duration.ts";
export {
  DeadlineExceededError,
  NonRetryableError,
  OutcomeUnknownError,
  RetryAfterError,
  StepTimeoutError,
  StepwellError,
  WaitTimeoutError,
} from "./values/errors.ts";
export { type Run, type RunDetail, type RunEvent, RunFailedError } from "./values/run.ts";
