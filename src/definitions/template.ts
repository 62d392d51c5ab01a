// `${path}` in the strings of a value.
import { quote, StepwellError } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import { MAX_VALUE_BYTES } from "../values/limits.ts";
import { type OnPath, type Path, scanPath } from "./path.ts";
import type { Read, Template } from "./plan.ts";
import { refusal, within } from "./refusal.ts";

/** `spent` counts the characters that one rendering has substituted. */
type Part = (read: Read, spent: { length: number }) => Json;

export const toText = (value: Json) => (typeof value === "string" ? value : JSON.stringify(value));

function split(text: string, place: string): (string | Path)[] {
  const pieces: (string | Path)[] = [];
  let from = 0;
  for (let open = text.indexOf("${"); open >= 0; open = text.indexOf("${", from)) {
    if (open > from && text[open - 1] === "$") {
      pieces.push(`${text.slice(from, open)}{`);
      from = open + 2;
      continue;
    }
    const path = scanPath(text, open + 2, place);
    const close = open + 2 + (path?.text.length ?? 0);
    if (!path || text[close] !== "}") {
      throw refusal(
        place,
        `${quote(text.slice(open))} does not begin with a path in braces. Write one like \${input.lines[0].sku}, or $\${ for a literal \${.`,
      );
    }
    pieces.push(text.slice(from, open), path);
    from = close + 1;
  }
  return [...pieces, text.slice(from)].filter((piece) => piece !== "");
}

function substitute(path: Path, read: Read, spent: { length: number }): string {
  const text = toText(read(path));
  spent.length += text.length;
  if (spent.length <= MAX_VALUE_BYTES) return text;
  throw new StepwellError(
    "value_too_large",
    `The template at ${path.place} gives more than 16 MiB. Pass a reference to the data instead.`,
  );
}

function compileText(text: string, place: string, onPath: OnPath): Part {
  const pieces = split(text, place);
  for (const piece of pieces) if (typeof piece !== "string") onPath(piece);
  const [only] = pieces;
  if (pieces.length === 1 && typeof only === "object") return (read) => read(only);
  return (read, spent) =>
    pieces.map((piece) => (typeof piece === "string" ? piece : substitute(piece, read, spent))).join("");
}

function compilePart(value: Json, place: string, onPath: OnPath): Part {
  if (typeof value === "string") return compileText(value, place, onPath);
  if (typeof value !== "object" || value === null) return () => value;
  if (Array.isArray(value)) {
    const items = value.map((item, index) => compilePart(item, within(place, index), onPath));
    return (read, spent) => items.map((item) => item(read, spent));
  }
  const fields = Object.entries(value).map(
    ([key, item]) => [key, compilePart(item, within(place, key), onPath)] as const,
  );
  return (read, spent) => Object.fromEntries(fields.map(([key, item]) => [key, item(read, spent)]));
}

export function compileTemplate(value: Json, place: string, onPath: OnPath): Template {
  const part = compilePart(value, place, onPath);
  return (read) => part(read, { length: 0 });
}
