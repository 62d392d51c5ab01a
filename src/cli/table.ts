import stringWidth from "string-width";
import { paint, type Style, writeOut } from "./output.ts";
import { oneLine } from "./text.ts";

export type Cell = string | [style: Style | undefined, text: string];

/** Aligned columns on standard output. Without a head, the rows are labels and values. */
export function printTable(head: string[] | undefined, rows: Cell[][]): void {
  const all = head ? [head.map((title): Cell => ["dim", title]), ...rows] : rows;
  const widths: number[] = [];
  const measured = all.map((row) =>
    row.map((cell, column) => {
      const [style, raw] = typeof cell === "string" ? [undefined, cell] : cell;
      const text = oneLine(raw);
      const width = stringWidth(text);
      widths[column] = Math.max(widths[column] ?? 0, width);
      return { text: paint(style, text, process.stdout), width };
    }),
  );
  for (const row of measured) {
    const padded = row.map(({ text, width }, column) =>
      column === row.length - 1 ? text : text + " ".repeat((widths[column] ?? 0) - width),
    );
    writeOut(`${padded.join("  ").trimEnd()}\n`);
  }
}
