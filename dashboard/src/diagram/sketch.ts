import type { GraphNode, WorkflowGraph } from "../../../src/diagram/browser.ts";
import { HOLE } from "../../../src/diagram/browser.ts";
import type { Operation } from "../run/history.ts";

const MAX_NODES = 200;
const config = { retries: { limit: 0, delay: 0, backoff: "constant" }, timeout: 0 };

function nodeOf({ kind, opened }: Operation, id: string, name: string): GraphNode {
  if (opened.agent) return { type: "agent_turn", id, name, agent: "" };
  if (opened.request) return { type: "approval", id, name };
  if (kind === "sleep") return { type: "step_sleep", id, name, duration: "" };
  if (kind === "wait") return { type: "step_wait_for_event", id, name, options: null };
  if (kind === "child") return { type: "child", id, name, workflow: "" };
  if (kind === "group") return { type: "group", kind: "each", id, name, nodes: [] };
  return { type: "step_do", id, name, config, nodes: [] };
}

/** For a workflow whose source was never read: a node for each name that the run has used, numbers aside. */
export function sketchGraph(workflow: string, operations: Operation[]): WorkflowGraph {
  const graph: WorkflowGraph = { type: "start", id: "start", name: workflow, nodes: [], functions: {} };
  const byId = new Map<string, GraphNode>();
  const ofOperation = new Map<string | undefined, GraphNode | undefined>();
  for (const operation of operations) {
    if (operation.undoes) continue;
    const parent = ofOperation.get(operation.parent);
    // An agent's questions are part of its turn.
    if (parent && !("nodes" in parent)) continue;
    const pattern = operation.name.replace(/\d+/g, HOLE);
    const id = `${parent?.id ?? ""}/${operation.kind}:${pattern}`;
    let node = byId.get(id);
    if (!node && byId.size < MAX_NODES) {
      node = nodeOf(operation, id, operation.name);
      byId.set(id, node);
      (parent ?? graph).nodes.push(node);
    } else if (node && "name" in node && node.name !== operation.name) node.name = pattern;
    ofOperation.set(operation.id, node);
  }
  return graph;
}
