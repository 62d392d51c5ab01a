import { useMemo } from "react";
import type { Position, Warning, WorkflowGraph } from "../../../src/diagram/browser.ts";
import type { GraphAnswer } from "../../../src/server/graphs/read.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { useSession } from "../shell/session.ts";

export interface Drawing {
  graph: WorkflowGraph;
  version: number;
  warnings: Warning[];
  drawnFrom: GraphAnswer["drawnFrom"];
  /** The source from a node's line on, as far as it is kept. */
  linesAt(at: Position): GraphAnswer["lines"];
}

const SOURCE_LINES = 5;

/** A flow's drawing grows with the steps taken: it is of `run` if that is given, and read again when `steps` changes. */
export function useDrawing(workflow: string, version: number, flow: { run?: string; steps?: unknown } = {}) {
  const { run, steps } = flow;
  const read = () => api.call<GraphAnswer>("get_graph", { workflow, version, run });
  const revision = `${useSession().loadedAt?.getTime()} ${steps}`;
  const { data, error } = useQuery([workflow, version, run], read, { everyMs: false, revision });
  const drawing = useMemo((): Drawing | undefined => {
    if (!data?.graph) return undefined;
    const linesAt = (at: Position) =>
      data.lines.filter(
        ({ file, line }) => file === at.file && line >= at.line && line < at.line + SOURCE_LINES,
      );
    return {
      graph: data.graph,
      version: data.version,
      warnings: data.warnings,
      drawnFrom: data.drawnFrom,
      linesAt,
    };
  }, [data]);
  return {
    drawing,
    versions: data?.versions ?? [],
    problem: data?.problem ?? error,
    settled: Boolean(data ?? error),
  };
}
