// A stored value as JavaScript would write it, since JSON would hide a Date, a Map or a BigInt.

export interface Token {
  kind: "key" | "string" | "literal" | "plain";
  text: string;
}

const plain = (text: string): Token => ({ kind: "plain", text });

function literalOf(value: unknown): string | undefined {
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : String(value);
  if (value instanceof Date) return `Date(${value.toJSON()})`;
  if (value instanceof RegExp || value instanceof URL || value instanceof URLSearchParams)
    return String(value);
  return value instanceof ArrayBuffer ? `ArrayBuffer(${value.byteLength} bytes)` : undefined;
}

function* items(values: Iterable<unknown>): Iterable<[undefined, unknown]> {
  for (const value of values) yield [undefined, value];
}

function partsOf(
  value: object,
): [open: string, close: string, entries: Iterable<[string | undefined, unknown]>] {
  if (Array.isArray(value)) return ["[", "]", items(value)];
  if (Symbol.iterator in value)
    return [`${value.constructor.name} [`, "]", items(value as Iterable<unknown>)];
  const own = value instanceof Error ? { ...value, name: value.name, message: value.message } : value;
  return ["{", "}", Object.entries(own)];
}

/** Lazily, so that showing the start of a large value costs little. `indent` is absent for one line. */
export function* tokensOf(value: unknown, indent?: string, within: unknown[] = []): Generator<Token> {
  const literal = within.includes(value) ? "[circular]" : literalOf(value);
  if (typeof value === "string") yield { kind: "string", text: JSON.stringify(value) };
  else if (literal !== undefined) yield { kind: "literal", text: literal };
  else {
    const [open, close, entries] = partsOf(value as object);
    const inner = indent === undefined ? undefined : `${indent}  `;
    const gap = (space?: string) => (space === undefined ? " " : `\n${space}`);
    let count = 0;
    yield plain(open);
    for (const [key, item] of entries) {
      yield plain((count++ > 0 ? "," : "") + gap(inner));
      if (key !== undefined) yield* [{ kind: "key", text: JSON.stringify(key) } as const, plain(": ")];
      yield* tokensOf(item, inner, [...within, value]);
    }
    yield plain((count > 0 ? gap(indent) : "") + close);
  }
}

/** The first `maxLength` characters, and whether there are more. */
export function clipped(all: Iterable<Token>, maxLength: number): { tokens: Token[]; more: boolean } {
  const tokens: Token[] = [];
  let left = maxLength;
  for (const { kind, text } of all) {
    tokens.push({ kind, text: text.slice(0, left) });
    left -= text.length;
    if (left < 0) return { tokens, more: true };
  }
  return { tokens, more: false };
}

export const textOf = (tokens: Iterable<Token>) => Array.from(tokens, ({ text }) => text).join("");

export function oneLine(value: unknown, maxLength = 160): string {
  const { tokens, more } = clipped(tokensOf(value), maxLength);
  return textOf(tokens) + (more ? "…" : "");
}
