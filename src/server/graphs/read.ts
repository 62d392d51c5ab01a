// The drawing of any kind of workflow.
import { declared, readSite } from "../../apps/site.ts";
import type { Engine } from "../../create-engine.ts";
import { DEFINITIONS_PROGRAM } from "../../definitions/library.ts";
import { drawDefinition } from "../../diagram/definition.ts";
import type { WorkflowGraph } from "../../diagram/graph.ts";
import { loadRun } from "../../engine/api/lookup.ts";
import { type Startable, VERSION_SPACE } from "../../engine/catalog.ts";
import type { Core } from "../../engine/core.ts";
import { drawFlow, StepsTaken } from "../../flows/graph.ts";
import { FlowRuns } from "../../flows/runs.ts";
import { checkFlow } from "../../flows/spec.ts";
import { FLOW_PROTOCOL, factsOf } from "../../flows/terms.ts";
import type { Flow } from "../../flows/workflow.ts";
import type { RunState } from "../../kernel/state.ts";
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

/** A node that does not hold a flow knows only its name, and shows the default settings. */
const specOf = (workflow: Startable | undefined, name: string) =>
  (workflow as Partial<Flow> | undefined)?.spec ?? checkFlow({ name });

/** It needs no catalog, where a hosted app's flows are not listed. */
async function drawFlowRun(core: Core, { id, seq, start }: RunState): Promise<Drawn> {
  const { name, scope } = factsOf(start);
  const site = scope === undefined ? undefined : await readSite(core, scope);
  const taken = new StepsTaken();
  taken.add(await core.reader.events(id, 0, seq));
  const spec = (site && declared(site, name)) ?? specOf(core.catalog.held(start.workflow), name);
  return plain("runs", drawFlow(spec, taken));
}

async function drawingOf(engine: Engine, project: string, workflow: Startable): Promise<Drawn> {
  const { name, version } = workflow;
  if (workflow.program === DEFINITIONS_PROGRAM) {
    const { body } = await engine.project(project).definitions.get(name, { version });
    return plain("definition", drawDefinition(name, body));
  }
  if (workflow.protocol === FLOW_PROTOCOL) {
    const cut = name.lastIndexOf("/");
    const runs = new FlowRuns(engine.core, { project, name: cut < 0 ? undefined : name.slice(0, cut) });
    return plain("runs", await runs.graph(specOf(workflow, name.slice(cut + 1))));
  }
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
  const { core } = engine;
  const run = asked.run === undefined ? undefined : await loadRun(core, project, asked.run);
  if (run && run.start.workflow !== asked.workflow)
    throw invalid(`Run ${run.id} is of ${run.start.workflow}. Give a run of ${asked.workflow}.`);
  if (run?.start.protocol === FLOW_PROTOCOL) {
    const { workflow, version } = run.start;
    return { workflow, version, versions: [version], ...(await drawFlowRun(core, run)) };
  }
  const workflow = await core.catalog.find(project, asked.workflow, asked.version);
  const [drawn, versions] = await Promise.all([
    drawingOf(engine, project, workflow),
    versionsOf(engine, project, workflow),
  ]);
  return { workflow: asked.workflow, version: workflow.version, versions, ...drawn };
}
