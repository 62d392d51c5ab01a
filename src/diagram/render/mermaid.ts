import type { WorkflowGraph } from "../graph.ts";
import { type Part, partsOf } from "./flow.ts";
import { type Label, printable } from "./labels.ts";
import { colorOf } from "./theme.ts";

/** An arrow that still needs its head. */
interface Tail {
  from: string;
  label?: string;
  dashed?: boolean | undefined;
}

/** A Mermaid flowchart. */
export function renderMermaid(graphs: WorkflowGraph | WorkflowGraph[]): string {
  const shapes = ["flowchart TD"];
  // Arrows come last: one written inside a subgraph would pull its ends into it.
  const arrows: string[] = [];
  const classes = new Map<string, string[]>();
  let count = 0;

  const connect = (tails: Tail[], to: string) => {
    for (const { from, label, dashed } of tails) {
      arrows.push(`  ${from} ${dashed ? "-.->" : "-->"}${label ? `|"${escapeText(label)}"|` : ""} ${to}`);
    }
  };
  const shape = (tails: Tail[], open: string, text: string, close: string, indent: string, kind?: string) => {
    const id = `n${count++}`;
    shapes.push(`${indent}${id}${open}"${text}"${close}`);
    connect(tails, id);
    const color = kind && colorOf(kind);
    if (color) classes.get(color)?.push(id) ?? classes.set(color, [id]);
    return id;
  };

  const draw = (parts: Part[], incoming: Tail[], indent: string): Tail[] =>
    parts.reduce((tails: Tail[], part): Tail[] => {
      if (part.type === "card") {
        const [open, close] = part.exit ? ["([", "])"] : ["(", ")"];
        const from = shape(tails, open, textOf(part.label, "<br>"), close, indent, part.label.kind);
        return part.exit ? [] : [{ from }];
      }
      if (part.type === "split") {
        // Many arrows into many lanes would cross, so they meet in a point first.
        const from = part.question
          ? shape(tails, "{{", textOf(part.question, " "), "}}", indent)
          : (tails.length === 1 && !tails[0]?.label && tails[0]?.from) ||
            shape(tails, "((", " ", "))", indent);
        return part.lanes.flatMap(({ label, parts: inner, dashed, loose }) => {
          const ends = draw(inner, [{ from, label, dashed }], indent);
          return loose ? [] : ends;
        });
      }
      const id = `n${count++}`;
      shapes.push(`${indent}subgraph ${id}["${textOf(part.label, " · ")}"]`, `${indent}  direction TB`);
      draw(part.parts, [], `${indent}  `);
      shapes.push(
        `${indent}end`,
        `${indent}style ${id} fill:none,stroke:${colorOf(part.label.kind) ?? "#8c959f"}`,
      );
      connect(tails, id);
      return [{ from: id }];
    }, incoming);

  for (const graph of [graphs].flat()) {
    const from = shape([], "([", escapeText(printable(graph.name)), "])", "  ");
    const tails = draw(partsOf(graph.nodes, graph), [{ from }], "  ");
    if (tails.length > 0) shape(tails, "([", "end", "])", "  ");
  }
  const styles = [...classes].flatMap(([color, ids], index) => [
    `  classDef c${index} stroke:${color},stroke-width:2px`,
    `  class ${ids.join(",")} c${index}`,
  ]);
  return `${[...shapes, ...arrows, ...styles].join("\n")}\n`;
}

function textOf({ kind, title, detail }: Label, separator: string): string {
  const head = kind === "step" ? title || kind : `${kind} ${title}`.trim();
  return [head, detail].filter(Boolean).map(escapeText).join(separator);
}

/** Mermaid reads labels as HTML, Markdown and its own syntax, so only harmless marks stay as they are. */
function escapeText(text: string): string {
  return text.replace(/[^\p{L}\p{N}\p{M} ,.?!=/'…·“”()-]/gu, (char) => `#${char.codePointAt(0)};`);
}
