// Takes an error apart and puts it together again, class included.
import { ERROR_CLASSES } from "./run.ts";

export type ErrorClass = abstract new (...args: never[]) => Error;

export interface ErrorParts {
  name: string;
  message: string;
  stack?: string;
  /** The nearest class that is built in or ours. */
  base: string;
  /** The names of the classes below `base`, nearest first. */
  lineage?: string[];
  /** Where the nearest listed class stood in the workflow's `errors`, and that list's length. */
  place?: [index: number, length: number];
  fields: Record<string, unknown>;
}

const BUILT_IN = {
  Error,
  TypeError,
  RangeError,
  SyntaxError,
  ReferenceError,
  EvalError,
  URIError,
  AggregateError,
};
const KNOWN = new Map<string, ErrorClass>(Object.entries({ ...BUILT_IN, ...ERROR_CLASSES }));
const BASES = new Map<unknown, string>([...KNOWN].map(([name, type]) => [type.prototype, name]));
BASES.set(DOMException.prototype, "DOMException");

const OWN_PARTS = new Set(["name", "message", "stack", "__proto__"]);

export function takeApart(error: Error, classes: readonly ErrorClass[] = []): ErrorParts {
  const parts: ErrorParts = {
    name: String(error.name),
    message: String(error.message),
    base: "Error",
    fields: {},
  };
  if (typeof error.stack === "string") parts.stack = error.stack;
  for (const key of Object.getOwnPropertyNames(error)) {
    if (!OWN_PARTS.has(key)) parts.fields[key] = Reflect.get(error, key);
  }
  for (let type = Object.getPrototypeOf(error); type; type = Object.getPrototypeOf(type)) {
    const base = BASES.get(type);
    if (base) return Object.assign(parts, { base });
    parts.lineage = [...(parts.lineage ?? []), String(type.constructor?.name)];
    const index = classes.findIndex((listed) => listed.prototype === type);
    if (index >= 0) parts.place ??= [index, classes.length];
  }
  return parts;
}

function listedClass(
  { lineage = [], place }: ErrorParts,
  classes: readonly ErrorClass[],
): ErrorClass | undefined {
  // A minifier renames classes but keeps their places in the list.
  const atPlace = classes.length === place?.[1] ? classes[place[0]] : undefined;
  if (atPlace && lineage.includes(atPlace.name)) return atPlace;
  return lineage.flatMap((name) => classes.filter((type) => type.name === name))[0] ?? atPlace;
}

/** No constructor of the user's runs: its arguments are unknown. */
export function putTogether(parts: ErrorParts, classes: readonly ErrorClass[] = []): Error {
  const dom = parts.base === "DOMException";
  const error = dom ? new DOMException(parts.message, parts.name) : new Error(parts.message);
  const type = listedClass(parts, classes) ?? KNOWN.get(parts.base);
  if (type) Object.setPrototypeOf(error, type.prototype);
  const define = (key: string, value: unknown, enumerable: boolean) =>
    Object.defineProperty(error, key, { value, enumerable, writable: true, configurable: true });
  define("name", parts.name, false);
  define("stack", parts.stack, false);
  for (const [key, value] of Object.entries(parts.fields)) define(key, value, key !== "cause");
  return error;
}
