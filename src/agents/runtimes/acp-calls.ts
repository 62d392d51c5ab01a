// Reads the tool calls that an ACP agent reports, or asks leave for.
import type { ToolCallUpdate } from "@agentclientprotocol/sdk/unstable";
import type { Action } from "../runtime.ts";
import { SERVER_NAME, TOOLS } from "../tools.ts";

const KINDS: Record<string, Action["kind"]> = {
  ...{ read: "read", search: "read", think: "read" },
  ...{ edit: "edit", delete: "edit", move: "edit", execute: "execute" },
};

/** Each agent has its own way to write the name of an MCP tool. */
const OWN_TOOLS = new Set(
  TOOLS.flatMap(({ name }) => [
    `mcp__${SERVER_NAME}__${name}`,
    `${SERVER_NAME}: ${name}`,
    `${SERVER_NAME}_${name}`,
  ]),
);

function commandOf({ rawInput, title, kind }: ToolCallUpdate, inTitle?: boolean): string | undefined {
  const command = Object(rawInput).command ?? (inTitle && kind === "execute" && title);
  return typeof command === "string" ? command : undefined;
}

function pathsOf({ locations, content }: ToolCallUpdate): string[] {
  const diffs = content?.flatMap((part) => (part.type === "diff" ? part.path : [])) ?? [];
  return [...new Set([...(locations?.map(({ path }) => path) ?? []), ...diffs])];
}

/** A model chooses the titles of its commands and edits, so those never pass for ours. */
export function isOwnTool(call: ToolCallUpdate): boolean {
  const { rawInput, name, title } = call;
  const mcp = Object(call._meta?.["gemini-cli"]).mcp;
  if (mcp) return mcp.server_name === SERVER_NAME;
  const acts = "command" in Object(rawInput) || KINDS[call.kind ?? ""] === "edit";
  return !acts && (OWN_TOOLS.has(name ?? "") || OWN_TOOLS.has(title ?? ""));
}

export function actionOf(call: ToolCallUpdate, commandInTitle?: boolean): Action {
  return {
    kind: KINDS[call.kind ?? ""] ?? "other",
    title: call.title ?? call.name ?? "a tool",
    paths: pathsOf(call),
    command: commandOf(call, commandInTitle),
    input: call.rawInput,
  };
}

export function outputOf({ content }: ToolCallUpdate): string | undefined {
  const texts = content?.flatMap((part) =>
    part.type === "content" && part.content.type === "text" ? part.content.text : [],
  );
  return texts?.join("\n") || undefined;
}
