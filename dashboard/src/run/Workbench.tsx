// The diagram, and beside it either one step or the run's tabs.
import { useMemo } from "react";
import { allNodes, labelOf } from "../../../src/diagram/browser.ts";
import type { RunOverview } from "../../../src/server/operations/overviews.ts";
import { Diagram } from "../diagram/Diagram.tsx";
import { nodeStates } from "../diagram/live.ts";
import { NodePanel } from "../diagram/NodePanel.tsx";
import { sketchGraph } from "../diagram/sketch.ts";
import { useDrawing } from "../diagram/useDrawing.ts";
import { useRoute } from "../shell/router.tsx";
import { plural } from "../ui/format.ts";
import { Loading } from "../ui/Notices.tsx";
import type { Reading } from "./feed.ts";
import { flowCallOf, type History, type Operation } from "./history.ts";
import { OperationDetail } from "./OperationDetail.tsx";
import { Rounds } from "./Rounds.tsx";
import { RunTabs } from "./RunTabs.tsx";
import { kindOf } from "./Timeline.tsx";

/** As many as a flow's diagram draws. */
const MAX_FLOW_STEPS = 200;

/** Changes when a flow takes a step that it has not taken before, or ends. */
function stepsOf({ operations }: History, status: string): string {
  const names = new Set(operations.map(({ kind, name }) => `${kind} ${name}`));
  return `${Math.min(names.size, MAX_FLOW_STEPS)} ${status}`;
}

export function Workbench({ overview: { run, flow }, reading }: { overview: RunOverview; reading: Reading }) {
  const own = flow ? { run: run.runId, steps: stepsOf(reading.history, run.status) } : undefined;
  const { drawing, settled } = useDrawing(run.workflow, run.version, own);
  const { graph, states } = useMemo(() => {
    const operations = [...reading.history.byId.values()];
    const graph = drawing?.graph ?? sketchGraph(run.workflow, operations);
    return { graph, states: nodeStates(graph, operations) };
  }, [drawing, reading, run.workflow]);

  const { param } = useRoute();
  const chosen = reading.history.operations.findLast(({ id }) => id === param("op"));
  const nodeId =
    param("node") ?? (chosen && [...states].find(([, { operations }]) => operations.includes(chosen))?.[0]);
  const node = allNodes(graph).find(({ id }) => id === nodeId);
  const state = node && states.get(node.id);
  const operation = chosen ?? state?.leading;
  const heading = operation ? { kind: kindOf(operation), title: operation.name } : node && labelOf(node);
  const inputOf = (operation: Operation) => {
    if (flow) return flowCallOf(reading.history, operation);
    const { input } = operation.opened;
    // A definition's task that names no input gets the run's.
    return input === undefined && drawing?.drawnFrom === "definition" && kindOf(operation) === "task"
      ? run.input
      : input;
  };
  const unreached =
    reading.unread > 0
      ? "Nothing in the events read so far."
      : run.endedAt
        ? "The run did not come this way."
        : "The run has not come here yet.";

  return (
    <div className="split">
      <div className="panel">
        {settled ? (
          <Diagram
            graph={graph}
            states={states}
            selected={nodeId}
            isSketch={!drawing}
            isWhole={reading.unread === 0}
          />
        ) : (
          <Loading />
        )}
        {flow && drawing && <p className="panel-foot muted">Drawn from the answers that this run has had.</p>}
        {settled && !drawing && (
          <p className="panel-foot muted">
            Drawn from the journal, since this version's source was not read.
          </p>
        )}
      </div>
      {heading ? (
        <NodePanel kind={heading.kind} title={heading.title} node={node} drawing={drawing}>
          {operation && state && state.operations.length > 1 && (
            <Rounds operations={state.operations} current={operation} />
          )}
          {operation && (
            <OperationDetail
              key={operation.opened.seq}
              run={run}
              operation={operation}
              input={inputOf(operation)}
            />
          )}
          {state?.rounds !== undefined && <p>{plural(state.rounds, "round")} begun.</p>}
          {!state && !operation && <p className="muted">{unreached}</p>}
        </NodePanel>
      ) : (
        <RunTabs run={run} history={reading.history} />
      )}
    </div>
  );
}
