import type { ConditionalExpression, IfStatement, Node, SwitchStatement } from "oxc-parser";
import type { Branch, GraphNode, IfNode, SwitchNode } from "../graph.ts";
import { someNode } from "../walk.ts";
import { type Context, conditional, hasSteps, positionOf, quote, warnIfUnstable } from "./context.ts";
import { evaluate, unwrap } from "./expressions.ts";
import { execute, executeAll } from "./statements.ts";
import { alternatives } from "./timeline.ts";
import { either, isNullish, OMITTED, type Taint, tainted, taintOf, type Value } from "./values.ts";
import { enter, readVariable } from "./variables.ts";

export interface Arm<T> {
  /** Lazy, as most conditions guard no step and are never shown. */
  condition: (() => string) | null;
  read: (cx: Context) => T;
}

/** Reads arms of which at most one runs, and draws an `if` when any of them holds something. */
export function readArms<T>(arms: Arm<T>[], taint: Taint | undefined, at: Node, cx: Context): T[] {
  const lists: GraphNode[][] = [];
  const results = alternatives(arms, cx, (arm) => {
    const inner = conditional(cx, taint);
    lists.push(inner.out);
    return arm.read(inner);
  });
  if (lists.every((nodes) => nodes.length === 0)) return results;

  const branches = arms.flatMap(({ condition }, index): Branch[] => {
    const nodes = lists[index] ?? [];
    if (condition) return [{ condition: condition(), nodes }];
    const [only] = nodes;
    if (nodes.length === 1 && only?.type === "if" && !cx.drawing.warnings.has(only)) return only.branches;
    return only ? [{ condition: null, nodes }] : [];
  });
  const node: IfNode = { type: "if", id: "", at: positionOf(at, cx), branches };
  warnIfUnstable(node, "path", taint, cx);
  cx.out.push(node);
  return results;
}

function readFork<T>(
  test: Node,
  at: Node,
  cx: Context,
  yes: Arm<T>["read"],
  no: Arm<T>["read"],
): [T[], Taint?] {
  const known = decide(test, cx);
  if (known !== undefined) return [[known ? yes(cx) : no(cx)]];
  const taint = taintOf(evaluate(test, cx));
  const arms = [
    { condition: () => quote(test, cx), read: yes },
    { condition: null, read: no },
  ];
  return [readArms(arms, taint, at, cx), taint];
}

/** Returns whether the code after it can be reached. */
export function readIf(node: IfStatement, cx: Context): boolean {
  const { test, consequent, alternate } = node;
  const yes = (inner: Context) => execute(consequent, inner);
  const [reached] = readFork(test, node, cx, yes, (inner) => !alternate || execute(alternate, inner));
  return reached.includes(true);
}

export function readConditional(node: ConditionalExpression, cx: Context, awaited: boolean): Value {
  const side = (arm: Node) => (inner: Context) => evaluate(arm, inner, awaited);
  const [values, taint] = readFork(node.test, node, cx, side(node.consequent), side(node.alternate));
  return either(taint ? [...values, tainted(taint)] : values);
}

/** `&&`, `||` and `??`. */
export function readLogical(left: Node, operator: string, cx: Context, right: Arm<Value>["read"]): Value {
  const value = evaluate(left, cx);
  const given = decide(left, cx);
  if (given !== undefined && unwrap(left).type === "Identifier") {
    return given === (operator === "&&") ? right(cx) : value;
  }
  const result = readChoice(left, value, operator === "??" ? "== null" : operator, cx, right);
  if (value.kind !== "constant" || operator === "&&" || result.kind !== "either") return result;
  // The step on the right is drawn whatever the left holds, but a name or a setting may rely on it.
  const keeps = operator === "??" ? !isNullish(value) : Boolean(value.value);
  return keeps ? value : either(result.options.filter((option) => option !== value));
}

/** `subject`, whose value is `value`, unless `test` holds for it: then `other`. */
export function readChoice(
  subject: Node,
  value: Value,
  test: string,
  cx: Context,
  other: Arm<Value>["read"],
) {
  const condition = () => {
    const text = quote(subject, cx);
    if (test === "&&") return text;
    const operand = /^[\w$.?#]+$/.test(text) ? text : `(${text})`;
    return test === "||" ? `!${operand}` : `${operand} ${test}`;
  };
  return either([value, ...readArms([{ condition, read: other }], taintOf(value), subject, cx)]);
}

/**
 * Settles a wrapper's test of how it was called, such as `typeof config === "function"` or `if (options)`.
 * Other conditions are drawn with both arms even when they look constant.
 */
function decide(expression: Node, cx: Context): boolean | undefined {
  const test = unwrap(expression);
  if (test.type === "UnaryExpression" && test.operator === "!") {
    const inner = decide(test.argument, cx);
    return inner === undefined ? undefined : !inner;
  }
  if (test.type !== "BinaryExpression") {
    const type = argumentType(test, cx);
    return type && type !== "undefined";
  }
  if (!/^[!=]==?$/.test(test.operator)) return undefined;
  const [subject, other] = test.left.type === "Literal" ? [test.right, test.left] : [test.left, test.right];
  const isTypeof = subject.type === "UnaryExpression" && subject.operator === "typeof";
  const type = argumentType(isTypeof ? subject.argument : subject, cx);
  if (!type) return undefined;
  const positive = test.operator.startsWith("=");
  if (isTypeof) return other.type === "Literal" ? (type === other.value) === positive : undefined;
  return /^(undefined|void 0)$/.test(quote(other, cx)) ? (type === "undefined") === positive : undefined;
}

function argumentType(node: Node, cx: Context): "undefined" | "function" | "object" | undefined {
  if (node.type !== "Identifier") return undefined;
  const binding = cx.scope.find(node.name)?.bindings?.get(node.name);
  if (!binding?.parameter || binding.writes > 0) return undefined;
  const value = readVariable(node.name, cx);
  if (value === OMITTED) return "undefined";
  if (value.kind === "closure") return "function";
  return value.kind === "container" || (value.kind === "handle" && !value.path) ? "object" : undefined;
}

export function readSwitch(node: SwitchStatement, outer: Context, label?: string): void {
  const taint = taintOf(evaluate(node.discriminant, outer));
  const cx = enter(node, outer);
  const tests = conditional(cx);
  for (const { test } of node.cases) if (test) evaluate(test, tests);
  if (tests.out.length > 0) {
    const reason = "steps in the tests of a switch run until one matches";
    cx.out.push({ type: "unknown", id: "", at: positionOf(node, cx), reason, open: false, nodes: tests.out });
  }

  const branches = alternatives(node.cases, cx, (arm): Branch => {
    const inner = conditional(cx, taint);
    const runsOn = executeAll(arm.consequent, inner) && arm !== node.cases.at(-1);
    if (isPlainBreak(inner.out.at(-1))) inner.out.pop();
    return {
      condition: arm.test && quote(arm.test, cx),
      nodes: inner.out,
      ...(runsOn && { falls_through: true }),
    };
  });
  const nodes = branches.flatMap((branch) => branch.nodes);
  const leaves = (inner: GraphNode) => isJump(inner) && !isPlainBreak(inner);
  if (!hasSteps(nodes, cx.drawing) && !someNode(nodes, leaves)) return;
  const drawn: SwitchNode = {
    type: "switch",
    id: "",
    at: positionOf(node, cx),
    discriminant: quote(node.discriminant, cx),
    ...(label && { label }),
    branches,
  };
  warnIfUnstable(drawn, "path", taint, cx);
  cx.out.push(drawn);
}

export function isJump(node: GraphNode): boolean {
  return node.type === "break" || node.type === "continue" || node.type === "throw";
}

export function isPlainBreak(node: GraphNode | undefined): boolean {
  return node?.type === "break" && node.kind === "break" && !node.label;
}
