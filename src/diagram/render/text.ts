import type { GraphNode, WorkflowGraph } from "../graph.ts";
import { listsOf } from "../walk.ts";
import { branchLabel, labelOf, printable } from "./labels.ts";

interface Line {
  text: string;
  children: Line[];
}

/** A tree for the terminal. */
export function renderText(graphs: WorkflowGraph | WorkflowGraph[]): string {
  return [graphs].flat().map(treeOf).join("\n");
}

function treeOf(graph: WorkflowGraph): string {
  const rows = [printable(graph.name)];
  const print = (lines: Line[], indent: string) => {
    for (const line of lines) {
      const last = line === lines.at(-1);
      rows.push(`${indent}${last ? "└─" : "├─"} ${line.text}`);
      print(line.children, indent + (last ? "   " : "│  "));
    }
  };
  const lines = linesOf(graph.nodes, graph, false);
  print(lines.length > 0 ? lines : [{ text: "(no steps)", children: [] }], "");
  return `${rows.join("\n")}\n`;
}

function linesOf(nodes: GraphNode[], graph: WorkflowGraph, inParallel: boolean): Line[] {
  return nodes.flatMap((node): Line[] => {
    const under = (inner: GraphNode[], parallel = false) => linesOf(inner, graph, parallel);
    const { kind, title, detail } = labelOf(node);
    const head = [kind, title, detail && ` (${detail})`, inParallel ? "" : overlap(node)]
      .filter(Boolean)
      .join(" ");
    switch (node.type) {
      case "if":
      case "switch": {
        const arms = node.branches.map((branch, index) => ({
          text: `${branchLabel(node, index)}${branch.falls_through ? "  (falls through)" : ""}`,
          children: under(branch.nodes, inParallel),
        }));
        return node.type === "if" ? arms : [{ text: head, children: arms }];
      }
      case "try": {
        const parts = Object.entries({
          try: node.try_block,
          catch: node.catch_block,
          finally: node.finally_block,
        });
        return parts.flatMap(([text, block]) => (block ? { text, children: under(block.nodes) } : []));
      }
      case "block":
        if (!node.label || node.kind !== "function") return [{ text: head, children: under(node.nodes) }];
        return [{ text: `branch ${title}`, children: under(node.nodes) }];
      case "step_do": {
        const undo = node.rollback?.nodes.length
          ? [{ text: "rollback", children: under(node.rollback.nodes) }]
          : [];
        return [{ text: head, children: [...under(node.nodes), ...undo] }];
      }
      default: {
        const parallel = node.type === "parallel" || (inParallel && node.type === "loop");
        return [{ text: head, children: under(listsOf(node, graph).flat(), parallel) }];
      }
    }
  });
}

function overlap(node: GraphNode): string {
  if (!("concurrent" in node) || !node.concurrent) return "";
  return node.resolves ? " [awaited later]" : " [not awaited]";
}
