export {
  type Action,
  AgentFailure,
  type AgentRuntime,
  type Receipt,
  type Session,
  type SessionSetup,
  type Turn,
} from "./runtime.ts";
export { type AcpOptions, acp } from "./runtimes/acp.ts";
export { type ModelOptions, model } from "./runtimes/model.ts";
export type { TranscriptEntry } from "./types.ts";
