// The drawing of any kind of workflow.
import type { Engine } from "../../create-engine.ts";
import { DEFINITIONS_PROGRAM } from "../../definitions/library.ts";
import { drawDefinition } from "../../diagram/definition.ts";
import type { WorkflowGraph } from "../../diagram/graph.ts";
import type { Startable } from "../../engine/catalog.ts";
import { FlowRuns } from "../../flows/runs.ts";
import { checkFlow } from "../../flows/spec.ts";
import { FLOW_PROTOCOL } from "../../flows/terms.ts";
import type { Flow } from "../../flows/workflow.ts";
import { type Drawing, noDrawing } from "./drawing.ts";
import { storedDrawing } from "./store.ts";

const NOT_STORED =
  "No drawing of this version is stored. `stepwell serve`, `dev` and `run` store one for each workflow that they load.";

const plain = (graph: WorkflowGraph): Drawing => ({ graph, lines: [], warnings: [], problem: null });

async function drawingOf(engine: Engine, project: string, workflow: Startable): Promise<Drawing> {
  const { name, version } = workflow;
  if (workflow.program === DEFINITIONS_PROGRAM) {
    const { body } = await engine.project(project).definitions.get(name, { version });
    return plain(drawDefinition(name, body));
  }
  if (workflow.protocol === FLOW_PROTOCOL) {
    const cut = name.lastIndexOf("/");
    const runs = new FlowRuns(engine.core, { project, name: cut < 0 ? undefined : name.slice(0, cut) });
    // A node that does not hold the flow knows only its name, and shows the default settings.
    return plain(
      await runs.graph((workflow as Partial<Flow>).spec ?? checkFlow({ name: name.slice(cut + 1) })),
    );
  }
  return (await storedDrawing(engine.core, workflow)) ?? noDrawing(NOT_STORED);
}

export async function readGraph(engine: Engine, project: string, name: string, version?: number) {
  const workflow = await engine.core.catalog.find(project, name, version);
  return { workflow: name, version: workflow.version, ...(await drawingOf(engine, project, workflow)) };
}
