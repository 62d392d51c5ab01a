import type { GraphNode, OperationNode, WorkflowGraph } from "./graph.ts";

export function isOperation(node: GraphNode): node is OperationNode {
  return "name" in node && node.type !== "function_call";
}

/** The lists of nodes directly inside a node. With `graph`, a call holds its function's nodes. */
export function listsOf(node: GraphNode, graph?: WorkflowGraph): GraphNode[][] {
  switch (node.type) {
    case "if":
    case "switch":
      return node.branches.map((branch) => branch.nodes);
    case "try":
      return [node.try_block, node.catch_block, node.finally_block].flatMap((part) => (part ? [[part]] : []));
    case "step_do":
      return node.rollback ? [node.nodes, node.rollback.nodes] : [node.nodes];
    case "function_call": {
      const called = node.recursive ? undefined : graph?.functions[node.name];
      return called ? [called.nodes] : [];
    }
    default:
      return "nodes" in node ? [node.nodes] : [];
  }
}

/** Every node of a workflow in source order, those of a function at the place of its call. */
export function allNodes(graph: WorkflowGraph): GraphNode[] {
  const found: GraphNode[] = [];
  const visit = (nodes: GraphNode[]) => {
    for (const node of nodes) {
      found.push(node);
      listsOf(node, graph).forEach(visit);
    }
  };
  visit(graph.nodes);
  return found;
}

/** Whether any of `nodes`, or anything inside them short of a call, passes `test`. */
export function someNode(nodes: GraphNode[], test: (node: GraphNode) => boolean): boolean {
  return nodes.some((node) => test(node) || listsOf(node).some((list) => someNode(list, test)));
}
