import type { Node } from "oxc-parser";
import { readChoice } from "./branches.ts";
import type { Context } from "./context.ts";
import { evaluate, keyOf, unwrap } from "./expressions.ts";
import { readMember, writeMember } from "./members.ts";
import { constant, holds, itemOf, listOf, type Value } from "./values.ts";

type Store = (name: string, value: Value, cx: Context, target: Node) => void;

/** Takes `value` apart as a declaration, a parameter or an assignment does. */
export function bindPattern(target: Node, value: Value, cx: Context, store: Store): void {
  const pattern = unwrap(target);
  switch (pattern.type) {
    case "Identifier":
      store(pattern.name, value, cx, pattern);
      break;
    case "MemberExpression":
      writeMember(
        evaluate(pattern.object, cx),
        keyOf(pattern.property, pattern.computed, cx),
        value,
        pattern,
        cx,
      );
      break;
    case "AssignmentPattern":
      bindPattern(pattern.left, withDefault(pattern.left, value, pattern.right, cx), cx, store);
      break;
    case "ObjectPattern":
      for (const part of pattern.properties) {
        if (part.type === "RestElement") bindPattern(part.argument, value, cx, store);
        else
          bindPattern(part.value, readMember(value, keyOf(part.key, part.computed, cx), part, cx), cx, store);
      }
      break;
    case "ArrayPattern":
      pattern.elements.forEach((part, index) => {
        if (part?.type === "RestElement") {
          bindPattern(part.argument, listOf(cx.depth, [itemOf(value)]), cx, store);
        } else if (part) bindPattern(part, readMember(value, constant(index), part, cx), cx, store);
      });
      break;
  }
}

function withDefault(target: Node, value: Value, fallback: Node, cx: Context): Value {
  if (value.kind === "constant") return value.value === undefined ? evaluate(fallback, cx) : value;
  if (holds(value) || value.kind === "container" || value.kind === "closure") return value;
  return readChoice(target, value, "=== undefined", cx, (inner) => evaluate(fallback, inner));
}
