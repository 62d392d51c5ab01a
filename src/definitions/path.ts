// Paths such as `input.lines[0].sku`.
import { quote } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import type { Loop, Step } from "./plan.ts";
import { refusal } from "./refusal.ts";

export interface Path {
  text: string;
  /** Where it is written. */
  place: string;
  root: string;
  keys: string[];
  /** For a path into `steps`. `shared` counts the owners that the step has in common with the reader. */
  target?: { step: Step; shared: number; previousPassOf?: Loop };
}

/** Hears of each path in a document, so that it can be checked once every step is known. */
export type OnPath = (path: Path) => void;

const NAME = /[^\s.[\]{}"$]+/y;
const KEY = /\.([^\s.[\]{}"]+)|\[(\d+)\]|\[("(?:[^"\\]|\\.)*")\]/y;

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

function unquote(quoted: string, place: string): string {
  try {
    return JSON.parse(quoted);
  } catch {
    throw refusal(place, `the key ${quote(quoted)} is not a JSON string. Check its backslashes.`);
  }
}

/** The longest path that begins at `from`, if one does. */
export function scanPath(text: string, from: number, place: string): Path | undefined {
  const root = matchAt(NAME, text, from)?.[0];
  if (!root) return undefined;
  const keys: string[] = [];
  let end = from + root.length;
  for (let key = matchAt(KEY, text, end); key; key = matchAt(KEY, text, end)) {
    keys.push(key[1] ?? key[2] ?? unquote(key[3] as string, place));
    end += key[0].length;
  }
  return { text: text.slice(from, end), place, root, keys };
}

export function parsePath(text: string, place: string): Path {
  const path = scanPath(text, 0, place);
  if (path?.text === text) return path;
  throw refusal(
    place,
    `${quote(text)} is not a path. Write one like input.lines[0].sku, with no \${ } around it.`,
  );
}

/** Follows own properties only, from `keys[from]` on. */
export function descend(value: Json, keys: string[], from = 0): Json {
  let found = value;
  for (const key of keys.slice(from)) {
    if (typeof found !== "object" || found === null || !Object.hasOwn(found, key)) return null;
    found = (found as Record<string, Json>)[key] as Json;
  }
  return found;
}
