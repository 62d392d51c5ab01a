import type { LabeledStatement, Node, TryStatement } from "oxc-parser";
import type { BlockNode, GraphNode } from "../graph.ts";
import { readIf, readSwitch } from "./branches.ts";
import { type Context, conditional, positionOf, quote } from "./context.ts";
import { escapeValue } from "./escapes.ts";
import { evaluate, unwrap } from "./expressions.ts";
import { readLoop } from "./loops.ts";
import { bindPattern } from "./patterns.ts";
import { settle } from "./timeline.ts";
import { either, optionsOf, tainted, UNDEFINED, UNKNOWN } from "./values.ts";
import { declareVariable, enter } from "./variables.ts";

/** Adds a statement's steps to `cx.out`. Returns whether the statement after it can be reached. */
export function execute(node: Node, cx: Context, label?: string): boolean {
  switch (node.type) {
    case "ExpressionStatement":
      readDiscarded(node.expression, cx);
      return true;
    case "VariableDeclaration":
      for (const { id, init } of node.declarations) {
        if (!init && node.kind === "var") continue;
        bindPattern(id, init ? evaluate(init, cx) : UNDEFINED, cx, declareVariable);
      }
      return true;
    case "BlockStatement":
      return executeAll(node.body, enter(node, cx));
    case "IfStatement":
      return readIf(node, cx);
    case "SwitchStatement":
      readSwitch(node, cx, label);
      return true;
    case "ForStatement":
    case "ForOfStatement":
    case "ForInStatement":
    case "WhileStatement":
    case "DoWhileStatement":
      readLoop(node, cx, label);
      return true;
    case "TryStatement":
      return readTry(node, cx);
    case "LabeledStatement":
      readLabeled(node, cx);
      return true;
    case "ReturnStatement":
      readReturn(node.argument, node, cx);
      return false;
    case "BreakStatement":
    case "ContinueStatement": {
      const rest = { id: "", at: positionOf(node, cx), ...(node.label && { label: node.label.name }) };
      cx.out.push(
        node.type === "BreakStatement"
          ? { type: "break", kind: "break", ...rest }
          : { type: "continue", ...rest },
      );
      return false;
    }
    case "ThrowStatement": {
      const { argument } = node;
      const thrown = evaluate(argument, cx);
      if (thrown.kind === "handle" || thrown.kind === "container") escapeValue(thrown, "thrown", node, cx);
      // Minifiers fold the statements before a throw into its argument.
      const error =
        argument.type === "SequenceExpression" ? (argument.expressions.at(-1) ?? argument) : argument;
      cx.out.push({ type: "throw", id: "", at: positionOf(node, cx), error: quote(error, cx) });
      return false;
    }
    default:
      return true;
  }
}

export function executeAll(statements: Node[], cx: Context): boolean {
  return statements.every((statement) => execute(statement, cx));
}

function readDiscarded(expression: Node, cx: Context): void {
  const node = unwrap(expression);
  if (node.type === "SequenceExpression") {
    for (const part of node.expressions) readDiscarded(part, cx);
    return;
  }
  const value = evaluate(node, cx);
  if (value.kind !== "promise" || node.type !== "CallExpression") return;
  for (const pending of value.pending) cx.drawing.dropped.add(pending.node);
}

export function readReturn(argument: Node | null, at: Node, cx: Context): void {
  // Inside `try`, a promise that is returned without `await` outlives `catch` and `finally`.
  let value = argument ? evaluate(argument, cx, !cx.inTry) : UNDEFINED;
  if (!cx.inTry) value = settle(value, cx);
  cx.frame?.results.push(cx.taint ? either([value, tainted(cx.taint)]) : value);
  const ending = optionsOf(value).find((option) => option.kind === "ending")?.ending;
  cx.out.push({ type: "break", id: "", at: positionOf(at, cx), kind: "return", ...(ending && { ending }) });
}

function readLabeled({ label, body }: LabeledStatement, cx: Context): void {
  if (/^(For|While|DoWhile|Switch)/.test(body.type)) {
    execute(body, cx, label.name);
    return;
  }
  const inner = conditional(cx);
  execute(body, inner);
  if (inner.out.length === 0) return;
  cx.out.push({ type: "block", id: "", at: positionOf(label, cx), label: label.name, nodes: inner.out });
}

function readTry(node: TryStatement, cx: Context): boolean {
  const { block, handler, finalizer } = node;
  const tried: Context = { ...cx, out: [], inTry: true };
  let reached = execute(block, tried);
  const caught = handler && enter(handler, { ...conditional(cx), inTry: cx.inTry || finalizer !== null });
  if (caught) {
    if (handler.param) bindPattern(handler.param, UNKNOWN, caught, declareVariable);
    reached = execute(handler.body, caught) || reached;
  }
  const last: Context = { ...cx, out: [] };
  if (finalizer) reached = execute(finalizer, last) && reached;
  drawTry(tried.out, caught?.out, finalizer ? last.out : undefined, node, cx);
  return reached;
}

export function drawTry(
  tried: GraphNode[],
  caught: GraphNode[] | undefined,
  last: GraphNode[] | undefined,
  at: Node,
  cx: Context,
): void {
  if (tried.length === 0 && !caught?.length && !last?.length) return;
  const block = (nodes?: GraphNode[]): BlockNode | null => (nodes ? { type: "block", id: "", nodes } : null);
  cx.out.push({
    type: "try",
    id: "",
    at: positionOf(at, cx),
    try_block: block(tried),
    catch_block: block(caught),
    finally_block: block(last),
  });
}
