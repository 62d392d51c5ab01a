import type { CallExpression, Node } from "oxc-parser";
import type { GraphNode, ParallelNode } from "../graph.ts";
import { isOperation, listsOf, someNode } from "../walk.ts";
import { callValue } from "./calls.ts";
import { type Context, conditional, positionOf } from "./context.ts";
import { evaluate, unwrap } from "./expressions.ts";
import { asThread } from "./functions.ts";
import { keyName } from "./scopes.ts";
import { drawTry } from "./statements.ts";
import { detach, join, type Pending, settle } from "./timeline.ts";
import {
  container,
  derived,
  either,
  exactItems,
  isNullish,
  itemOf,
  listOf,
  optionsOf,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

/** Splits `promise.then(…)`, `.catch(…)` or `.finally(…)`. */
function linkOf(node: Node): { method: string; promise: Node } | undefined {
  const callee = node.type === "CallExpression" ? unwrap(node.callee) : undefined;
  if (callee?.type !== "MemberExpression" || callee.computed) return undefined;
  const method = keyName(callee.property);
  return method === "then" || method === "catch" || method === "finally"
    ? { method, promise: callee.object }
    : undefined;
}

export function isChainLink(node: Node): boolean {
  return linkOf(node) !== undefined;
}

/** Draws a chain as the `await`s and `try` that it amounts to. */
export function readChain(node: CallExpression, cx: Context, awaited: boolean): Value {
  return asThread(node, cx, awaited, (inner) => readLink(node, inner));
}

function readLink(node: Node, cx: Context): Value {
  const link = linkOf(node);
  if (!link || node.type !== "CallExpression") return settle(evaluate(node, cx, true), cx);
  const handle = (handler: Node | undefined, given: Value, inner: Context) => {
    const callback = handler ? evaluate(handler, inner) : UNDEFINED;
    return isNullish(callback)
      ? given
      : settle(callValue(callback, UNDEFINED, [given], node, inner, true), inner);
  };
  const [first, second] = node.arguments;
  if (link.method === "then" && !second) return handle(first, readLink(unwrap(link.promise), cx), cx);

  const tried: Context = { ...cx, out: [] };
  let value = readLink(unwrap(link.promise), tried);
  if (link.method === "finally") {
    const last: Context = { ...cx, out: [] };
    handle(first, UNDEFINED, last);
    const [only] = tried.out;
    const afterCatch = tried.out.length === 1 && only?.type === "try" && !only.finally_block && only;
    if (afterCatch) drawTry(only.try_block?.nodes ?? [], only.catch_block?.nodes, last.out, node, cx);
    else drawTry(tried.out, undefined, last.out, node, cx);
    return value;
  }
  if (link.method === "then") value = handle(first, value, tried);
  const caught = conditional(cx);
  const recovered = handle(link.method === "then" ? second : first, UNKNOWN, caught);
  drawTry(tried.out, caught.out, undefined, node, cx);
  return either([value, recovered]);
}

/** `Promise.all` and its kin. The entrants were drawn as they started; those just above move inside. */
export function combine(
  kind: ParallelNode["kind"],
  list: Value,
  at: Node,
  cx: Context,
  awaited: boolean,
): Value {
  const entrants = list.kind === "container" && list.items ? list.items : [itemOf(list)];
  const pending: Pending[] = entrants
    .flatMap(optionsOf)
    .flatMap((one) => (one.kind === "promise" ? one.pending : []));
  const results = entrants.map((one) =>
    either(optionsOf(one).map((o) => (o.kind === "promise" ? o.value : o))),
  );
  let result: Value = either(results);
  if (kind === "all") result = exactItems(list) ? container(cx.depth, results) : listOf(cx.depth, results);
  if (kind === "all_settled") result = derived(results);

  const elsewhere = new Set<GraphNode>(pending.filter((one) => !one.settled).map((one) => one.node));
  if (elsewhere.size === 0) return result;
  let first = cx.out.length;
  for (let node = cx.out[first - 1]; node && floats(node); node = cx.out[first - 1]) {
    if (!someNode([node], (inner) => elsewhere.has(inner))) break;
    first--;
  }
  const nodes = cx.out.splice(first);
  someNode(nodes, (inner) => elsewhere.delete(inner) && false);
  const node: ParallelNode = { type: "parallel", id: "", at: positionOf(at, cx), kind, nodes };
  if (elsewhere.size > 0) cx.drawing.awaits.set(node, [...elsewhere]);
  cx.out.push(node);
  if (awaited) {
    join(pending, cx);
    return result;
  }
  const clock = pending.reduce((latest, one) => Math.max(latest, one.ends), 0);
  return detach(node, result, cx, { ...cx.thread, clock, joined: pending });
}

/** Whether a node only starts work, and neither waits nor jumps. */
function floats(node: GraphNode): boolean {
  if ("concurrent" in node && node.concurrent) return true;
  if (isOperation(node) || !["if", "switch", "loop", "block"].includes(node.type)) return false;
  return listsOf(node).every((list) => list.every(floats));
}
