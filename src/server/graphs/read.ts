// The drawing of any kind of workflow.
import type { Engine } from "../../create-engine.ts";
import { DEFINITIONS_PROGRAM } from "../../definitions/library.ts";
import { drawDefinition } from "../../diagram/definition.ts";
import type { WorkflowGraph } from "../../diagram/graph.ts";
import { loadRun } from "../../engine/api/lookup.ts";
import { type Startable, VERSION_SPACE } from "../../engine/catalog.ts";
import { drawFlow, StepsTaken } from "../../flows/graph.ts";
import { FlowRuns } from "../../flows/runs.ts";
import { checkFlow } from "../../flows/spec.ts";
import { FLOW_PROTOCOL } from "../../flows/terms.ts";
import type { Flow } from "../../flows/workflow.ts";
import { invalid } from "../../values/check.ts";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import { type Drawing, noDrawing } from "./drawing.ts";
import { storedDrawing } from "./store.ts";

const NOT_STORED =
  "No drawing of this version is stored. `stepwell serve`, `dev` and `run` store one for each workflow that they load.";

export interface GraphAnswer extends Drawing {
  workflow: string;
  version: number;
  versions: number[];
  drawnFrom: "source" | "definition" | "runs";
}

type Drawn = Omit<GraphAnswer, "workflow" | "version" | "versions">;

const plain = (drawnFrom: Drawn["drawnFrom"], graph: WorkflowGraph): Drawn => ({
  drawnFrom,
  graph,
  lines: [],
  warnings: [],
  problem: null,
});

async function flowGraph({ core }: Engine, project: string, workflow: Startable, run: string | undefined) {
  const { name } = workflow;
  const cut = name.lastIndexOf("/");
  // A node that does not hold the flow knows only its name, and shows the default settings.
  const spec = (workflow as Partial<Flow>).spec ?? checkFlow({ name: name.slice(cut + 1) });
  if (run === undefined)
    return new FlowRuns(core, { project, name: cut < 0 ? undefined : name.slice(0, cut) }).graph(spec);
  const { id, seq, start } = await loadRun(core, project, run);
  if (start.workflow !== name) throw invalid(`Run ${id} is of ${start.workflow}. Give a run of ${name}.`);
  const taken = new StepsTaken();
  taken.add(await core.reader.events(id, 0, seq));
  return drawFlow(spec, taken);
}

async function drawingOf(engine: Engine, project: string, workflow: Startable, run?: string): Promise<Drawn> {
  const { name, version } = workflow;
  if (workflow.program === DEFINITIONS_PROGRAM) {
    const { body } = await engine.project(project).definitions.get(name, { version });
    return plain("definition", drawDefinition(name, body));
  }
  if (workflow.protocol === FLOW_PROTOCOL)
    return plain("runs", await flowGraph(engine, project, workflow, run));
  return { drawnFrom: "source", ...((await storedDrawing(engine.core, workflow)) ?? noDrawing(NOT_STORED)) };
}

/** A definition's versions count up from 1. Code's are whatever its authors chose. */
async function versionsOf({ core }: Engine, project: string, { name, version, program }: Startable) {
  if (program === DEFINITIONS_PROGRAM) {
    const { version: highest } = await core.catalog.find(project, name);
    return Array.from({ length: Math.min(highest, MAX_PAGE_SIZE) }, (_, back) => highest - back);
  }
  const prefix = `${name}@`;
  const records = await core.reader.scan({ space: VERSION_SPACE, prefix, limit: MAX_PAGE_SIZE });
  const known = records.map(({ key }) => Number(key.slice(prefix.length))).filter(Number.isInteger);
  return [...new Set([version, ...known])].sort((a, b) => b - a);
}

export async function readGraph(
  engine: Engine,
  project: string,
  asked: { workflow: string; version?: number; run?: string },
): Promise<GraphAnswer> {
  const workflow = await engine.core.catalog.find(project, asked.workflow, asked.version);
  const [drawn, versions] = await Promise.all([
    drawingOf(engine, project, workflow, asked.run),
    versionsOf(engine, project, workflow),
  ]);
  return { workflow: asked.workflow, version: workflow.version, versions, ...drawn };
}
