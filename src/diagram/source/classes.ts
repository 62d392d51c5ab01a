import type { Class, ClassElement, Node } from "oxc-parser";
import type { Context } from "./context.ts";
import { callUnreadable } from "./escapes.ts";
import { evaluate, keyOf } from "./expressions.ts";
import { callClosure } from "./functions.ts";
import { setField } from "./members.ts";
import { keyName } from "./scopes.ts";
import { type ClassValue, type Container, container, UNKNOWN, type Value } from "./values.ts";
import { named, Scope } from "./variables.ts";

export function defineClass(node: Class, cx: Context): ClassValue {
  const scope = new Scope(cx.scope.module, undefined, cx.scope);
  const base = node.superClass ? evaluate(node.superClass, cx) : undefined;
  const parent = base && cx.drawing.project.open(base, cx);
  const made: ClassValue = { kind: "class", node, scope, name: node.id?.name, parent, members: new Map() };
  if (node.id) scope.own = { name: node.id.name, value: made };
  for (const element of node.body.body) {
    if (element.type !== "MethodDefinition" || !element.value.body) continue;
    const name = (element.kind === "set" ? "set " : "") + elementName(element, cx);
    const getter = element.kind === "get";
    const method: Value = { kind: "closure", node: element.value, scope, name, home: made, getter };
    made.members.set(element.static ? `static ${name}` : name, method);
  }
  return made;
}

function elementName(element: Extract<ClassElement, { computed: boolean }>, cx: Context): string {
  const key = keyOf(element.key, element.computed, cx);
  return key.kind === "constant" ? String(key.value) : "[computed]";
}

function inside(owner: ClassValue, self: Value, cx: Context): Context {
  const scope = new Scope(owner.scope.module, undefined, owner.scope);
  scope.self = self;
  scope.home = owner;
  return { ...cx, scope };
}

export function classMember(
  owner: ClassValue,
  name: string,
  isStatic: boolean,
  cx: Context,
): Value | undefined {
  const key = isStatic ? `static ${name}` : name;
  if (isStatic && !owner.members.has(key)) {
    owner.members.set(key, undefined);
    for (const element of owner.node.body.body) {
      if (element.type !== "PropertyDefinition" || !element.static || !element.value) continue;
      if (keyName(element.key) !== name) continue;
      owner.members.set(key, named(evaluate(element.value, inside(owner, owner, cx)), name));
    }
  }
  const { parent } = owner;
  return (
    owner.members.get(key) ?? (parent?.kind === "class" ? classMember(parent, name, isStatic, cx) : undefined)
  );
}

export function construct(made: ClassValue, args: Value[], at: Node, cx: Context): Container {
  const self = container(cx.depth);
  self.inherits = made;
  runConstructor(made, self, args, at, cx);
  return self;
}

function runConstructor(owner: ClassValue, self: Container, args: Value[], at: Node, cx: Context): void {
  const own = owner.members.get("constructor");
  // In a derived class, fields are set when its constructor calls `super`.
  if (own?.kind !== "closure" || !owner.parent) callSuper(owner, self, args, at, cx);
  if (own?.kind === "closure") callClosure(own, self, args, at, cx, false);
}

/** Runs the constructors of `owner`'s bases, then sets its own fields. */
export function callSuper(owner: ClassValue, self: Container, args: Value[], at: Node, cx: Context): void {
  const { parent } = owner;
  if (parent?.kind === "class") runConstructor(parent, self, args, at, cx);
  else if (parent) callUnreadable(UNKNOWN, args, at, cx, true);
  const inner = inside(owner, self, cx);
  for (const element of owner.node.body.body) {
    if (element.type !== "PropertyDefinition" || element.static || !element.value) continue;
    const name = elementName(element, inner);
    setField(self, name, named(evaluate(element.value, inner), name));
  }
}
