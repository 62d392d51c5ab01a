// The graph as a flowchart's parts. Mermaid and the SVG layout both start from here.

import type { GraphNode, WorkflowGraph } from "../graph.ts";
import { listsOf } from "../walk.ts";
import { branchLabel, type Label, labelOf } from "./labels.ts";

export interface Lane {
  /** Only a way out of a question has one. */
  id?: string;
  label: string;
  parts: Part[];
  /** Taken only on failure, or left running. */
  dashed?: boolean;
  /** Nothing waits for its end. */
  loose?: boolean;
}

export type Part =
  | { type: "card"; id: string; label: Label; exit: boolean }
  | { type: "frame"; id: string; label: Label; parts: Part[]; repeats: boolean }
  /** Lanes side by side: one of them after a `question`, or else all of them. */
  | { type: "split"; id: string; question: Label | undefined; lanes: Lane[] };

export function partsOf(nodes: GraphNode[], graph: WorkflowGraph): Part[] {
  const parts: Part[] = [];
  for (let index = 0; index < nodes.length; ) {
    const end = overlapEnd(nodes, index);
    const group = nodes.slice(index, end);
    const [first] = group;
    index = end;
    if (first && !isConcurrent(first)) parts.push(...partOf(first, graph));
    else if (first) parts.push(...overlapOf(group, graph));
  }
  return parts;
}

function isConcurrent(node: GraphNode): boolean {
  return "concurrent" in node && node.concurrent === true;
}

function rank(node: GraphNode, key: "starts" | "resolves"): number | undefined {
  return key in node ? (node as { starts?: number; resolves?: number })[key] : undefined;
}

/** Where the stretch of siblings that overlap with `nodes[start]` ends. */
function overlapEnd(nodes: GraphNode[], start: number): number {
  let until = 0;
  let end = start;
  for (let node = nodes[end]; node; node = nodes[++end]) {
    const overlaps = (firstRank(node) ?? Infinity) < until;
    if (end > start && !overlaps) break;
    if (isConcurrent(node))
      until = Math.max(until, rank(node, "resolves") ?? (rank(node, "starts") ?? 0) + 1);
  }
  return end;
}

function firstRank(node: GraphNode): number | undefined {
  let first = rank(node, "starts");
  for (const list of listsOf(node)) for (const inner of list) first ??= firstRank(inner);
  return first;
}

/** Promises that start together get a lane each, beside the code that goes on meanwhile. */
function overlapOf(group: GraphNode[], graph: WorkflowGraph): Part[] {
  const count = group.findIndex((node) => !isConcurrent(node));
  const started = count < 0 ? group : group.slice(0, count);
  const lanes = started.map((node): Lane => {
    const loose = rank(node, "resolves") === undefined;
    return { label: loose ? "not awaited" : "", parts: partOf(node, graph), dashed: loose, loose };
  });
  if (count > 0 || lanes.every((lane) => lane.loose)) {
    lanes.push({ label: "", parts: partsOf(group.slice(started.length), graph) });
  }
  const [only] = lanes;
  return lanes.length === 1 && only ? only.parts : [{ type: "split", id: "", question: undefined, lanes }];
}

function partOf(node: GraphNode, graph: WorkflowGraph): Part[] {
  const { id } = node;
  const label = labelOf(node);
  const inner = (nodes: GraphNode[]) => partsOf(nodes, graph);
  const frame = (parts: Part[], title = label): Part => ({
    type: "frame",
    id,
    label: title,
    parts,
    repeats: node.type === "loop",
  });
  const exit = node.type === "break" || node.type === "continue" || node.type === "throw";
  const card: Part = { type: "card", id, label, exit };
  const titled = (kind: string): Label => ({ kind, title: "", detail: "" });

  switch (node.type) {
    case "if":
    case "switch": {
      const simple = node.type === "if" && node.branches.filter((branch) => branch.condition).length === 1;
      let shared = "";
      const lanes = node.branches.flatMap((branch, index): Lane[] => {
        const text = simple ? (index === 0 ? "yes" : "no") : shared + branchLabel(node, index);
        // Cases that share a body share a lane.
        shared = branch.falls_through && branch.nodes.length === 0 ? `${text}, ` : "";
        if (shared) return [];
        const runsOn: Part[] = branch.falls_through
          ? [{ type: "card", id: "", label: titled("falls through"), exit: true }]
          : [];
        return [{ id: `${id}/${index}`, label: text, parts: [...inner(branch.nodes), ...runsOn] }];
      });
      if (node.branches.every((branch) => branch.condition))
        lanes.push({ id: `${id}/else`, label: simple ? "no" : "otherwise", parts: [] });
      return [
        { type: "split", id, question: simple || node.type === "switch" ? label : titled("if"), lanes },
      ];
    }
    case "try": {
      const tried = inner(node.try_block?.nodes ?? []);
      const parts = [frame(tried)];
      if (node.catch_block?.nodes.length) {
        const lanes = [
          { label: "", parts: [] },
          { label: "catch", parts: inner(node.catch_block.nodes), dashed: true },
        ];
        parts.push({ type: "split", id: "", question: undefined, lanes });
      }
      if (node.finally_block?.nodes.length) {
        parts.push({
          type: "frame",
          id: node.finally_block.id,
          label: titled("finally"),
          parts: inner(node.finally_block.nodes),
          repeats: false,
        });
      }
      return parts;
    }
    case "parallel":
    case "group": {
      if (node.nodes.length === 0) return [card];
      if (node.type === "group" && node.kind === "each") return [frame(inner(node.nodes))];
      const lanes = node.nodes.map((branch): Lane => {
        if (branch.type !== "block") return { label: "", parts: partOf(branch, graph) };
        return { label: labelOf(branch).title, parts: inner(branch.nodes) };
      });
      const [only] = lanes;
      return [
        frame(
          lanes.length === 1 && only ? only.parts : [{ type: "split", id: "", question: undefined, lanes }],
        ),
      ];
    }
    case "step_do": {
      const parts = inner(node.nodes);
      if (node.rollback?.nodes.length) {
        parts.push({
          type: "frame",
          id: "",
          label: titled("rollback"),
          parts: inner(node.rollback.nodes),
          repeats: false,
        });
      }
      return [parts.length > 0 ? frame(parts) : card];
    }
    default: {
      const parts = inner(listsOf(node, graph).flat());
      return [parts.length > 0 ? frame(parts) : card];
    }
  }
}

/** Whether no path reaches the end of these parts. A frame catches the jumps inside it. */
export function endsAway(parts: Part[]): boolean {
  const last = parts.at(-1);
  if (last?.type === "split") return last.lanes.every((lane) => lane.loose || endsAway(lane.parts));
  return last?.type === "card" && last.exit;
}
