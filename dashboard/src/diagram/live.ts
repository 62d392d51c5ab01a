// What a run has done at each node of its workflow's graph.
import {
  allNodes,
  type GraphNode,
  isOperation,
  matchOperations,
  type WorkflowGraph,
} from "../../../src/diagram/browser.ts";
import { listsOf } from "../../../src/diagram/walk.ts";
import type { Operation, OperationStatus } from "../run/history.ts";

export interface NodeState {
  /** The node's own, in the order opened. */
  operations: Operation[];
  /** The one that most needs looking at. */
  leading?: Operation;
  /** For a loop or fan-out: how many rounds have begun. */
  rounds?: number;
}

/** Holds only the nodes that the run has reached. */
export type NodeStates = ReadonlyMap<string, NodeState>;

const URGENCY: Partial<Record<OperationStatus, number>> = {
  retrying: 4,
  running: 3,
  waiting: 2,
  sleeping: 2,
  queued: 2,
  failed: 1,
};

export const needsLooking = (operation?: Operation) => operation !== undefined && operation.status in URGENCY;

function leadingOf(operations: Operation[]): Operation | undefined {
  const urgency = (operation: Operation) => URGENCY[operation.status] ?? 0;
  const own = operations.filter(({ undoes, status }) => !undoes || status !== "succeeded");
  return own.reduce<Operation | undefined>(
    (best, next) => (best && urgency(best) > urgency(next) ? best : next),
    undefined,
  );
}

export function nodeStates(graph: WorkflowGraph, operations: Operation[]): NodeStates {
  const matched = matchOperations(graph, operations);
  const byNode = new Map<string | undefined, Operation[]>();
  for (const operation of operations) {
    const id = matched.get(operation.id);
    // An agent's question shares the node of its turn, whose state already shows it.
    if (operation.opened.request && id === matched.get(operation.parent ?? "")) continue;
    if (!byNode.get(id)?.push(operation)) byNode.set(id, [operation]);
  }

  const states = new Map<string, NodeState>();
  /** How often the run has passed through a node, as far as its operations show. */
  const passes = new Map<GraphNode, number>();
  // From the inside out.
  for (const node of allNodes(graph).reverse()) {
    const own = byNode.get(node.id) ?? [];
    const lists = listsOf(node, graph).map((list) =>
      Math.max(0, ...list.map((inner) => passes.get(inner) ?? 0)),
    );
    const branches = node.type === "if" || node.type === "switch";
    const inner = branches ? lists.reduce((sum, count) => sum + count, 0) : Math.max(0, ...lists);
    const repeats = node.type === "loop" || (node.type === "group" && node.kind === "each");
    if (own.length === 0 && inner === 0) continue;
    passes.set(node, isOperation(node) ? own.filter(({ undoes }) => !undoes).length : repeats ? 1 : inner);
    states.set(node.id, { operations: own, leading: leadingOf(own), rounds: repeats ? inner : undefined });
  }
  return states;
}
