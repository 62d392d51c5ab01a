import type { Node } from "oxc-parser";
import { type Context, newContext, positionOf } from "./context.ts";
import { evaluate } from "./expressions.ts";
import { glance } from "./functions.ts";
import { addGetters } from "./members.ts";
import type { Module } from "./module.ts";
import { bindPattern } from "./patterns.ts";
import type { Binding, Block } from "./scopes.ts";
import {
  blur,
  type ClassValue,
  either,
  holds,
  isNullish,
  tainted,
  taintOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

interface Slot {
  value: Value;
  depth: number;
  stepDepth: number;
}

/** The variables of one block, on one visit to it. */
export class Scope {
  readonly module: Module;
  readonly parent: Scope | undefined;
  readonly bindings: Map<string, Binding> | undefined;
  readonly slots = new Map<string, Slot>();
  /** What `this` and `super` mean here. */
  self: Value;
  home: ClassValue | undefined;
  /** The own name of a function or class expression. */
  own: { name: string; value: Value } | undefined;
  #holds = false;

  constructor(module: Module, node: Node | undefined, parent?: Scope) {
    this.module = module;
    this.parent = parent;
    this.bindings = node && module.scan.blocks.get(node)?.bindings;
    this.self = parent?.self ?? UNKNOWN;
    this.home = parent?.home;
  }

  /** Whether the step object may be reachable from here. */
  get holds(): boolean {
    return this.#holds || holds(this.self) || (this.parent?.holds ?? false);
  }

  set(name: string, slot: Slot): void {
    this.slots.set(name, slot);
    this.#holds ||= holds(slot.value);
  }

  find(name: string): Scope | undefined {
    let scope: Scope | undefined = this;
    while (scope && !scope.bindings?.has(name) && scope.own?.name !== name) scope = scope.parent;
    return scope;
  }
}

/** The context inside a block, which is the same one if the block declares nothing. */
export function enter(node: Node, cx: Context): Context {
  const { module } = cx.scope;
  return module.scan.blocks.has(node) ? { ...cx, scope: new Scope(module, node, cx.scope) } : cx;
}

/** A scope for code that no call has led to: its variables are worked out as they are asked for. */
export function scopeAt(block: Block, top: Scope, cx: Context): Scope {
  if (!block.parent) return top;
  const { idleScopes } = cx.drawing.project;
  const scope = idleScopes.get(block) ?? new Scope(top.module, block.node, scopeAt(block.parent, top, cx));
  idleScopes.set(block, scope);
  return scope;
}

export function readVariable(name: string, cx: Context): Value {
  const scope = cx.scope.find(name);
  if (!scope) return name === "undefined" ? UNDEFINED : { kind: "external", origin: "global", path: [name] };
  const binding = scope.bindings?.get(name);
  if (!binding) return scope.own?.value ?? UNKNOWN;
  if (!scope.slots.has(name)) initialize(name, binding, scope, cx);
  return scope.slots.get(name)?.value ?? UNKNOWN;
}

/** Top-level code is never read in order. A variable gets its value when it is first needed. */
function initialize(name: string, binding: Binding, scope: Scope, from: Context): void {
  const { source, assigned, assignedIn } = binding;
  const cx = newContext(from.drawing, scope);
  const set = (value: Value) => scope.set(name, { value, depth: 0, stepDepth: 0 });
  if (!source) return;
  // Also what a cycle of initializers sees.
  set(UNDEFINED);
  if (source.type === "ImportDeclaration") set(from.drawing.project.imported(source, name, cx));
  else if (source.type !== "VariableDeclarator") set(evaluate(source, cx));
  else if (source.init) {
    const { init, id } = source;
    const value = glance(init, cx, (inner) => evaluate(init, inner));
    bindPattern(id, value, cx, declareVariable);
    if (binding.grows && value.kind === "container") value.open = true;
    if (binding.getters && value.kind === "container") addGetters(value, evaluate(binding.getters, cx));
    // Code that is never read, such as a request handler, may have put something else here.
    if (binding.writes > 0) set(either([scope.slots.get(name)?.value ?? UNKNOWN, UNKNOWN]));
  } else if (!scope.parent && binding.writes === 1 && assigned && assignedIn) {
    // Bundlers declare a lazily loaded module's constants first, and assign them in a function.
    const place = newContext(from.drawing, scopeAt(assignedIn, scope, cx));
    set(
      named(
        glance(assigned, place, (inner) => evaluate(assigned, inner)),
        name,
      ),
    );
  } else set(UNKNOWN);
}

/** An anonymous function or class takes the name of the first place that it is put in. */
export function named(value: Value, name: string): Value {
  if (value.kind === "closure" || value.kind === "class") value.name ??= name;
  return value;
}

export function declareVariable(name: string, value: Value, cx: Context): void {
  const scope = cx.scope.find(name);
  const binding = scope?.bindings?.get(name);
  if (!scope || !binding) return;
  if (!binding.parameter) named(value, name);
  scope.set(name, {
    value: binding.writes > 0 ? blur(value) : value,
    depth: cx.depth,
    stepDepth: cx.stepDepth,
  });
}

export function assignVariable(name: string, value: Value, cx: Context, target: Node): void {
  const old = readVariable(name, cx);
  const scope = cx.scope.find(name);
  const slot = scope?.slots.get(name);
  if (!scope || !slot) return;
  let next = blur(named(value, name));
  if (cx.stepDepth > slot.stepDepth) {
    // A finished step's body does not run again, so on replay the assignment is not made.
    next = either([next, tainted({ cause: `\`${name}\`, set inside a step,`, at: positionOf(target, cx) })]);
  }
  scope.set(name, { ...slot, value: overwrite(old, next, slot.depth, cx) });
}

/** The value of a place, made at `depth`, after an assignment that may not always happen. */
export function overwrite(old: Value, value: Value, depth: number, cx: Context): Value {
  if (cx.depth <= depth) return value;
  const next = either([blur(old), blur(value), ...(cx.taint ? [tainted(cx.taint)] : [])]);
  const wasSure = old.kind !== "unknown" && old.kind !== "either" && !isNullish(old);
  if ((wasSure && next !== old) || (taintOf(next) && !taintOf(old)) || (holds(next) && !holds(old))) {
    cx.drawing.surprises++;
  }
  return next;
}
