// What happens to the drawing when steps go where they cannot be followed.

import type { Node } from "oxc-parser";
import type { UnknownNode } from "../graph.ts";
import { type Context, calleeText, hasSteps, positionOf } from "./context.ts";
import { callClosure } from "./functions.ts";
import { repeated } from "./loops.ts";
import { launch, newThread } from "./timeline.ts";
import { type Closure, type Dialect, derived, holds, UNKNOWN, type Value } from "./values.ts";

export function drawUnknown(reason: string, at: Node, cx: Context): Value {
  cx.out.push({ type: "unknown", id: "", at: positionOf(at, cx), reason, open: true, nodes: [] });
  return UNKNOWN;
}

export function callUnreadable(callee: Value, args: Value[], at: Node, cx: Context, awaited: boolean): Value {
  const result = derived([callee, ...args]);
  for (const arg of args) if (arg.kind === "container" && arg.items) arg.open = true;
  const found = args.some(holds) && reach(args, at, cx);
  if (!found) {
    // As with a timeout helper, awaiting the result is taken to await the promises that went in.
    const pending = args.flatMap((arg) => (arg.kind === "promise" ? arg.pending : []));
    return pending.length > 0 ? { kind: "promise", value: result, pending } : result;
  }
  const name = calleeText(at, cx);
  found.node.reason = found.node.open ? `the step object is passed to ${name}` : `run by ${name}`;
  return launch(
    found.node,
    { ...result, wraps: found.dialect },
    cx,
    awaited || (at.type === "NewExpression" && found.node.open),
  );
}

export function escapeValue(value: Value, where: string, at: Node, cx: Context): void {
  const found = holds(value) && reach([value], at, cx);
  if (!found) return;
  const reason = `${found.node.open ? "the step object" : "a function that takes steps"} is ${where}`;
  cx.out.push({ ...found.node, reason, concurrent: true });
}

/** What unreadable code could do with these values, or undefined if it could take no step. */
function reach(values: Value[], at: Node, cx: Context): { node: UnknownNode; dialect?: Dialect } | undefined {
  const callbacks: Closure[] = [];
  let dialect: Dialect | undefined;
  const seen = new Set(values);
  for (const value of seen) {
    if (!holds(value)) continue;
    if (value.kind === "handle") dialect ??= isHarmless(value.path) ? undefined : value.dialect;
    else if (value.kind === "closure") callbacks.push(value);
    else for (const inner of contentsOf(value)) seen.add(inner);
  }
  const [nodes] = repeated({ ...cx, thread: newThread() }, (inner) => {
    for (const callback of callbacks) {
      const args = callback.node.params.map(() => UNKNOWN);
      const result = callClosure(callback, UNKNOWN, args, at, inner, true);
      if (result.kind === "handle" && !isHarmless(result.path)) dialect ??= result.dialect;
    }
  });
  if (!dialect && !hasSteps(nodes, cx.drawing)) return undefined;
  const open = dialect !== undefined;
  return { node: { type: "unknown", id: "", at: positionOf(at, cx), reason: "", open, nodes }, dialect };
}

function contentsOf(value: Value): Value[] {
  if (value.kind === "either") return value.options;
  if (value.kind === "promise") return [value.value];
  if (value.kind !== "container") return [];
  return [...value.fields.values(), ...(value.items ?? []), ...(value.inherits ? [value.inherits] : [])];
}

/** Members of the step object that take no step. */
export function isHarmless(path: string): boolean {
  return /^(now|random|uuid|patched|runId|deadline|log|progress|usage|stop|continueAsNew|agent\.(?!run$)\w+)(\.|$)/.test(
    path,
  );
}
