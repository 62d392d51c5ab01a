import type { CallExpression, NewExpression, Node } from "oxc-parser";
import { type Arm, readArms } from "./branches.ts";
import { callBuiltin } from "./builtins.ts";
import { callSuper, classMember, construct } from "./classes.ts";
import { type Context, calleeText } from "./context.ts";
import { callUnreadable } from "./escapes.ts";
import { evaluate, evaluateList, keyOf, unwrap } from "./expressions.ts";
import { callClosure } from "./functions.ts";
import { callListMethod } from "./lists.ts";
import { findMember, readMember } from "./members.ts";
import { callHandle, isOperationName } from "./operations.ts";
import { isChainLink, readChain } from "./promises.ts";
import { retract } from "./timeline.ts";
import {
  type Closure,
  derived,
  either,
  exactItems,
  holds,
  isNullish,
  itemOf,
  optionsOf,
  taintOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

export function readCall(node: CallExpression, cx: Context, awaited: boolean): Value {
  if (isChainLink(node)) return readChain(node, cx, awaited);
  const callee = unwrap(node.callee);
  const { self, home } = cx.scope;
  if (callee.type === "Super") {
    const args = readArguments(node, cx);
    if (home && self.kind === "container") callSuper(home, self, args, node, cx);
    return UNDEFINED;
  }
  if (cx.scope.module.scan.definitions.has(node)) {
    const [spec = UNKNOWN] = readArguments(node, cx);
    if (holds(spec)) callUnreadable(UNKNOWN, [spec], node, cx, awaited);
    return { kind: "definition", node, scope: cx.scope, spec };
  }
  if (callee.type !== "MemberExpression") {
    return callValue(evaluate(callee, cx), UNDEFINED, readArguments(node, cx), node, cx, awaited);
  }

  const receiver = evaluate(callee.object, cx);
  const key = keyOf(callee.property, callee.computed, cx);
  const args = readArguments(node, cx);
  if (callee.object.type === "Super") {
    const base = home?.parent;
    const method =
      base?.kind === "class" &&
      key.kind === "constant" &&
      classMember(base, String(key.value), self.kind === "class", cx);
    return callValue(method || UNKNOWN, self, args, node, cx, awaited);
  }
  if (key.kind !== "constant")
    return callValue(readMember(receiver, key, callee, cx), receiver, args, node, cx, awaited);
  return eachOption(receiver, node, cx, (one, inner) =>
    callMethod(one, String(key.value), args, node, inner, awaited),
  );
}

export function readNew(node: NewExpression, cx: Context, awaited: boolean): Value {
  const callee = evaluate(node.callee, cx);
  const args = readArguments(node, cx);
  // A constructor that is a plain function has its methods on a prototype, which is not followed.
  return callValue(callee.kind === "closure" ? UNKNOWN : callee, UNDEFINED, args, node, cx, awaited);
}

function readArguments(node: CallExpression | NewExpression, cx: Context): Value[] {
  const { values, exact } = evaluateList(node.arguments, cx);
  // What a spread fills must not look left out.
  return exact ? values : [...values, ...Array<Value>(4).fill(values.at(-1) ?? UNKNOWN)];
}

/** Where a callee is one of several, each is a branch. */
function eachOption(value: Value, at: Node, cx: Context, call: (option: Value, cx: Context) => Value): Value {
  if (value.kind !== "either") return call(value, cx);
  const options = value.options.filter((option) => !isNullish(option));
  const isOpaque = (option: Value) =>
    option.kind === "constant" || option.kind === "text" || (option.kind === "unknown" && !option.wraps);
  const distinct = options.filter((option) => !isOpaque(option));
  if (distinct.length < options.length) distinct.push({ kind: "unknown", taint: taintOf(value) });
  const [only] = distinct;
  const skippable =
    options.length < value.options.length &&
    at.type === "CallExpression" &&
    (at.optional || ("optional" in at.callee && at.callee.optional));
  if (only && distinct.length === 1 && !skippable) return call(only, cx);
  const subject = () => calleeText(at, cx);
  const arms = distinct.map((option, index): Arm<Value> => {
    const name = option.kind === "closure" && option.name;
    return {
      condition: () =>
        distinct.length === 1 ? subject() : `${subject()} is ${name || `choice ${index + 1}`}`,
      read: (inner) => call(option, inner),
    };
  });
  return either(readArms(arms, taintOf(value), at, cx));
}

function callMethod(
  receiver: Value,
  name: string,
  args: Value[],
  at: CallExpression,
  cx: Context,
  awaited: boolean,
): Value {
  if (receiver.kind === "promise") return callMethod(retract(receiver, cx), name, args, at, cx, awaited);
  const isFunction = receiver.kind === "closure" || (receiver.kind === "handle" && receiver.path !== "");
  if (isFunction && (name === "call" || name === "apply" || name === "bind")) {
    const [self = UNDEFINED, ...rest] = args;
    if (name !== "bind")
      return callValue(receiver, self, name === "call" ? rest : spread(rest[0]), at, cx, awaited);
    return bind(receiver, self, rest, at, cx);
  }
  if (receiver.kind === "unknown" && receiver.wraps && isOperationName(name)) {
    return callHandle({ kind: "handle", dialect: receiver.wraps, path: name }, args, at, cx, awaited);
  }
  const listed = callListMethod(receiver, name, args, at, cx);
  if (listed) return listed;
  // Calling a method of a payload's field, such as `trim`, reads no field of that name.
  if (receiver.kind === "unknown") return callUnreadable(receiver, args, at, cx, awaited);
  const found = findMember(receiver, name, cx);
  const method =
    found?.kind === "closure" && found.getter ? callClosure(found, receiver, [], at, cx, false) : found;
  if (!method && at.optional) return UNDEFINED;
  if (!method && receiver.kind === "container" && receiver.items) {
    // A list's other methods may hand its items to a callback, or back to the caller.
    const items = itemOf(receiver);
    const hidesSteps = holds(items) && !/^(has|includes|indexOf|delete|clear|keys|join)$/.test(name);
    return callUnreadable(derived([items]), hidesSteps ? [items, ...args] : args, at, cx, awaited);
  }
  return callValue(method ?? UNKNOWN, receiver, args, at, cx, awaited);
}

function bind(target: Value, self: Value, args: Value[], at: Node, cx: Context): Value {
  if (target.kind === "closure") {
    const bound: Closure["bound"] = {
      self: target.bound?.self ?? self,
      args: [...(target.bound?.args ?? []), ...args],
    };
    return { ...target, bound };
  }
  return args.length === 0 ? target : callUnreadable(UNKNOWN, [target], at, cx, true);
}

function spread(list: Value = UNDEFINED): Value[] {
  return exactItems(list) ?? Array<Value>(4).fill(itemOf(list));
}

/** Calls, or constructs, whatever `callee` is. */
export function callValue(
  callee: Value,
  self: Value,
  args: Value[],
  at: Node,
  cx: Context,
  awaited: boolean,
): Value {
  switch (callee.kind) {
    case "closure":
      return callClosure(callee, self, args, at, cx, awaited);
    case "handle":
      return callHandle(callee, args, at, cx, awaited);
    case "class":
      return construct(callee, args, at, cx);
    case "either":
      return eachOption(callee, at, cx, (option, inner) => callValue(option, self, args, at, inner, awaited));
    case "external": {
      const result = callBuiltin(callee, args, at, cx, awaited);
      if (result) return result;
      const opened = args.some(carriesStep) ? cx.drawing.project.open(callee, cx) : callee;
      if (opened.kind !== "external") return callValue(opened, UNKNOWN, args, at, cx, awaited);
      break;
    }
    case "constant":
      if (callee.value === undefined && "optional" in at && at.optional) return UNDEFINED;
  }
  const given = self.kind === "container" && self.inherits ? [self, ...args] : args;
  return callUnreadable(callee, given, at, cx, awaited);
}

/** A package is read for the step object itself, but not for a callback, which is drawn where it is given. */
function carriesStep(value: Value): boolean {
  return optionsOf(value).some((option) => option.kind !== "closure" && holds(option));
}
