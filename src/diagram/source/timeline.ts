// Ranks overlapping work: `starts` when a promise is made, `resolves` when it is awaited.

import type { GraphNode, Timing } from "../graph.ts";
import type { Context } from "./context.ts";
import { either, type Value } from "./values.ts";

type TimedNode = GraphNode & Timing;

/** Code that runs in order: the workflow itself, or a call that was not awaited at once. */
export interface Thread {
  clock: number;
  /** How many un-awaited calls enclose it. */
  level: number;
  /** Started and not yet certainly awaited, shared with the threads around it. */
  open: Set<Pending>;
  /** Promises of outer threads that this one awaits: whoever awaits this thread awaits them too. */
  joined: Pending[];
}

export interface Pending {
  node: TimedNode;
  /** The earliest rank at which it can be done. */
  ends: number;
  depth: number;
  level: number;
  joined: Pending[];
  settled: boolean;
}

export function newThread(): Thread {
  return { clock: 1, level: 0, open: new Set(), joined: [] };
}

export function fork({ clock, level, open }: Thread): Thread {
  return { clock, level: level + 1, open, joined: [] };
}

export function overlapping({ level, open }: Thread): boolean {
  return level > 0 || open.size > 0;
}

/** Adds an operation to the drawing, and gives its result or the promise of it. */
export function launch(node: TimedNode, result: Value, cx: Context, awaited: boolean): Value {
  cx.out.push(node);
  if (!awaited) return detach(node, result, cx);
  if (overlapping(cx.thread)) {
    node.starts = cx.thread.clock;
    node.resolves = ++cx.thread.clock;
  }
  return result;
}

/** Marks `node` as running beside the code that follows it. `inner` is the thread that runs it. */
export function detach(node: TimedNode, result: Value, cx: Context, inner?: Thread): Value {
  const { clock, level, open } = cx.thread;
  node.starts ??= clock;
  node.concurrent = true;
  const ends = Math.max(inner?.clock ?? 0, clock + 1);
  const pending = { node, ends, depth: cx.depth, level, joined: inner?.joined ?? [], settled: false };
  open.add(pending);
  return { kind: "promise", value: result, pending: [pending] };
}

/** For what was taken for a promise and is then used as an object: it was ready at once. */
export function retract(value: Value, cx: Context): Value {
  if (value.kind !== "promise") return value;
  for (const pending of value.pending) {
    if (pending.node.type !== "unknown") continue;
    pending.settled = true;
    cx.thread.open.delete(pending);
    delete pending.node.concurrent;
    delete pending.node.starts;
  }
  return value.value;
}

/** What `await value` gives. */
export function settle(value: Value, cx: Context): Value {
  if (value.kind === "either") return either(value.options.map((option) => settle(option, cx)));
  if (value.kind !== "promise") return value;
  join(value.pending, cx);
  return value.value;
}

export function join(pendings: Pending[], cx: Context): void {
  const { thread } = cx;
  const waiting = pendings.filter((pending) => !pending.settled);
  for (const { ends } of waiting) thread.clock = Math.max(thread.clock, ends);
  for (const pending of waiting) {
    if (pending.level < thread.level) {
      thread.joined.push(pending);
      continue;
    }
    pending.node.resolves = thread.clock;
    // An await under a condition may not happen, so a later one still counts.
    if (cx.depth > pending.depth) continue;
    pending.settled = true;
    thread.open.delete(pending);
    join(pending.joined, cx);
  }
}

/** Reads alternatives that each start at the present rank, and goes on from the latest of them. */
export function alternatives<T, R>(choices: T[], cx: Context, read: (choice: T) => R): R[] {
  const { thread } = cx;
  const start = thread.clock;
  let end = start;
  const results = choices.map((choice) => {
    thread.clock = start;
    const result = read(choice);
    end = Math.max(end, thread.clock);
    return result;
  });
  thread.clock = end;
  return results;
}

/** Returns a function that takes back what was started since, for code that must be read again. */
export function checkpoint(thread: Thread): () => void {
  const { clock, open } = thread;
  const size = open.size;
  return () => {
    thread.clock = clock;
    for (const pending of [...open].slice(size)) open.delete(pending);
  };
}
