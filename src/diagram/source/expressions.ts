import type { BinaryExpression, Node, ObjectExpression, TSEnumDeclaration } from "oxc-parser";
import { readConditional, readLogical } from "./branches.ts";
import { callValue, readCall, readNew } from "./calls.ts";
import { defineClass } from "./classes.ts";
import type { Context } from "./context.ts";
import { escapeValue } from "./escapes.ts";
import { spendFuel } from "./functions.ts";
import { readMember, setField, spreadInto, writeMember } from "./members.ts";
import { bindPattern } from "./patterns.ts";
import { keyName } from "./scopes.ts";
import { settle } from "./timeline.ts";
import {
  type Closure,
  concatenate,
  constant,
  container,
  derived,
  exactItems,
  itemOf,
  listOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";
import { assignVariable, named, readVariable, Scope } from "./variables.ts";

/**
 * Adds the steps that an expression takes to `cx.out`, and gives what is known of its value.
 * `awaited` says that the value is awaited at once, so a step here overlaps with nothing.
 */
export function evaluate(expression: Node, cx: Context, awaited = false): Value {
  spendFuel(cx);
  const node = unwrap(expression);
  switch (node.type) {
    case "Identifier":
      return readVariable(node.name, cx);
    case "Literal":
      return "regex" in node || "bigint" in node ? UNKNOWN : constant(node.value);
    case "ThisExpression":
      return cx.scope.self;
    case "MemberExpression":
      return readMember(evaluate(node.object, cx), keyOf(node.property, node.computed, cx), node, cx);
    case "CallExpression":
      return readCall(node, cx, awaited);
    case "NewExpression":
      return readNew(node, cx, awaited);
    case "AwaitExpression":
      return settle(evaluate(node.argument, cx, true), cx);
    case "ArrowFunctionExpression":
    case "FunctionDeclaration":
      return { kind: "closure", node, scope: cx.scope, name: node.id?.name };
    case "FunctionExpression": {
      const scope = node.id ? new Scope(cx.scope.module, undefined, cx.scope) : cx.scope;
      const value: Closure = { kind: "closure", node, scope, name: node.id?.name };
      if (node.id) scope.own = { name: node.id.name, value };
      return value;
    }
    case "ClassDeclaration":
    case "ClassExpression":
      return defineClass(node, cx);
    case "TSEnumDeclaration":
      return readEnum(node, cx);
    case "ObjectExpression":
      return readObject(node, cx);
    case "ArrayExpression": {
      const { values, exact } = evaluateList(node.elements, cx);
      return exact ? container(cx.depth, values) : listOf(cx.depth, values);
    }
    case "TemplateLiteral":
      return concatenate(
        node.quasis.flatMap((quasi, index) => {
          const hole = node.expressions[index];
          const text = constant(quasi.value.cooked);
          return hole ? [text, evaluate(hole, cx)] : [text];
        }),
      );
    case "TaggedTemplateExpression": {
      const tag = evaluate(node.tag, cx);
      return callValue(
        tag,
        UNDEFINED,
        [UNKNOWN, ...evaluateList(node.quasi.expressions, cx).values],
        node,
        cx,
        awaited,
      );
    }
    case "ConditionalExpression":
      return readConditional(node, cx, awaited);
    case "LogicalExpression":
      return readLogical(node.left, node.operator, cx, (inner) => evaluate(node.right, inner, awaited));
    case "BinaryExpression":
      return node.operator === "in" && node.left.type === "PrivateIdentifier"
        ? derived([evaluate(node.right, cx)])
        : readBinary(node as BinaryExpression, cx);
    case "UnaryExpression": {
      const value = evaluate(node.argument, cx);
      if (node.operator === "void") return UNDEFINED;
      if (value.kind === "constant" && node.operator === "!") return constant(!value.value);
      return value.kind === "constant" && node.operator === "-"
        ? constant(-Number(value.value))
        : derived([value]);
    }
    case "UpdateExpression":
      return assign(node.argument, derived([evaluate(node.argument, cx)]), cx);
    case "AssignmentExpression": {
      const { left, operator, right } = node;
      if (operator === "=") return assign(left, evaluate(right, cx), cx);
      if (operator === "||=" || operator === "&&=" || operator === "??=") {
        return readLogical(left, operator.slice(0, 2), cx, (inner) =>
          assign(left, evaluate(right, inner), inner),
        );
      }
      return assign(left, derived([evaluate(left, cx), evaluate(right, cx)]), cx);
    }
    case "SequenceExpression": {
      const last = node.expressions.length - 1;
      return node.expressions.map((part, i) => evaluate(part, cx, awaited && i === last))[last] ?? UNKNOWN;
    }
    case "ImportExpression":
      return cx.drawing.project.required(evaluate(node.source, cx), node, cx);
    case "YieldExpression":
      if (node.argument) escapeValue(settle(evaluate(node.argument, cx, true), cx), "yielded", node, cx);
      return UNKNOWN;
    default:
      return UNKNOWN;
  }
}

/** Strips syntax that changes no value, such as `as` and `!`. */
export function unwrap(node: Node): Node {
  switch (node.type) {
    case "ChainExpression":
    case "TSAsExpression":
    case "TSSatisfiesExpression":
    case "TSNonNullExpression":
    case "TSTypeAssertion":
    case "TSInstantiationExpression":
      return unwrap(node.expression);
    default:
      return node;
  }
}

export function keyOf(key: Node, computed: boolean, cx: Context): Value {
  return computed ? evaluate(key, cx) : constant(keyName(key));
}

/** Arguments or array elements. Unless `exact`, a spread of unknown length has moved them. */
export function evaluateList(elements: (Node | null)[], cx: Context): { values: Value[]; exact: boolean } {
  const values: Value[] = [];
  let exact = true;
  for (const element of elements) {
    if (element?.type !== "SpreadElement") {
      values.push(element ? evaluate(element, cx) : UNDEFINED);
      continue;
    }
    const list = evaluate(element.argument, cx);
    const items = exactItems(list);
    if (items && items.length < 1000) values.push(...items);
    else {
      values.push(itemOf(list));
      exact = false;
    }
  }
  return { values, exact };
}

function assign(target: Node, value: Value, cx: Context): Value {
  bindPattern(target, value, cx, assignVariable);
  return value;
}

function readObject(node: ObjectExpression, cx: Context): Value {
  const object = container(cx.depth);
  for (const part of node.properties) {
    if (part.type === "SpreadElement") {
      spreadInto(object, evaluate(part.argument, cx));
      continue;
    }
    const key = keyOf(part.key, part.computed, cx);
    const value = evaluate(part.value, cx);
    if (part.kind === "get" && value.kind === "closure") value.getter = true;
    if (key.kind !== "constant") writeMember(object, key, value, part, cx);
    else
      setField(object, `${part.kind === "set" ? "set " : ""}${key.value}`, named(value, String(key.value)));
  }
  return object;
}

function readEnum(node: TSEnumDeclaration, cx: Context): Value {
  const object = container(cx.depth);
  for (const { id, initializer } of node.body.members) {
    setField(object, keyName(id) ?? "", initializer ? evaluate(initializer, cx) : UNKNOWN);
  }
  return object;
}

const ARITHMETIC: Record<string, (a: number, b: number) => number> = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "**": (a, b) => a ** b,
};

function readBinary({ left, operator, right }: BinaryExpression, cx: Context): Value {
  const [a, b] = [evaluate(left, cx), evaluate(right, cx)];
  const isText = (side: Value) =>
    side.kind === "text" || (side.kind === "constant" && typeof side.value === "string");
  if (operator === "+" && (isText(a) || isText(b))) return concatenate([a, b]);
  const apply = ARITHMETIC[operator];
  if (apply && a.kind === "constant" && b.kind === "constant")
    return constant(apply(Number(a.value), Number(b.value)));
  return derived([a, b]);
}
