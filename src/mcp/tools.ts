// The tools. Each is an operation of the HTTP API, so it has the same schema, scope and audit entry.
import type { Tool } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import type { Operation } from "../server/operation.ts";
import { OPERATIONS } from "../server/operations/index.ts";

interface Entry {
  of: string;
  /** In place of the operation's summary. */
  says?: string;
  /** It only adds, where a command may otherwise undo or replace. */
  adds?: boolean;
  /** Fields of the operation that the tool lacks, and that it cannot go without. */
  without?: string[];
  needs?: string[];
  /** In place of the operation's, which would fill a model's context. */
  defaults?: Record<string, unknown>;
}

/** Left out on purpose: only a person decides an approval, and a connection's key never passes through a model. */
const ENTRIES: Record<string, Entry> = {
  list_workflows: { of: "list_workflows" },
  show_diagram: { of: "get_graph" },
  start_run: { of: "start_run", adds: true },
  list_runs: { of: "list_runs", defaults: { brief: true } },
  show_run: { of: "get_run", defaults: { limit: 20 } },
  why_run: { of: "get_run_why" },
  show_logs: { of: "list_run_logs" },
  send_event: { of: "signal_run", adds: true },
  cancel_run: { of: "cancel_run" },
  retry_run: { of: "retry_run" },
  list_apps: { of: "list_apps" },
  list_connections: { of: "list_connections" },
  list_flows: { of: "list_flows" },
  start_flow: { of: "start_flow", adds: true },
  list_flow_runs: { of: "list_flow_runs" },
  show_flow_run: { of: "get_flow_run" },
  show_flow_logs: { of: "get_flow_logs" },
  show_flow_diagram: { of: "get_flow_graph" },
  retry_flow_run: { of: "retry_flow_run" },
  cancel_flow_run: { of: "cancel_flow_run" },
  send_flow_event: { of: "send_flow_event", adds: true },
  deploy_app: {
    of: "deploy_app",
    says: "Make a new version of an app the live one",
    without: ["preview", "expires"],
  },
  preview_app: {
    of: "deploy_app",
    says: "Deploy an app to a preview, which has its own address, database and runs, and the app's real keys",
    needs: ["preview"],
  },
  fetch_preview: { of: "fetch_preview" },
  remove_preview: { of: "remove_preview" },
  rollback_app: { of: "rollback_app" },
  share_app: { of: "share_app" },
  remove_connection: { of: "remove_connection" },
  delete_app: { of: "delete_app" },
};

function narrowed(operation: Operation, { without = [], needs = [], defaults }: Entry): Operation {
  const { shape } = operation.input;
  const kept = Object.keys(shape).filter((field) => !without.includes(field));
  const fields = kept.map((field) => {
    if (defaults && field in defaults) return [field, shape[field].default(defaults[field])];
    return [field, needs.includes(field) ? shape[field].nonoptional() : shape[field]];
  });
  return defaults || without.length + needs.length > 0
    ? { ...operation, input: z.strictObject(Object.fromEntries(fields)) }
    : operation;
}

function describe(name: string, entry: Entry): { operation: Operation; tool: Tool } {
  const operation = narrowed(OPERATIONS.get(entry.of) as Operation, entry);
  const { $schema, ...inputSchema } = z.toJSONSchema(operation.input, { io: "input" });
  // A command runs users' code, which may reach anything.
  const annotations =
    operation.scope === "read"
      ? { readOnlyHint: true, openWorldHint: false }
      : { readOnlyHint: false, destructiveHint: !entry.adds };
  const description = `${entry.says ?? operation.summary}.`;
  return { operation, tool: { name, description, inputSchema, annotations } as Tool };
}

export const TOOLS = new Map(Object.entries(ENTRIES).map(([name, entry]) => [name, describe(name, entry)]));
