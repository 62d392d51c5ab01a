import type { FunctionDef, GraphNode, Warning, WorkflowGraph } from "../graph.ts";
import { assignIds, uniqueNames } from "../ids.ts";
import { allNodes, isOperation, listsOf } from "../walk.ts";
import { type Drawing, hasSteps } from "./context.ts";
import { shapeOf } from "./values.ts";

/** Names the functions, gives ids, and returns the warnings about the nodes that were kept. */
export function finish(graph: WorkflowGraph, drawing: Drawing): Warning[] {
  graph.functions = collectFunctions(graph.nodes, drawing);
  assignIds(graph);
  const cancellable = inGroups(graph);
  return allNodes(graph).flatMap((node) => {
    const reads = drawing.payloads.get(node);
    if (reads && node.type === "step_wait_for_event") node.payload = shapeOf(reads);
    const awaits = drawing.awaits.get(node)?.flatMap((entrant) => entrant.id || []);
    if (awaits && node.type === "parallel") node.awaits = awaits;
    const skipped = cancellable.has(node) ? skippedFinally(node, drawing) : undefined;
    return [drawing.warnings.get(node), neverAwaited(node, drawing), skipped].filter(
      (warning) => warning !== undefined,
    );
  });
}

function collectFunctions(nodes: GraphNode[], drawing: Drawing): Record<string, FunctionDef> {
  const unique = uniqueNames();
  const defs: FunctionDef[] = [];
  const visit = (node: GraphNode) => {
    const def = node.type === "function_call" && drawing.called.get(node);
    if (!def) {
      for (const list of listsOf(node)) list.forEach(visit);
      return;
    }
    if (!node.recursive) {
      def.name = unique(def.name);
      defs.push(def);
      def.nodes.forEach(visit);
    }
    node.name = def.name;
  };
  nodes.forEach(visit);
  return Object.fromEntries(defs.map((def) => [def.name, def]));
}

function neverAwaited(node: GraphNode, drawing: Drawing): Warning | undefined {
  if (!drawing.dropped.has(node) || !node.at || ("resolves" in node && node.resolves)) return undefined;
  const what = isOperation(node) ? `The step ${JSON.stringify(node.name)}` : "Work that starts here";
  const remedy = node.type === "loop" ? "Use `for … of`, or `await Promise.all(items.map(…))`." : "Await it.";
  const message = `${what} is never awaited, so the run may end first and a failure goes unseen. ${remedy}`;
  return { code: "never_awaited", ...node.at, message };
}

/** The nodes that a `wf.parallel` or a `wf.race` may cancel. */
function inGroups(graph: WorkflowGraph): Set<GraphNode> {
  const found = new Set<GraphNode>();
  for (const node of allNodes(graph))
    if (node.type === "group" || found.has(node))
      for (const inner of listsOf(node, graph).flat()) found.add(inner);
  return found;
}

function skippedFinally(node: GraphNode, drawing: Drawing): Warning | undefined {
  if (node.type !== "try" || !node.at || !hasSteps(node.finally_block?.nodes ?? [], drawing, true))
    return undefined;
  const message =
    "The steps in this `finally` do not run if its group cancels the branch, as it does when another fails or wins, or time is up. Clean up around the group too, or give the step a rollback.";
  return { code: "skipped_finally", ...node.at, message };
}
