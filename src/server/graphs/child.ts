// The process that draws. It prints the drawings of the files that its arguments name.
import { readFileSync } from "node:fs";
import { diagram } from "../../diagram/diagram.ts";
import type { WorkflowGraph } from "../../diagram/graph.ts";
import { allNodes } from "../../diagram/walk.ts";
import { messageOf } from "../../values/errors.ts";
import { type Drawing, noDrawing, type SourceLine } from "./drawing.ts";

const LINES_AT_A_NODE = 5;
/** A minified bundle is one line. */
const MAX_LINE_LENGTH = 240;

const texts = new Map<string, string[]>();

function textOf(file: string): string[] {
  const lines = texts.get(file) ?? new TextDecoder().decode(readFileSync(file)).split(/\r\n?|\n/);
  texts.set(file, lines);
  return lines;
}

function linesOf(graph: WorkflowGraph): SourceLine[] {
  const found = new Map<string, SourceLine>();
  for (const { at } of [graph, ...allNodes(graph)]) {
    if (!at) continue;
    const { file, line: first } = at;
    const shown = textOf(file).slice(first - 1, first - 1 + LINES_AT_A_NODE);
    for (const [offset, text] of shown.entries()) {
      const line = first + offset;
      found.set(`${line} ${file}`, { file, line, text: text.slice(0, MAX_LINE_LENGTH) });
    }
  }
  return [...found.values()].sort((a, b) => a.file.localeCompare(b.file) || a.line - b.line);
}

async function draw(file: string): Promise<Drawing[]> {
  try {
    const { workflows, warnings } = await diagram(file);
    return workflows.map((graph) => ({ graph, lines: linesOf(graph), warnings, problem: null }));
  } catch (error) {
    return [noDrawing(`Its source could not be drawn: ${messageOf(error)}`)];
  }
}

process.stdout.write(JSON.stringify(await Promise.all(process.argv.slice(2).map(draw))));
