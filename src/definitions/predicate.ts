// `{ path, op, value }`, combined by `all`, `any` and `not`.
import type { RE2JS } from "re2js";
import { messageOf, quote } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import { MAX_PATTERN_LENGTH } from "./limits.ts";
import { type OnPath, parsePath } from "./path.ts";
import { Patterns } from "./pattern.ts";
import type { Predicate } from "./plan.ts";
import { refusal, within } from "./refusal.ts";
import { type Comparison, parse, SHALLOW } from "./schema.ts";
import { compileTemplate } from "./template.ts";

function typeOf(value: Json): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

function equal(a: Json, b: Json): boolean {
  if (a === b) return true;
  if (typeOf(a) !== typeOf(b) || typeof a !== "object") return false;
  const [left, right] = [a, b] as [Record<string, Json>, Record<string, Json>];
  const keys = Object.keys(left);
  return (
    keys.length === Object.keys(right).length &&
    keys.every((key) => Object.hasOwn(right, key) && equal(left[key] as Json, right[key] as Json))
  );
}

type Test = (found: Json, value: Json) => boolean;

const ordered =
  (test: (a: number | string, b: number | string) => boolean): Test =>
  (a, b) =>
    (typeof a === "number" || typeof a === "string") && typeof a === typeof b && test(a, b as typeof a);

const TESTS: Record<Exclude<Comparison["op"], "exists" | "matches">, Test> = {
  eq: equal,
  ne: (a, b) => typeOf(a) === typeOf(b) && !equal(a, b),
  lt: ordered((a, b) => a < b),
  lte: ordered((a, b) => a <= b),
  gt: ordered((a, b) => a > b),
  gte: ordered((a, b) => a >= b),
  in: (a, list) => Array.isArray(list) && list.some((item) => equal(a, item)),
};

function compilePattern(pattern: Json | undefined, place: string, patterns: Patterns): RE2JS {
  if (typeof pattern !== "string" || pattern.length > MAX_PATTERN_LENGTH)
    throw refusal(place, `matches needs a pattern: text of up to ${MAX_PATTERN_LENGTH} characters.`);
  if (/(?<!\\)\$\{/.test(pattern)) throw refusal(place, "a pattern cannot hold a template. Write it out.");
  try {
    return patterns.compile(pattern);
  } catch (error) {
    throw refusal(place, messageOf(error));
  }
}

/** Refuses a value with which the comparison could never hold. */
function checkValue(op: keyof typeof TESTS, value: Json | undefined, place: string): Json {
  if (value === undefined) throw refusal(place, `${op} needs a value to compare with.`);
  if (op === "ne" && value === null)
    throw refusal(place, 'ne never holds for null, as no other value has its type. Use the op "exists".');
  if (op === "in" && !Array.isArray(value) && !(typeof value === "string" && /^\$\{.*\}$/s.test(value)))
    throw refusal(place, `in needs a list, not ${quote(value)}.`);
  if (/^[lg]t/.test(op) && typeof value !== "number" && typeof value !== "string")
    throw refusal(place, `${op} needs a number or text, not ${quote(value)}.`);
  return value;
}

function compileComparison(given: unknown, place: string, onPath: OnPath, patterns: Patterns): Predicate {
  const { op, ...rest } = parse(SHALLOW.comparison, given, place);
  const path = parsePath(rest.path, within(place, "path"));
  onPath(path);
  const value = rest.value as Json | undefined;
  const valuePlace = within(place, "value");
  if (op === "exists") {
    if (value !== undefined && typeof value !== "boolean")
      throw refusal(valuePlace, "exists takes true, false or no value.");
    return (read) => (read(path) !== null) === (value ?? true);
  }
  if (op === "matches") {
    const pattern = compilePattern(value, valuePlace, patterns);
    return (read) => {
      const found = read(path);
      return typeof found === "string" && pattern.test(found);
    };
  }
  const other = compileTemplate(checkValue(op, value, valuePlace), valuePlace, onPath);
  return (read) => TESTS[op](read(path), other(read));
}

export function compilePredicate(
  given: unknown,
  place: string,
  onPath: OnPath,
  patterns = new Patterns(),
): Predicate {
  const each = (parts: unknown[], key: string) =>
    parts.map((part, index) => compilePredicate(part, within(within(place, key), index), onPath, patterns));
  if ("all" in Object(given)) {
    const parts = each(parse(SHALLOW.all, given, place).all, "all");
    return (read) => parts.every((part) => part(read));
  }
  if ("any" in Object(given)) {
    const parts = each(parse(SHALLOW.any, given, place).any, "any");
    return (read) => parts.some((part) => part(read));
  }
  if ("not" in Object(given)) {
    const part = compilePredicate(
      parse(SHALLOW.not, given, place).not,
      within(place, "not"),
      onPath,
      patterns,
    );
    return (read) => !part(read);
  }
  return compileComparison(given, place, onPath, patterns);
}
