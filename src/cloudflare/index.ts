// It also stands for `cloudflare:workers`, `cloudflare:workflows` and `cloudflare:test`.
export { type BatchOptions, type BatchResult, binding, type WorkflowBinding } from "./binding.ts";
export { type EntrypointOptions, fromEntrypoint, WorkflowEntrypoint, waitUntil } from "./entrypoint.ts";
export { NonRetryableError } from "./errors.ts";
export type { WorkflowInstance } from "./instance.ts";
export {
  introspectWorkflow,
  introspectWorkflowInstance,
  type WorkflowInstanceModifier,
} from "./introspect.ts";
export {
  cache,
  DurableObject,
  env,
  exports,
  RpcStub,
  RpcTarget,
  tracing,
  WorkerEntrypoint,
  WorkflowStep,
  withEnv,
  withEnvAndExports,
  withExports,
} from "./runtime.ts";
export type * from "./types.ts";
