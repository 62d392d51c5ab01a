// What the reader knows about a value without running anything.

import type { ArrowFunctionExpression, Class, Function as FunctionNode, Node } from "oxc-parser";
import { HOLE, type Position, type Shape } from "../graph.ts";
import type { Pending } from "./timeline.ts";
import type { Scope } from "./variables.ts";

export type Dialect = "stepwell" | "cloudflare";

/** Why a value may differ on replay. */
export interface Taint {
  cause: string;
  at: Position;
}

/** The fields read so far from a payload, or from one of its fields. */
export type Reads = Map<string, Reads>;

export interface Unknown {
  kind: "unknown";
  taint?: Taint | undefined;
  reads?: Reads;
  /** Came from unreadable code that was given the step object, so it may be a wrapper of it. */
  wraps?: Dialect | undefined;
}

export interface Constant {
  kind: "constant";
  value: string | number | boolean | null | undefined;
}

/** A string with holes. */
export interface Text {
  kind: "text";
  pattern: string;
  choices?: string[] | undefined;
  taint?: Taint | undefined;
}

/** An object, class instance, array, Map or Set. */
export interface Container {
  kind: "container";
  fields: Map<string, Value>;
  items: Value[] | undefined;
  /** It may hold more than is listed. */
  open: boolean;
  /** `items` says what may be in it, but not where or how often. */
  loose: boolean;
  /** Its items have been taken, so one that is added now may have been missed. */
  taken: boolean;
  /** Where missing fields are looked up: its class, or something that was spread into it. */
  inherits: Value | undefined;
  /** How many conditions enclosed its creation. */
  depth: number;
  /** The step object may be reachable from here. */
  holds: boolean;
  owners: Container[];
}

export interface Closure {
  kind: "closure";
  node: FunctionNode | ArrowFunctionExpression;
  scope: Scope;
  name: string | undefined;
  /** The class that declares this method. */
  home?: ClassValue;
  getter?: boolean;
  /** Its steps are drawn in place, as those of an anonymous function are. */
  inline?: boolean;
  bound?: { self: Value; args: Value[] };
}

export interface ClassValue {
  kind: "class";
  node: Class;
  scope: Scope;
  name: string | undefined;
  parent: Value | undefined;
  /** Methods and static fields, the latter under `static name`, as they are first asked for. */
  members: Map<string, Value | undefined>;
}

/** The step object (`path` is empty) or something reached from it, such as `do` or `agents.open`. */
export interface Handle {
  kind: "handle";
  dialect: Dialect;
  path: string;
  agent?: Value;
}

/** A global, a binding in `env`, or an import that has not been read. */
export interface External {
  kind: "external";
  /** A module specifier, `global` or `env`. */
  origin: string;
  path: string[];
  /** The installed file behind it, read only if the step object goes there. */
  file?: string | undefined;
}

export type Value =
  | Unknown
  | Constant
  | Text
  | Container
  | Closure
  | ClassValue
  | Handle
  | External
  | { kind: "namespace"; scope: Scope }
  | { kind: "promise"; value: Value; pending: Pending[] }
  | { kind: "definition"; node: Node; scope: Scope; spec: Value }
  | { kind: "ending"; ending: "stop" | "continue_as_new" }
  | { kind: "either"; options: Value[] };

const MAX_CHOICES = 32;

export const UNKNOWN: Unknown = { kind: "unknown" };
export const UNDEFINED = constant(undefined);
/** An argument that the caller left out. */
export const OMITTED = constant(undefined);

export function constant(value: Constant["value"]): Constant {
  return { kind: "constant", value };
}

export function container(depth: number, items?: Value[], open = false): Container {
  const made: Container = {
    kind: "container",
    fields: new Map(),
    items,
    open,
    loose: false,
    taken: false,
    inherits: undefined,
    depth,
    holds: false,
    owners: [],
  };
  for (const item of items ?? []) adopt(made, item);
  return made;
}

/** A list of any length, made of these items. */
export function listOf(depth: number, items: Value[]): Container {
  const list = container(depth, items);
  list.loose = true;
  return list;
}

/** The items of a list, if each is known to be at its index. */
export function exactItems(value: Value): Value[] | undefined {
  return value.kind === "container" && !value.open && !value.loose ? value.items : undefined;
}

/** Notes that `value` is now inside `owner`, so that `holds` stays cheap. */
export function adopt(owner: Container, value: Value): void {
  if (owner.holds) return;
  if (holds(value)) {
    const stack = [owner];
    for (let next = stack.pop(); next; next = stack.pop()) {
      next.holds = true;
      for (const outer of next.owners.splice(0)) stack.push(outer);
    }
  } else if (value.kind === "container") value.owners.push(owner);
}

/** Whether code that is given this value might reach the step object through it. */
export function holds(value: Value): boolean {
  switch (value.kind) {
    case "handle":
      return true;
    case "unknown":
      return value.wraps !== undefined;
    case "container":
      return value.holds;
    case "closure":
      return (
        value.scope.holds || (value.bound ? holds(value.bound.self) || value.bound.args.some(holds) : false)
      );
    case "class":
      return value.scope.holds;
    case "promise":
      return holds(value.value);
    case "either":
      return value.options.some(holds);
    default:
      return false;
  }
}

export function optionsOf(value: Value): Value[] {
  return value.kind === "either" ? value.options : [value];
}

export function isNullish(value: Value): boolean {
  return value.kind === "constant" && value.value == null;
}

/** One of several values. Past a few dozen, only those that may lead to steps are told apart. */
export function either(values: Value[]): Value {
  if (values.length === 1) return values[0] ?? UNKNOWN;
  const distinct = new Map<unknown, Value>();
  for (const option of values.flatMap(optionsOf)) {
    distinct.set(option.kind === "constant" ? option.value : option, option);
  }
  let options = [...distinct.values()];
  if (options.length > MAX_CHOICES) {
    options = [...options.filter((option) => option.kind === "promise" || holds(option)), derived(options)];
  }
  return options.length > 1 ? { kind: "either", options } : (options[0] ?? UNKNOWN);
}

export function taintOf(value: Value): Taint | undefined {
  if (value.kind === "unknown" || value.kind === "text") return value.taint;
  if (value.kind === "promise") return taintOf(value.value);
  return value.kind === "either" ? firstTaint(value.options) : undefined;
}

function firstTaint(values: Value[]): Taint | undefined {
  for (const value of values) {
    const taint = taintOf(value);
    if (taint) return taint;
  }
  return undefined;
}

export function tainted(taint: Taint | undefined): Unknown {
  return taint ? { kind: "unknown", taint } : UNKNOWN;
}

/** Something computed from `values`. */
export function derived(values: Value[]): Unknown {
  return tainted(firstTaint(values));
}

/** Forgets which primitive a value is, for a place that is assigned more than once. */
export function blur(value: Value): Value {
  if (value.kind === "either") return either(value.options.map(blur));
  if (value.kind === "text") return tainted(value.taint);
  return value.kind === "constant" && value.value != null ? UNKNOWN : value;
}

/** Any one item of a list. */
export function itemOf(value: Value): Value {
  if (value.kind === "either") return either(value.options.map(itemOf));
  if (value.kind !== "container" || !value.items) return derived([value]);
  value.taken = true;
  return either(value.open ? [...value.items, UNKNOWN] : value.items);
}

export function patternOf(value: Value): string {
  if (value.kind === "constant") return String(value.value);
  return value.kind === "text" ? value.pattern : HOLE;
}

/** Every string that a value may be, when the source lists them. */
export function choicesOf(value: Value): string[] | undefined {
  if (value.kind === "constant") return [String(value.value)];
  if (value.kind === "text") return value.choices;
  if (value.kind !== "either") return undefined;
  const lists = value.options.map(choicesOf);
  return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
}

export function concatenate(parts: Value[]): Value {
  let pattern = "";
  let choices: string[] | undefined = [""];
  for (const part of parts) {
    pattern += patternOf(part);
    const endings: string[] | undefined = choices && choicesOf(part);
    choices =
      choices && endings && choices.length * endings.length <= MAX_CHOICES
        ? choices.flatMap((start): string[] => endings.map((ending) => start + ending))
        : undefined;
  }
  // Strings that double with each line would soon fill the memory.
  if (pattern.length > 4096) return derived(parts);
  if (parts.every((part) => part.kind === "constant")) return constant(pattern);
  return { kind: "text", pattern, choices, taint: firstTaint(parts) };
}

export function shapeOf(reads: Reads): Shape {
  if (reads.size === 0) return { type: "unknown" };
  return {
    type: "object",
    fields: Object.fromEntries([...reads].map(([key, inner]) => [key, shapeOf(inner)])),
  };
}
