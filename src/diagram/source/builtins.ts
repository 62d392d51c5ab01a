import type { Node } from "oxc-parser";
import { type Context, calleeText, positionOf } from "./context.ts";
import { mapItems } from "./lists.ts";
import { findMember, spreadInto, writeMember } from "./members.ts";
import { combine } from "./promises.ts";
import {
  concatenate,
  constant,
  container,
  derived,
  type External,
  holds,
  itemOf,
  listOf,
  tainted,
  UNDEFINED,
  UNKNOWN,
  type Value,
} from "./values.ts";

const COMBINATORS = new Map([
  ["Promise.all", "all"],
  ["Promise.any", "any"],
  ["Promise.race", "race"],
  ["Promise.allSettled", "all_settled"],
] as const);

const UNSTABLE_GLOBAL =
  /^(Date\.now|Math\.random|performance\.now|fetch|crypto\.(randomUUID|getRandomValues)|Temporal\.Now\.\w+|process\.hrtime.*)$/;
const IO_MODULE =
  /^(node:)?(fs|fs\/promises|child_process|https?|net|dns|dns\/promises)$|^(axios|got|ky|undici|node-fetch)$/;
const RANDOM_MODULE = /^((node:)?crypto:(default\.)?random|nanoid:|uuid:v[147]$)/;

/** Calls of the platform that matter to a drawing. Gives undefined for the rest. */
export function callBuiltin(
  callee: External,
  args: Value[],
  at: Node,
  cx: Context,
  awaited: boolean,
): Value | undefined {
  const name = callee.path.join(".");
  if (isUnstable(callee, name, args, awaited) && !args.some(holds)) {
    if (cx.stepDepth > 0) return UNKNOWN;
    const what = calleeText(at, cx);
    const cause = `\`${at.type === "NewExpression" ? "new " : ""}${what}()\`, outside any step,`;
    return tainted({ cause, at: positionOf(at, cx) });
  }
  // A binding's builder methods, as in `env.DB.prepare(sql).first()`, do their I/O when awaited.
  if (callee.origin === "env") return args.some(holds) ? undefined : callee;
  if (callee.origin !== "global") return undefined;

  const [first = UNDEFINED, second = UNDEFINED, third = UNDEFINED] = args;
  const kind = COMBINATORS.get(name as "Promise.all");
  if (kind) return combine(kind, first, at, cx, awaited);
  if (name.startsWith("console.")) return UNDEFINED;
  switch (name) {
    case "Promise.resolve":
    case "Object.freeze":
    case "Object.seal":
    case "structuredClone":
      return first;
    case "Proxy":
      return first.kind === "handle" ? first : undefined;
    case "String":
      return concatenate([first]);
    case "require":
      return cx.drawing.project.required(first, at, cx);
    case "Array.from":
      return second.kind === "closure" ? mapItems(first, second, at, cx) : listOf(cx.depth, [itemOf(first)]);
    case "Set":
      return listOf(cx.depth, args.length > 0 ? [itemOf(first)] : []);
    case "Map":
      return listOf(cx.depth, args.length > 0 ? [findMember(itemOf(first), "1", cx) ?? UNKNOWN] : []);
    case "Object.assign":
      if (first.kind !== "container") return undefined;
      for (const source of args.slice(1)) spreadInto(first, source);
      return first;
    case "Object.defineProperty":
      // How compilers write class fields, and keep the names of functions.
      if (first.kind === "container")
        writeMember(first, second, findMember(third, "value", cx) ?? UNKNOWN, at, cx);
      return first;
    case "Object.keys":
    case "Object.values":
    case "Object.entries": {
      if (first.kind !== "container" || first.items) return derived(args);
      const items = [...first.fields].map(([key, value]) => {
        if (name === "Object.entries") return container(cx.depth, [constant(key), value]);
        return name === "Object.keys" ? constant(key) : value;
      });
      return container(cx.depth, items, first.open);
    }
    default:
      return undefined;
  }
}

function isUnstable({ origin }: External, name: string, args: Value[], awaited: boolean): boolean {
  if (origin === "global") return UNSTABLE_GLOBAL.test(name) || (name === "Date" && args.length === 0);
  if (origin === "env") return awaited;
  return IO_MODULE.test(origin) || RANDOM_MODULE.test(`${origin}:${name}`);
}
