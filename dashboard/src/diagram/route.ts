// Which way a run went at each question. A journal records no branch, so this is read off the operations around it.
import { endsAway, type Lane, type Part, partsOf, type WorkflowGraph } from "../../../src/diagram/browser.ts";
import type { NodeStates } from "./live.ts";

/** By lane. One that the journal says nothing of is left out. */
export type Route = ReadonlyMap<string | undefined, "taken" | "skipped">;

const OPERATIONS = new Set(["step", "task", "sleep", "wait", "approval", "child", "agent"]);

/** A run that went this way would have left a trace. */
const leavesTrace = ({ parts }: Lane) => parts[0]?.type === "card" && OPERATIONS.has(parts[0].label.kind);

export function routeOf(graph: WorkflowGraph, states: NodeStates): Route {
  const route = new Map<string | undefined, "taken" | "skipped">();
  const reached = (parts: Part[]): boolean =>
    parts.some((part) =>
      part.type === "split"
        ? part.lanes.some((lane) => reached(lane.parts))
        : states.has(part.id) || (part.type === "frame" && reached(part.parts)),
    );

  function skip({ id, parts }: Pick<Lane, "id" | "parts">): void {
    if (id) route.set(id, "skipped");
    for (const part of parts) {
      if (part.type === "frame") skip({ parts: part.parts });
      if (part.type === "split") part.lanes.forEach(skip);
    }
  }

  /** `passed`: the run came out at the end of these parts. `once`: it cannot have come through them twice. */
  function follow(parts: Part[], passed: boolean, once: boolean): void {
    const last = passed ? parts.length : parts.findLastIndex((part) => reached([part]));
    for (const [index, part] of parts.slice(0, last + 1).entries()) {
      if (part.type === "frame") follow(part.parts, false, false);
      if (part.type !== "split") continue;
      let taken = part.lanes.filter((lane) => reached(lane.parts));
      const silent = part.lanes.filter((lane) => !leavesTrace(lane) && !endsAway(lane.parts));
      if (part.question && taken.length === 0 && index < last && silent.length === 1) taken = silent;
      for (const lane of taken.length > 0 ? part.lanes : []) {
        if (taken.includes(lane)) {
          if (lane.id) route.set(lane.id, "taken");
          follow(lane.parts, once && lane.id !== undefined && index < last, once);
        } else if (lane.id && (once || leavesTrace(lane))) skip(lane);
      }
    }
  }

  follow(partsOf(graph.nodes, graph), false, true);
  return route;
}
