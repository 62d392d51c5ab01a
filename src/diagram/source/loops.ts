import type {
  DoWhileStatement,
  ForInStatement,
  ForOfStatement,
  ForStatement,
  WhileStatement,
} from "oxc-parser";
import type { GraphNode, LoopNode } from "../graph.ts";
import { someNode } from "../walk.ts";
import { isJump, isPlainBreak } from "./branches.ts";
import { type Context, conditional, hasSteps, positionOf, quote, warnIfUnstable } from "./context.ts";
import { evaluate } from "./expressions.ts";
import { bindPattern } from "./patterns.ts";
import { execute } from "./statements.ts";
import { checkpoint, settle } from "./timeline.ts";
import { derived, itemOf, type Taint, taintOf } from "./values.ts";
import { assignVariable, declareVariable, enter } from "./variables.ts";

type Loop = ForStatement | ForOfStatement | ForInStatement | WhileStatement | DoWhileStatement;

/** Reads code that repeats. If one round changes what it had taken as constant, it is read once more. */
export function repeated<T>(cx: Context, read: (cx: Context) => T): [GraphNode[], T] {
  const { surprises } = cx.drawing;
  const undo = checkpoint(cx.thread);
  let inner = conditional(cx);
  let result = read(inner);
  if (cx.drawing.surprises > surprises) {
    undo();
    inner = conditional(cx);
    result = read(inner);
  }
  return [inner.out, result];
}

export function readLoop(node: Loop, outer: Context, label?: string): void {
  const cx = enter(node, outer);
  const [nodes, taint] = "right" in node ? readEach(node, cx) : readWhile(node, cx);
  const leaves = (inner: GraphNode) =>
    isJump(inner) && !isPlainBreak(inner) && !(inner.type === "continue" && !inner.label);
  if (!hasSteps(nodes, cx.drawing) && !someNode(nodes, leaves)) return;
  const header =
    node.type === "DoWhileStatement"
      ? `do … while (${quote(node.test, cx)})`
      : cx.scope.module.quote({ start: node.start, end: node.body.start });
  const at = positionOf(node, cx);
  const drawn: LoopNode = {
    type: "loop",
    id: "",
    at,
    kind: KINDS[node.type],
    header,
    ...(label && { label }),
    nodes,
  };
  warnIfUnstable(drawn, "path", taint, cx);
  cx.out.push(drawn);
}

const KINDS = {
  ForStatement: "for",
  ForOfStatement: "for_of",
  ForInStatement: "for_in",
  WhileStatement: "while",
  DoWhileStatement: "do_while",
} as const;

function readEach(node: ForOfStatement | ForInStatement, cx: Context): [GraphNode[], Taint | undefined] {
  const list = evaluate(node.right, cx);
  let item = node.type === "ForOfStatement" ? itemOf(list) : derived([list]);
  const awaitsItems = node.type === "ForOfStatement" && node.await;
  return repeated(cx, (inner) => {
    if (awaitsItems) item = settle(item, inner);
    const { left } = node;
    if (left.type !== "VariableDeclaration") bindPattern(left, item, inner, assignVariable);
    else for (const { id } of left.declarations) bindPattern(id, item, inner, declareVariable);
    execute(node.body, inner);
    return taintOf(list);
  });
}

function readWhile(node: ForStatement | WhileStatement | DoWhileStatement, cx: Context) {
  if (node.type === "ForStatement" && node.init) {
    if (node.init.type === "VariableDeclaration") execute(node.init, cx);
    else evaluate(node.init, cx);
  }
  return repeated(cx, (inner) => {
    const tail: Context = { ...inner, out: [] };
    let taint = node.type === "DoWhileStatement" ? undefined : readTest(node, inner);
    execute(node.body, inner);
    if (node.type === "DoWhileStatement") taint = readTest(node, tail);
    if (node.type === "ForStatement" && node.update) evaluate(node.update, tail);
    if (tail.out.length > 0) inner.out.push({ type: "block", id: "", kind: "update", nodes: tail.out });
    return taint;
  });
}

/** Steps in a loop's test run in every round, the last included, so the way out is drawn after them. */
function readTest(
  { test }: ForStatement | WhileStatement | DoWhileStatement,
  cx: Context,
): Taint | undefined {
  if (!test) return undefined;
  const value = evaluate(test, cx);
  if (cx.out.length > 0) {
    const at = positionOf(test, cx);
    const nodes: GraphNode[] = [{ type: "break", id: "", at, kind: "break" }];
    cx.out.push({ type: "if", id: "", at, branches: [{ condition: `!(${quote(test, cx)})`, nodes }] });
  }
  return taintOf(value);
}
