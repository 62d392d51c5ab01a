import { memo, useMemo } from "react";
import { type Box, type Layout, layout, type WorkflowGraph } from "../../../src/diagram/browser.ts";
import { pathOf } from "../../../src/diagram/render/path.ts";
import { Canvas } from "./Canvas.tsx";
import { type NodeStates, needsLooking } from "./live.ts";
import { NodeBox } from "./NodeBox.tsx";

const Edges = memo(({ placed: { width, height, edges } }: { placed: Layout }) => (
  <svg className="edges" width={width} height={height} aria-hidden="true">
    <marker
      id="arrow"
      viewBox="0 0 8 8"
      refX="7.5"
      refY="4"
      markerWidth="7"
      markerHeight="7"
      markerUnits="userSpaceOnUse"
      orient="auto"
    >
      <path d="M0 0.5L8 4L0 7.5z" />
    </marker>
    {edges.map(({ points, arrow, dashed }) => (
      <path
        key={String(points)}
        d={pathOf(points)}
        strokeDasharray={dashed ? "4 3" : undefined}
        markerEnd={arrow ? "url(#arrow)" : undefined}
      />
    ))}
  </svg>
));

interface Props {
  graph: WorkflowGraph;
  states?: NodeStates;
  selected?: string;
  isSketch?: boolean;
}

export function Diagram({ graph, states, selected, isSketch = false }: Props) {
  const placed = useMemo(() => layout(graph), [graph]);
  const draw = (box: Box) => (
    <NodeBox
      key={`${box.id} ${box.x} ${box.y}`}
      box={box}
      state={states && (states.get(box.id) ?? null)}
      selected={box.id === selected}
      bare={isSketch}
    />
  );
  const isNotable = ({ id, shape }: Box) => shape === "card" && needsLooking(states?.get(id)?.leading);
  const reveal = placed.boxes.find(({ id }) => id === selected) ?? placed.boxes.findLast(isNotable);
  return (
    <Canvas width={placed.width} height={placed.height} reveal={reveal}>
      <Edges placed={placed} />
      {placed.boxes.map(draw)}
    </Canvas>
  );
}
