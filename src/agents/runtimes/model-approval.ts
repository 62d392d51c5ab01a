// Whether a call of a tool may go ahead. The `ai` package would decide this if it ran the tools, but here each
// call is a step. Version 6 has the rule on the tool, and version 7 in the setting `toolApproval`.
import type { ModelMessage, Tool, ToolCallPart, ToolSet } from "ai";

type Status = string | { type: string; reason?: string } | undefined;
type Rule = Status | ((input: unknown, options: object) => Status | Promise<Status>);

/** The settings of version 7 that bear on running a tool. */
export interface ToolSettings {
  toolApproval?: Record<string, Rule> | ((options: object) => Status | Promise<Status>);
  toolsContext?: Record<string, unknown>;
  runtimeContext?: unknown;
}

/** What a tool's own functions are given beside its input. */
export interface CallOptions {
  toolCallId: string;
  messages: ModelMessage[];
  context: unknown;
}

async function statusOf(
  tools: ToolSet,
  toolCall: ToolCallPart,
  options: CallOptions,
  { toolApproval = {}, toolsContext, runtimeContext }: ToolSettings,
): Promise<Status> {
  const { toolName, input } = toolCall;
  const { toolCallId, messages, context: toolContext } = options;
  if (typeof toolApproval === "function")
    return toolApproval({ toolCall, tools, toolsContext, messages, runtimeContext });
  const rule = Object.hasOwn(toolApproval, toolName) ? toolApproval[toolName] : undefined;
  if (typeof rule === "function") return rule(input, { toolCallId, messages, toolContext, runtimeContext });
  if (rule) return rule;
  const { needsApproval } = tools[toolName] as Tool;
  const guarded = typeof needsApproval === "function" ? await needsApproval(input, options) : needsApproval;
  return guarded ? "user-approval" : undefined;
}

/** Gives what to tell the model, if the call is refused. `permits` is asked when a person must approve. */
export async function refusalOf(
  permits: () => Promise<boolean>,
  ...call: Parameters<typeof statusOf>
): Promise<string | undefined> {
  const status = (await statusOf(...call)) ?? "not-applicable";
  const { type, reason = "" } = typeof status === "string" ? { type: status } : status;
  if (type === "not-applicable" || type === "approved") return undefined;
  if (type !== "denied" && (await permits())) return undefined;
  return `You are not allowed to do that. ${reason}`.trim();
}
