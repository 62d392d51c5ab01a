import type { Node } from "oxc-parser";
import type { BlockNode, FunctionCall, FunctionDef, GraphNode } from "../graph.ts";
import { isOperation, listsOf, someNode } from "../walk.ts";
import { type Context, type Frame, hasSteps, positionOf } from "./context.ts";
import { drawUnknown } from "./escapes.ts";
import { setField } from "./members.ts";
import { bindPattern } from "./patterns.ts";
import { eachName } from "./scopes.ts";
import { executeAll, readReturn } from "./statements.ts";
import { checkpoint, detach, fork, overlapping, settle, type Thread } from "./timeline.ts";
import {
  blur,
  type Closure,
  container,
  derived,
  either,
  holds,
  OMITTED,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";
import { declareVariable, readVariable, Scope } from "./variables.ts";

const MAX_CALL_DEPTH = 100;
/** A function may be on the stack this often, as in wrappers of wrappers, before that counts as recursion. */
const MAX_REENTRIES = 3;
/** Expressions to spend on a call that was not given the step object, for the name or setting it returns. */
const GLANCE_FUEL = 400;
const OUT_OF_FUEL = Symbol("out of fuel");

export function spendFuel(cx: Context): void {
  cx.drawing.project.fuel--;
  if (cx.glance && --cx.glance.fuel < 0) throw OUT_OF_FUEL;
}

/** Reads code that should hold no steps. If it proves long, its value is unknown from then on. */
export function glance(node: Node, cx: Context, read: (cx: Context) => Value): Value {
  if (cx.glance) return read(cx);
  const { tooLong } = cx.drawing.project;
  if (tooLong.has(node)) return UNKNOWN;
  try {
    // Its own text is always affordable: it is the calls that multiply.
    return read({ ...cx, glance: { fuel: GLANCE_FUEL + node.end - node.start } });
  } catch (error) {
    if (error !== OUT_OF_FUEL && !(error instanceof RangeError)) throw error;
    tooLong.add(node);
    return UNKNOWN;
  }
}

export function callClosure(
  closure: Closure,
  self: Value,
  args: Value[],
  at: Node,
  cx: Context,
  awaited: boolean,
): Value {
  if (closure.bound) {
    const { bound, ...plain } = closure;
    return callClosure(plain, bound.self, [...bound.args, ...args], at, cx, awaited);
  }
  const call = (inner: Context) => drawCall(closure, self, args, at, inner, awaited);
  if (!holds(closure) && !holds(self) && !args.some(holds)) {
    return cx.drawing.project.fuel < 0 ? derived(args) : glance(closure.node, cx, call);
  }
  if (cx.drawing.project.fuel < 0 || (cx.frame?.height ?? 0) >= MAX_CALL_DEPTH) {
    return drawUnknown("calls nest or multiply too much to follow", at, cx);
  }
  return call(cx.glance ? { ...cx, glance: undefined } : cx);
}

function drawCall(
  closure: Closure,
  self: Value,
  args: Value[],
  at: Node,
  cx: Context,
  awaited: boolean,
): Value {
  const running = findRunning(closure, self, args, cx.frame);
  if (running) {
    running.reentries.push(args);
    return asThread(at, cx, awaited, (inner) => {
      const call = callNode(running.def, at, inner);
      call.recursive = true;
      inner.out.push(call);
      if (overlapping(inner.thread)) inner.thread.clock++;
      return UNKNOWN;
    });
  }
  if (closure.node.generator) {
    const { def } = readFunction(closure, self, args, {
      ...cx,
      thread: fork(cx.thread),
      depth: cx.depth + 1,
    });
    if (!hasSteps(def.nodes, cx.drawing)) return UNKNOWN;
    const reason = "a generator takes its steps as its values are asked for";
    cx.out.push({
      type: "unknown",
      id: "",
      at: positionOf(at, cx),
      reason,
      open: false,
      concurrent: true,
      nodes: def.nodes,
    });
    return UNKNOWN;
  }
  return asThread(at, cx, awaited, (inner) => {
    const { def, results, reentries } = readFunction(closure, self, args, inner);
    const result = settle(either(results), inner);
    if (!hasSteps(def.nodes, cx.drawing)) return result;
    if ((closure.name && !closure.inline) || reentries.length > 0) inner.out.push(callNode(def, at, inner));
    else if (someNode(def.nodes, isReturn)) inner.out.push(functionBlock(def.nodes, at, inner));
    else for (const node of def.nodes) inner.out.push(node);
    return result;
  });
}

/** Reads async code: in line if it is awaited at once, and otherwise beside the code that follows it. */
export function asThread(at: Node, cx: Context, awaited: boolean, read: (cx: Context) => Value): Value {
  const thread: Thread = awaited ? cx.thread : fork(cx.thread);
  const starts = thread.clock;
  const out: GraphNode[] = [];
  const result = read({ ...cx, out, thread, inTry: false });
  const waited = thread.clock > starts;
  const [first] = out;
  if (awaited || !waited || !first) {
    if (waited && out.length === 1 && first?.type === "function_call") {
      Object.assign(first, { starts, resolves: thread.clock });
    }
    for (const node of out) cx.out.push(node);
    return awaited || thread.joined.length === 0
      ? result
      : { kind: "promise", value: result, pending: thread.joined };
  }
  const alone =
    out.length === 1 &&
    first &&
    (isOperation(first) || first.type === "function_call" || first.type === "block");
  const node = alone && !first.concurrent && thread.joined.length === 0 ? first : functionBlock(out, at, cx);
  delete node.resolves;
  cx.out.push(node);
  return detach(node, result, cx, thread);
}

function functionBlock(nodes: GraphNode[], at: Node, cx: Context): BlockNode {
  return { type: "block", id: "", at: positionOf(at, cx), kind: "function", nodes };
}

function callNode(def: FunctionDef, at: Node, cx: Context): FunctionCall {
  const call: FunctionCall = { type: "function_call", id: "", at: positionOf(at, cx), name: def.name };
  cx.drawing.called.set(call, def);
  return call;
}

/** The nodes of a callback whose `return` ends the node that holds them, which then needs no block. */
export function bodyOf(nodes: GraphNode[]): GraphNode[] {
  const [only] = nodes;
  return nodes.length === 1 && only?.type === "block" && only.kind === "function" && !only.concurrent
    ? only.nodes
    : nodes;
}

function findRunning(
  closure: Closure,
  self: Value,
  args: Value[],
  from: Frame | undefined,
): Frame | undefined {
  const code = (value: Value | undefined) => (value?.kind === "closure" ? value.node : undefined);
  let entries = 0;
  for (let frame = from; frame; frame = frame.parent) {
    if (frame.closure.node !== closure.node) continue;
    const { args: earlier } = frame;
    const same = frame.closure.scope === closure.scope && frame.self === self;
    if (same && args.every((arg, index) => code(arg) === code(earlier[index]))) return frame;
    if (++entries >= MAX_REENTRIES) return frame;
  }
  return undefined;
}

/** One drawing must fit every level of a recursive function, so it is read again with what they all share. */
function readFunction(closure: Closure, self: Value, args: Value[], cx: Context): Frame {
  const undo = checkpoint(cx.thread);
  const frame = readBody(closure, self, args, cx);
  if (frame.reentries.length === 0 || !hasSteps(frame.def.nodes, cx.drawing)) {
    if (frame.reentries.length > 0) frame.results = frame.results.map(blur);
    return frame;
  }
  undo();
  const calls = [args, ...frame.reentries];
  const widened = closure.node.params.map((_, index) => {
    const value = either(calls.map((given) => given[index] ?? OMITTED));
    // A value that varies may go on varying: `n + 1` has only been seen once.
    return value.kind === "either" ? either([blur(value), UNKNOWN].slice(0, holds(value) ? 1 : 2)) : value;
  });
  return readBody(
    closure,
    self,
    [...widened, ...args.slice(widened.length)],
    { ...cx, depth: cx.depth + 1 },
    2,
  );
}

function readBody(closure: Closure, self: Value, args: Value[], outer: Context, rounds = 1): Frame {
  const { node } = closure;
  const { drawing } = outer;
  const scope = new Scope(closure.scope.module, node, closure.scope);
  if (node.type !== "ArrowFunctionExpression") {
    scope.self = self;
    scope.home = closure.home;
    scope.own = { name: "arguments", value: container(outer.depth, args) };
  }
  const at = scope.module.position(node);
  const def: FunctionDef = { type: "function_def", id: "", at, name: closure.name ?? "anonymous", nodes: [] };
  const height = (outer.frame?.height ?? 0) + 1;
  const frame: Frame = { closure, self, args, parent: outer.frame, height, def, results: [], reentries: [] };
  const cx: Context = { ...outer, scope, frame, out: def.nodes, inTry: false, taint: undefined };
  const { surprises } = drawing;
  const undo = checkpoint(cx.thread);

  drawing.unfinished.add(def);
  try {
    bindParameters(closure, self, args, cx);
    if (node.body?.type === "BlockStatement") {
      const body = new Scope(scope.module, node.body, scope);
      if (executeAll(node.body.body, { ...cx, scope: body })) frame.results.push(UNDEFINED);
    } else if (node.body) readReturn(node.body, node.body, cx);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    frame.results.push(drawUnknown("the code nests too deeply to follow", node, cx));
  } finally {
    drawing.unfinished.delete(def);
  }
  if (rounds > 1 && drawing.surprises > surprises) {
    undo();
    return readBody(closure, self, args, outer);
  }
  trimReturns(def.nodes);
  return frame;
}

function bindParameters({ node }: Closure, self: Value, args: Value[], cx: Context): void {
  node.params.forEach((parameter, index) => {
    if (parameter.type === "RestElement") {
      bindPattern(parameter.argument, container(cx.depth, args.slice(index)), cx, declareVariable);
    } else if (parameter.type === "TSParameterProperty") {
      bindPattern(parameter.parameter, args[index] ?? OMITTED, cx, declareVariable);
      if (self.kind === "container")
        eachName(parameter, (name) => setField(self, name, readVariable(name, cx)));
    } else bindPattern(parameter, args[index] ?? OMITTED, cx, declareVariable);
  });
}

function isReturn(node: GraphNode): boolean {
  return node.type === "break" && node.kind === "return";
}

/** A `return` with nothing after it says nothing, and neither does a condition that guards only that. */
function trimReturns(nodes: GraphNode[]): void {
  for (let last = nodes.at(-1); last; last = nodes.at(-1)) {
    if (last.type === "if") {
      for (const branch of last.branches) trimReturns(branch.nodes);
      while (last.branches.at(-1)?.nodes.length === 0) last.branches.pop();
      if (last.branches.length > 0) return;
    } else if (last.type === "try") {
      const lists = listsOf(last).flatMap(([block]) => (block ? listsOf(block) : []));
      for (const list of lists) if (list !== last.finally_block?.nodes) trimReturns(list);
      if (lists.some((list) => list.length > 0)) return;
    } else if (last.type !== "break" || last.kind !== "return" || last.ending) return;
    nodes.pop();
  }
}
