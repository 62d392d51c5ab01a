// Diagrams that come from a store, since a flow has no source to read.
import { readFileSync } from "node:fs";
import { parseManifest } from "../../apps/manifest.ts";
import type { WorkflowGraph } from "../../diagram/graph.ts";
import type { Drawing } from "../../server/graphs/drawing.ts";
import { invalid } from "../../values/check.ts";
import { StepwellError } from "../../values/errors.ts";
import { call } from "./call.ts";
import type { Where } from "./options.ts";

/** An app's flows, or the one named `workflow`. With no app: a flow of that name, or else a workflow. */
export async function storedGraphs(manifest: string | undefined, options: Where & { workflow?: string }) {
  const { workflow, preview } = options;
  const app = manifest === undefined ? options.app : (await parseManifest(readFileSync(manifest))).app;
  if ((app ?? preview ?? workflow) === undefined)
    throw invalid("Give a file to draw, an app's folder, --app or --workflow.");
  const drawFlow = async (flow: string, within = app) =>
    (await call<{ graph: WorkflowGraph }>(options, "get_flow_graph", { flow, app: within, preview })).graph;
  if (workflow !== undefined && (app ?? preview) !== undefined) return [await drawFlow(workflow)];
  const { flows } = await call<{ flows: { app: string; name: string }[] }>(options, "list_flows", {
    app,
    preview,
  });
  if (workflow !== undefined) {
    if (flows.some(({ name }) => name === workflow)) return [await drawFlow(workflow)];
    const { graph, problem } = await call<Drawing>(options, "get_graph", { workflow });
    if (graph) return [graph];
    throw new StepwellError("no_workflow", String(problem));
  }
  if (flows.length === 0)
    throw new StepwellError(
      "no_workflow",
      `${app ?? preview} has no flow to draw. Declare one in wirl.json, and deploy.`,
    );
  const graphs: WorkflowGraph[] = [];
  for (const flow of flows) graphs.push(await drawFlow(flow.name, flow.app));
  return graphs;
}
