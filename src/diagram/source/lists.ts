import type { Node } from "oxc-parser";
import type { LoopNode } from "../graph.ts";
import { callValue } from "./calls.ts";
import { type Context, calleeText, hasSteps, positionOf, warnIfUnstable } from "./context.ts";
import { bodyOf } from "./functions.ts";
import { repeated } from "./loops.ts";
import { addItem } from "./members.ts";
import { detach, fork, settle } from "./timeline.ts";
import {
  type Container,
  concatenate,
  constant,
  container,
  derived,
  either,
  exactItems,
  itemOf,
  listOf,
  optionsOf,
  taintOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

const MAPS = new Set(["map", "flatMap"]);
const VISITS = new Set(["forEach", "filter", "find", "findLast", "findIndex", "some", "every"]);
const FOLDS = new Set(["reduce", "reduceRight"]);
const COPIES = new Set(["slice", "splice", "sort", "toSorted", "reverse", "toReversed", "values", "filter"]);
const PICKS = new Set(["at", "pop", "shift", "get", "find", "findLast"]);

/** A method of an array, Map or Set. Gives undefined when it is not one of those. */
export function callListMethod(
  list: Value,
  name: string,
  args: Value[],
  at: Node,
  cx: Context,
): Value | undefined {
  const known = list.kind === "container" && list.items ? list : undefined;
  const isData = list.kind === "unknown" || (list.kind === "external" && list.origin === "env");
  const [first = UNDEFINED, second] = args;
  if ((known || isData) && optionsOf(first).some((option) => option.kind === "closure")) {
    if (MAPS.has(name)) return mapItems(list, first, at, cx);
    if (FOLDS.has(name)) return fold(list, first, second, at, cx);
    if (VISITS.has(name)) {
      const mapped = itemOf(mapItems(list, first, at, cx));
      if (name === "forEach") return forgotten(mapped, cx);
      if (!known || taintOf(mapped) || !(COPIES.has(name) || PICKS.has(name))) return derived([list, mapped]);
    }
  }
  return known && callOnKnown(known, name, args, cx);
}

function forgotten(results: Value, cx: Context): Value {
  for (const result of optionsOf(results)) {
    if (result.kind === "promise") for (const { node } of result.pending) cx.drawing.dropped.add(node);
  }
  return UNDEFINED;
}

function callOnKnown(list: Container, name: string, args: Value[], cx: Context): Value | undefined {
  if (name === "push" || name === "unshift" || name === "add" || name === "set") {
    for (const value of name === "set" ? args.slice(1) : args) addItem(list, value, cx);
    return UNKNOWN;
  }
  const [first = constant(",")] = args;
  const items = exactItems(list);
  if (name === "join" && items) return concatenate(items.flatMap((item) => [first, item]).slice(1));
  if (PICKS.has(name)) return itemOf(list);
  const like = (values: Value[]) => listOf(cx.depth, values);
  const flat = (value: Value) => (value.kind === "container" && value.items ? itemOf(value) : value);
  if (COPIES.has(name)) return like([itemOf(list)]);
  if (name === "concat") return like([itemOf(list), ...args.map(flat)]);
  if (name === "flat") return like(optionsOf(itemOf(list)).map(flat));
  return name === "entries" ? like([container(cx.depth, [UNKNOWN, itemOf(list)])]) : undefined;
}

/** Calls `callback` for each item without waiting, so async rounds overlap. Gives the list of results. */
export function mapItems(list: Value, callback: Value, at: Node, cx: Context): Value {
  return listOf(cx.depth, [eachRound(list, callback, [itemOf(list), UNKNOWN, list], true, at, cx)]);
}

/** Each round gets the one before, which is how `reduce` chains promises, so rounds are drawn in turn. */
function fold(list: Value, callback: Value, start: Value | undefined, at: Node, cx: Context): Value {
  const carried = start?.kind === "container" ? start : derived([list]);
  const result = eachRound(list, callback, [carried, itemOf(list), UNKNOWN, list], false, at, cx);
  return result.kind === "promise" ? result : either([result, derived([list])]);
}

function eachRound(
  list: Value,
  callback: Value,
  args: Value[],
  overlap: boolean,
  at: Node,
  cx: Context,
): Value {
  const thread = fork(cx.thread);
  const [body, result] = repeated({ ...cx, thread }, (inner) =>
    settle(callValue(callback, UNDEFINED, args, at, inner, true), inner),
  );
  if (!hasSteps(body, cx.drawing)) {
    return thread.joined.length > 0 ? { kind: "promise", value: result, pending: thread.joined } : result;
  }
  const header = calleeText(at, cx);
  const kind = overlap ? "callback" : "reduce";
  const node: LoopNode = { type: "loop", id: "", at: positionOf(at, cx), kind, header, nodes: bodyOf(body) };
  warnIfUnstable(node, "path", taintOf(list), cx);
  cx.out.push(node);
  return thread.clock > cx.thread.clock ? detach(node, result, cx, thread) : result;
}
