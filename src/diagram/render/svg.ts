import type { WorkflowGraph } from "../graph.ts";
import { printable } from "./labels.ts";
import { type Box, type Edge, FONT_PX, layout } from "./layout.ts";
import { pathOf } from "./path.ts";
import { colorOf } from "./theme.ts";

const MARGIN = 24;
const INK = "#1f2328";
const MUTED = "#59636e";
const LINE = "#8c959f";
const BORDER = "#d1d9e0";

/** A picture that needs no font, script or style from elsewhere. Several workflows stand side by side. */
export function renderSvg(graphs: WorkflowGraph | WorkflowGraph[]): string {
  const all = [graphs].flat();
  let width = MARGIN;
  let height = 0;
  const groups = all.map((graph) => {
    const placed = layout(graph);
    const isFrame = (box: Box) => box.shape === "frame";
    const drawn = [
      ...placed.boxes.filter(isFrame).map(drawBox),
      ...placed.edges.map(drawEdge),
      ...placed.boxes.filter((box) => !isFrame(box)).map(drawBox),
    ];
    const group = `<g transform="translate(${width} ${MARGIN})">\n${drawn.join("\n")}\n</g>`;
    width += Math.ceil(placed.width) + MARGIN * (graph === all.at(-1) ? 1 : 2);
    height = Math.max(height, Math.ceil(placed.height) + 2 * MARGIN);
    return group;
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" role="img" font-family="-apple-system, 'Segoe UI', Helvetica, Arial, sans-serif">`,
    `<title>${escapeXml(printable(all.map((graph) => graph.name).join(", ")))}</title>`,
    `<defs><marker id="arrow" viewBox="0 0 8 8" refX="7.5" refY="4" markerWidth="8" markerHeight="8" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0.5L8 4L0 7.5z" fill="${LINE}"/></marker></defs>`,
    `<rect width="100%" height="100%" rx="8" fill="#fff"/>`,
    ...groups,
    "</svg>\n",
  ].join("\n");
}

function escapeXml(text: string): string {
  return text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
}

function drawEdge({ points, arrow, dashed }: Edge): string {
  const extras = `${dashed ? ' stroke-dasharray="4 3"' : ""}${arrow ? ' marker-end="url(#arrow)"' : ""}`;
  return `<path d="${pathOf(points)}" fill="none" stroke="${LINE}" stroke-width="1.25"${extras}/>`;
}

function drawBox(box: Box): string {
  const id = box.id && ` data-node="${escapeXml(printable(box.id))}"`;
  return `<g${id} transform="translate(${box.x} ${box.y})"><title>${escapeXml(box.tooltip)}</title>${drawShape(box)}</g>`;
}

function drawShape({ shape, label, width, height }: Box): string {
  const color = colorOf(label.kind) ?? MUTED;
  const [kind, title, detail] = [label.kind, label.title, label.detail].map(escapeXml);
  const dashes = label.kind === "unknown" ? ' stroke-dasharray="4 3"' : "";
  const rect = (radius: number, style: string) =>
    `<rect width="${width}" height="${height}" rx="${radius}" ${style}/>`;
  const keyword = `<tspan fill="${color}" font-weight="600">${kind}</tspan>`;
  const heading = [
    kind && keyword,
    title,
    detail && `<tspan fill="${MUTED}">${title && "· "}${detail}</tspan>`,
  ]
    .filter(Boolean)
    .join(" ");
  const centred = (text: string, fill: string, px = FONT_PX.small + 1) =>
    `<text x="${width / 2}" y="${height / 2 + px * 0.35}" text-anchor="middle" font-size="${px}" fill="${fill}">${text}</text>`;

  switch (shape) {
    case "terminal":
      return (
        rect(height / 2, `fill="${INK}"`) +
        centred(`<tspan font-weight="600">${title}</tspan>`, "#fff", FONT_PX.title)
      );
    case "caption":
      return rect(4, 'fill="#fff"') + centred(heading, MUTED);
    case "exit":
      return rect(height / 2, `fill="#fff" stroke="${color}"`) + centred(heading, INK);
    case "question": {
      const corners = `10,0 ${width - 10},0 ${width},${height / 2} ${width - 10},${height} 10,${height} 0,${height / 2}`;
      return `<polygon points="${corners}" fill="#fff8c5" stroke="#d4a72c"/>${centred(heading, INK)}`;
    }
    case "frame":
      return (
        rect(8, `fill="${color}" fill-opacity="0.03" stroke="${color}" stroke-opacity="0.5"${dashes}`) +
        `<path d="M0 28V8Q0 0 8 0H${width - 8}Q${width} 0 ${width} 8V28z" fill="${color}" fill-opacity="0.09"/>` +
        `<text x="12" y="18" font-size="${FONT_PX.small + 1}" fill="${INK}">${heading}</text>`
      );
    case "card":
      return (
        rect(6, `fill="#fff" stroke="${dashes ? color : BORDER}"${dashes}`) +
        `<path d="M6 0Q0 0 0 6V${height - 6}Q0 ${height} 6 ${height}z" fill="${color}"/>` +
        `<text x="16" y="20" font-size="${FONT_PX.title}" font-weight="600" fill="${INK}">${title}</text>` +
        `<text x="16" y="36" font-size="${FONT_PX.small}" fill="${MUTED}">${keyword}${detail && ` · ${detail}`}</text>`
      );
  }
}
