import type { GraphNode, WorkflowGraph } from "./graph.ts";
import { isOperation, listsOf } from "./walk.ts";

/** Gives `name` the first time, then `name#2`, `name#3`… and never the same text twice. */
export function uniqueNames(): (name: string) => string {
  const uses = new Map<string, number>();
  return function unique(name): string {
    const count = (uses.get(name) ?? 0) + 1;
    uses.set(name, count);
    return count === 1 ? name : unique(`${name}#${count}`);
  };
}

/**
 * An id is the node's type and a step name: its own, the first inside it, or else the last before it.
 * Lines and variable names play no part.
 */
export function assignIds(graph: WorkflowGraph): void {
  const unique = uniqueNames();
  let previous = "";
  const visit = (nodes: GraphNode[]): string | undefined => {
    let first: string | undefined;
    for (const node of nodes) {
      let anchor: string | undefined;
      if (isOperation(node)) {
        anchor = previous = node.name;
        node.id = unique(`${node.type}:${anchor}`);
      }
      for (const list of listsOf(node, graph)) {
        const inner = visit(list);
        anchor ??= inner;
      }
      node.id ||= unique(`${node.type}:${anchor ?? previous}`);
      if (node.type === "function_call" && !node.recursive) {
        const called = graph.functions[node.name];
        if (called) called.id = unique(`function_def:${anchor ?? previous}`);
      }
      first ??= anchor;
    }
    return first;
  };
  visit(graph.nodes);
}
