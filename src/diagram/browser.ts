// What works on a finished graph. Nothing here may import Node or the parser: the dashboard bundles it.

export * from "./graph.ts";
export { type ExecutedOperation, matchOperations } from "./match.ts";
export { endsAway, type Lane, type Part, partsOf } from "./render/flow.ts";
export { type Label, labelOf } from "./render/labels.ts";
export { type Box, type Edge, type Layout, layout } from "./render/layout.ts";
export { renderMermaid } from "./render/mermaid.ts";
export { renderSvg } from "./render/svg.ts";
export { renderText } from "./render/text.ts";
export { allNodes, isOperation } from "./walk.ts";
