import type { WorkflowGraph } from "../graph.ts";
import { endsAway, type Lane, type Part, partsOf } from "./flow.ts";
import { type Label, printable } from "./labels.ts";

interface InLane {
  /** The id of the innermost way out of a question that it is part of. */
  lane?: string;
}

export interface Box extends InLane {
  shape: "terminal" | "card" | "exit" | "question" | "frame" | "caption";
  /** The id of the graph's node, or empty for a box that has none. */
  id: string;
  /** Cut to fit the box. */
  label: Label;
  /** The whole of it. */
  tooltip: string;
  x: number;
  y: number;
  width: number;
  height: number;
}

export type Point = [x: number, y: number];

export interface Edge extends InLane {
  points: Point[];
  arrow: boolean;
  dashed: boolean;
}

/** In pixels. Frames come before the boxes inside them. */
export interface Layout {
  width: number;
  height: number;
  boxes: Box[];
  edges: Edge[];
}

export const FONT_PX = { title: 13, small: 11 };
const GAP = 26;
const LANE_GAP = 20;
const PADDING = 14;
const HEADER = 28;
const MAX_TEXT_WIDTH = 300;

/** Something measured and not yet placed. The line of flow runs through it, `left` from its left side. */
interface Piece {
  left: number;
  right: number;
  height: number;
  /** Whether the line that enters it ends in an arrow. */
  arrow: boolean;
  place(x: number, y: number, into: Layout): void;
}

/** Lays a workflow out from top to bottom. */
export function layout(graph: WorkflowGraph): Layout {
  const parts = partsOf(graph.nodes, graph);
  const terminal = (id: string, title: string) => box("terminal", id, { kind: "", title, detail: "" });
  const pieces = [terminal(graph.id, printable(graph.name)), ...parts.map(pieceOf)];
  const whole = sequence(endsAway(parts) ? pieces : [...pieces, terminal("", "end")]);
  const into: Layout = { width: whole.left + whole.right, height: whole.height, boxes: [], edges: [] };
  whole.place(whole.left, 0, into);
  return into;
}

/** No font is at hand, so widths are estimated, on the wide side. */
export function textWidth(text: string, px: number): number {
  let ems = 0;
  for (const char of text) {
    if (char >= "\u1100" && char !== "“" && char !== "”") ems += 1.05;
    else if (/[ilIjtfr .,:;'!|()[\]{}·/-]/.test(char)) ems += 0.36;
    else ems += /[mwMW@%]/.test(char) ? 0.92 : /[A-Z]/.test(char) ? 0.72 : 0.6;
  }
  return Math.ceil(ems * px);
}

function shorten(text: string, px: number): string {
  if (textWidth(text, px) <= MAX_TEXT_WIDTH) return text;
  let kept = "";
  let width = px;
  for (const char of text) {
    width += textWidth(char, 100 * px) / 100;
    if (width > MAX_TEXT_WIDTH) break;
    kept += char;
  }
  return `${kept}…`;
}

function captioned(shape: Box["shape"], id: string, whole: Label) {
  const titlePx = shape === "card" || shape === "terminal" ? FONT_PX.title : FONT_PX.small + 1;
  const label = {
    kind: whole.kind,
    title: shorten(whole.title, titlePx),
    detail: shorten(whole.detail, FONT_PX.small),
  };
  const line = textWidth([label.kind, label.title, label.detail].filter(Boolean).join("  "), titlePx);
  return {
    line,
    box: { shape, id, label, tooltip: [whole.kind, whole.title, whole.detail].filter(Boolean).join(" · ") },
  };
}

function box(shape: Box["shape"], id: string, whole: Label): Piece {
  const { line, box: made } = captioned(shape, id, whole);
  const { kind, title, detail } = made.label;
  const lines = [textWidth(title, FONT_PX.title), textWidth(`${kind} · ${detail}`, FONT_PX.small), 110];
  const width = shape === "card" ? Math.max(...lines) + 30 : line + (shape === "caption" ? 6 : 30);
  const height = { card: 46, caption: 18, exit: 24, terminal: 30, question: 28, frame: 0 }[shape];
  return {
    left: width / 2,
    right: width / 2,
    height,
    arrow: true,
    place: (x, y, into) => into.boxes.push({ ...made, x: x - width / 2, y, width, height }),
  };
}

function pieceOf(part: Part): Piece {
  if (part.type === "card") return box(part.exit ? "exit" : "card", part.id, part.label);
  if (part.type === "frame") return frame(part);
  const lanes = split(part.lanes);
  return part.question ? sequence([box("question", part.id, part.question), lanes]) : lanes;
}

function line(into: Layout, points: Point[], arrow = false, dashed = false): void {
  into.edges.push({ points, arrow, dashed });
}

function sequence(pieces: Piece[]): Piece {
  const gapBefore = (piece: Piece, index: number) => (index === 0 ? 0 : piece.arrow ? GAP : GAP / 2);
  return {
    left: pieces.reduce((most, piece) => Math.max(most, piece.left), 0),
    right: pieces.reduce((most, piece) => Math.max(most, piece.right), 0),
    height: pieces.reduce((sum, piece, index) => sum + gapBefore(piece, index) + piece.height, 0),
    arrow: pieces[0]?.arrow ?? false,
    place(x, top, into) {
      let y = top;
      pieces.forEach((piece, index) => {
        const gap = gapBefore(piece, index);
        if (gap > 0)
          line(
            into,
            [
              [x, y],
              [x, y + gap],
            ],
            piece.arrow,
          );
        piece.place(x, y + gap, into);
        y += gap + piece.height;
      });
    },
  };
}

function frame({ id, label, parts, repeats }: Part & { type: "frame" }): Piece {
  const body = sequence(parts.map(pieceOf));
  const { line: titleWidth, box: made } = captioned("frame", id, label);
  const returns = repeats && !endsAway(parts);
  const backLane = returns ? PADDING : 0;
  const spare = Math.max(0, titleWidth - body.left - body.right - backLane) / 2;
  const [left, right] = [body.left + PADDING + spare + backLane, body.right + PADDING + spare];
  const entry = returns ? 30 : 20;
  const height = HEADER + entry + body.height + (returns ? 26 : 16);
  return {
    left,
    right,
    height,
    arrow: true,
    place(x, y, into) {
      into.boxes.push({ ...made, x: x - left, y, width: left + right, height });
      const top = y + HEADER + entry;
      const bottom = top + body.height;
      line(
        into,
        [
          [x, y + HEADER],
          [x, top],
        ],
        body.arrow,
      );
      body.place(x, top, into);
      if (!endsAway(parts))
        line(into, [
          [x, bottom],
          [x, y + height],
        ]);
      const back = x - body.left - PADDING;
      if (returns)
        line(
          into,
          [
            [x, bottom + 12],
            [back, bottom + 12],
            [back, top - 18],
            [x - 2, top - 18],
          ],
          true,
        );
    },
  };
}

function split(lanes: Lane[]): Piece {
  const entry = lanes.some((lane) => lane.label) ? 44 : 22;
  let width = 0;
  const columns = lanes.map((lane) => {
    const body = sequence(lane.parts.map(pieceOf));
    const caption = lane.label ? box("caption", "", { kind: "", title: lane.label, detail: "" }) : undefined;
    const offset = width + Math.max(body.left, caption?.left ?? 0);
    width = offset + Math.max(body.right, caption?.right ?? 0) + LANE_GAP;
    return { lane, body, caption, offset, rejoins: !lane.loose && !endsAway(lane.parts) };
  });
  // When only one lane goes on, or one is the normal way past a detour, the line of flow runs straight down it.
  const going = columns.filter(({ rejoins, lane }) => rejoins && !lane.dashed);
  const middle = ((columns[0]?.offset ?? 0) + (columns.at(-1)?.offset ?? 0)) / 2;
  const near = columns.find(({ offset }) => Math.abs(offset - middle) < 30);
  const left = (going.length === 1 ? going[0] : near)?.offset ?? middle;
  const height = entry + columns.reduce((most, { body }) => Math.max(most, body.height), 0) + 16;
  return {
    left,
    right: width - LANE_GAP - left,
    height,
    arrow: false,
    place(x, y, into) {
      for (const { lane, body, caption, offset, rejoins } of columns) {
        const at = x - left + offset;
        const [boxes, edges] = [into.boxes.length, into.edges.length];
        line(
          into,
          [
            [x, y],
            [at, y],
            [at, y + entry],
          ],
          body.arrow,
          lane.dashed,
        );
        caption?.place(at, y + 9, into);
        body.place(at, y + entry, into);
        if (rejoins)
          line(
            into,
            [
              [at, y + entry + body.height],
              [at, y + height],
              [x, y + height],
            ],
            false,
            lane.dashed,
          );
        if (lane.id)
          for (const part of [...into.boxes.slice(boxes), ...into.edges.slice(edges)]) part.lane ??= lane.id;
      }
    },
  };
}
