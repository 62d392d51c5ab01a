import { useMemo } from "react";
import type { Position, Warning, WorkflowGraph } from "../../../src/diagram/browser.ts";
import { api } from "../api/client.ts";
import { useQuery } from "../api/query.ts";
import { useSession } from "../shell/session.ts";

interface Stored {
  graph: WorkflowGraph | null;
  lines: { file: string; line: number; text: string }[];
  warnings: Warning[];
  problem: string | null;
}

export interface Drawing {
  graph: WorkflowGraph;
  warnings: Warning[];
  /** The source from a node's line on, as far as it is kept. */
  linesAt(at: Position): Stored["lines"];
}

const SOURCE_LINES = 5;

export function useDrawing(workflow: string, version: number) {
  const read = () => api.call<Stored>("get_graph", { workflow, version });
  const revision = useSession().loadedAt?.getTime();
  const { data, error } = useQuery([workflow, version], read, { everyMs: false, revision });
  const drawing = useMemo((): Drawing | undefined => {
    if (!data?.graph) return undefined;
    const linesAt = (at: Position) =>
      data.lines.filter(
        ({ file, line }) => file === at.file && line >= at.line && line < at.line + SOURCE_LINES,
      );
    return { graph: data.graph, warnings: data.warnings, linesAt };
  }, [data]);
  return { drawing, problem: data?.problem ?? error, settled: Boolean(data ?? error) };
}
