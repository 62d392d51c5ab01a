import type { Node } from "oxc-parser";
import type { FunctionCall, FunctionDef, GraphNode, Position, Warning } from "../graph.ts";
import { isOperation, someNode } from "../walk.ts";
import type { Project } from "./project.ts";
import { newThread, type Thread } from "./timeline.ts";
import type { Closure, Reads, Taint, Value } from "./values.ts";
import type { Scope } from "./variables.ts";

/** What is gathered beside the nodes of one workflow. Entries for nodes that get pruned are never read. */
export class Drawing {
  readonly project: Project;
  readonly called = new Map<FunctionCall, FunctionDef>();
  /** Functions still being read: a recursive call of one of these may yet lead to steps. */
  readonly unfinished = new Set<FunctionDef>();
  readonly awaits = new Map<GraphNode, GraphNode[]>();
  readonly payloads = new Map<GraphNode, Reads>();
  readonly warnings = new Map<GraphNode, Warning>();
  /** Nodes whose promise is thrown away. */
  readonly dropped = new Set<GraphNode>();
  /** Counts the times that something believed constant turned out to change. */
  surprises = 0;

  constructor(project: Project) {
    this.project = project;
  }
}

/** A call being read. */
export interface Frame {
  closure: Closure;
  self: Value;
  args: Value[];
  parent: Frame | undefined;
  height: number;
  def: FunctionDef;
  results: Value[];
  /** The arguments of each recursive call. */
  reentries: Value[][];
}

/** Where the reader is. Nested constructs get a changed copy, so nothing needs undoing. */
export interface Context {
  drawing: Drawing;
  scope: Scope;
  /** The list that nodes are added to. */
  out: GraphNode[];
  frame: Frame | undefined;
  thread: Thread;
  /** How many conditions and loops enclose this place. */
  depth: number;
  /** How many step bodies enclose this place. */
  stepDepth: number;
  inTry: boolean;
  /** Set while an enclosing condition may differ on replay. */
  taint: Taint | undefined;
  /** Set while glancing at code that was not given the step object: the expressions still allowed. */
  glance: { fuel: number } | undefined;
}

export function newContext(drawing: Drawing, scope: Scope): Context {
  return {
    drawing,
    scope,
    out: [],
    frame: undefined,
    thread: newThread(),
    depth: 0,
    stepDepth: 0,
    inTry: false,
    taint: undefined,
    glance: undefined,
  };
}

/** For code that may or may not run. */
export function conditional(cx: Context, taint?: Taint): Context {
  return { ...cx, out: [], depth: cx.depth + 1, taint: taint ?? cx.taint };
}

export function positionOf(node: Node, cx: Context): Position {
  return cx.scope.module.position(node);
}

export function quote(node: Node, cx: Context): string {
  return cx.scope.module.quote(node);
}

/** What a call calls, as written. */
export function calleeText(call: Node, cx: Context): string {
  return quote("callee" in call ? call.callee : call, cx);
}

/** Whether these nodes lead to a step or, unless `surely`, may do so. Others have no place in the drawing. */
export function hasSteps(nodes: GraphNode[], drawing: Drawing, surely = false): boolean {
  return someNode(nodes, (node) => {
    if (node.type !== "function_call") return isOperation(node) || (node.type === "unknown" && !surely);
    const def = drawing.called.get(node);
    if (!def) return false;
    return node.recursive ? drawing.unfinished.has(def) : hasSteps(def.nodes, drawing, surely);
  });
}

/** Warns about `node` if what decides its path or its name may differ on replay. */
export function warnIfUnstable(
  node: GraphNode,
  what: "path" | "name",
  taint: Taint | undefined,
  cx: Context,
) {
  if (!taint) return;
  const effect = what === "path" ? "decides which steps run" : "is part of a step's name";
  const elsewhere = node.at?.file === taint.at.file ? "line " : `${node.at?.file}:`;
  cx.drawing.warnings.set(node, {
    code: `unstable_${what}`,
    ...taint.at,
    message:
      `${taint.cause} ${effect} (${elsewhere}${node.at?.line}), and may differ on replay. ` +
      "Return the value from a step and use that.",
  });
}
