import { memo, useMemo } from "react";
import { type Box, type Layout, layout, type WorkflowGraph } from "../../../src/diagram/browser.ts";
import { pathOf } from "../../../src/diagram/render/path.ts";
import { Canvas } from "./Canvas.tsx";
import { type NodeStates, needsLooking } from "./live.ts";
import { NodeBox } from "./NodeBox.tsx";
import { type Route, routeOf } from "./route.ts";

const Edges = memo(({ placed: { width, height, edges }, route }: { placed: Layout; route?: Route }) => (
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
    {edges.map(({ points, arrow, dashed, lane }) => (
      <path
        key={String(points)}
        className={route?.get(lane)}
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
  /** The states are of the whole journal, so what they lack did not happen. */
  isWhole?: boolean;
}

export function Diagram({ graph, states, selected, isSketch = false, isWhole }: Props) {
  const placed = useMemo(() => layout(graph), [graph]);
  const route = useMemo(
    () => (states && isWhole ? routeOf(graph, states) : undefined),
    [graph, states, isWhole],
  );
  const draw = (box: Box) => (
    <NodeBox
      key={`${box.id} ${box.x} ${box.y}`}
      box={box}
      state={states && (states.get(box.id) ?? null)}
      selected={box.id === selected}
      bare={isSketch}
      way={route?.get(box.lane)}
    />
  );
  const isNotable = ({ id, shape }: Box) => shape === "card" && needsLooking(states?.get(id)?.leading);
  const reveal = placed.boxes.find(({ id }) => id === selected) ?? placed.boxes.findLast(isNotable);
  return (
    <Canvas width={placed.width} height={placed.height} reveal={reveal}>
      <Edges placed={placed} route={route} />
      {placed.boxes.map(draw)}
    </Canvas>
  );
}
