import { type Node, type Program, parseSync, type Span } from "oxc-parser";
import { SourceSyntaxError } from "../errors.ts";
import type { Position } from "../graph.ts";
import { type Scan, scan } from "./scopes.ts";

const MAX_QUOTE_LENGTH = 120;

/** One parsed file. */
export class Module {
  readonly path: string;
  /** The path as positions show it. */
  readonly file: string;
  readonly program: Program;
  readonly scan: Scan;
  readonly #text: string;
  #lineStarts: number[] | undefined;

  constructor(path: string, file: string, text: string) {
    this.path = path;
    this.file = file;
    this.#text = text;
    const parsed = parseSync(path, text, { preserveParens: false });
    const error = parsed.errors.find(({ severity }) => String(severity) === "Error");
    if (error) {
      // With two labels, as for an unclosed bracket, the later one is where reading stopped.
      const start = Math.max(0, ...error.labels.map((label) => label.start));
      throw new SourceSyntaxError(error.message, this.position({ start }));
    }
    this.program = parsed.program;
    this.scan = scan(this.program);
  }

  position({ start }: Pick<Span, "start">): Position {
    this.#lineStarts ??= [0, ...Array.from(this.#text.matchAll(/\r\n?|\n/g), (m) => m.index + m[0].length)];
    const starts = this.#lineStarts;
    let low = 0;
    for (let high = starts.length - 1; low < high; ) {
      const middle = (low + high + 1) >> 1;
      if ((starts[middle] ?? 0) <= start) low = middle;
      else high = middle - 1;
    }
    return { file: this.file, line: low + 1, column: start - (starts[low] ?? 0) + 1 };
  }

  /** A stretch of source on one line, cut to the length of a label. */
  quote({ start, end }: Node | Span): string {
    const limit = start + 4 * MAX_QUOTE_LENGTH;
    const text = this.#text.slice(start, Math.min(end, limit)).replace(/\s+/g, " ").trim();
    if (end <= limit && text.length <= MAX_QUOTE_LENGTH) return text;
    return `${text.slice(0, MAX_QUOTE_LENGTH).replace(/\p{Surrogate}$/u, "")}…`;
  }
}
