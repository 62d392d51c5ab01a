import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { diagram, renderMermaid, renderSvg, renderText } from "../diagram/index.ts";
import { invalid } from "../values/check.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Where } from "./apps/options.ts";
import { mainOf } from "./load/formats.ts";
import { note, print } from "./output.ts";

const RENDERERS = { text: renderText, mermaid: renderMermaid, svg: renderSvg };

interface DiagramOptions extends Where {
  format: keyof typeof RENDERERS | "json";
  workflow?: string;
}

async function drawSource(file: string, workflow: string | undefined) {
  const { workflows: all, warnings } = await diagram(await mainOf(file));
  if (all.length === 0) {
    throw new StepwellError(
      "no_workflow",
      `${file} has no workflow. Give a file with a defineWorkflow call or a class that extends WorkflowEntrypoint.`,
    );
  }
  const workflows = all.filter(({ name }) => workflow === undefined || name === workflow);
  if (workflows.length === 0) {
    const names = all.map(({ name }) => quote(name)).join(", ");
    throw new StepwellError("no_workflow", `${file} has no workflow ${quote(workflow)}. It has ${names}.`);
  }
  return { workflows, warnings };
}

async function drawingsOf(path: string | undefined, options: DiagramOptions) {
  const manifest =
    path &&
    [join(path, "wirl.json"), path].find((file) => basename(file) === "wirl.json" && existsSync(file));
  if (path !== undefined && options.app !== undefined)
    throw invalid("A path and --app each say what to draw. Give one.");
  if (path !== undefined && !manifest) return drawSource(path, options.workflow);
  return {
    workflows: await (await import("./apps/diagram.ts")).storedGraphs(manifest, options),
    warnings: [],
  };
}

export async function draw(path: string | undefined, options: DiagramOptions): Promise<void> {
  const { format, json } = options;
  const { workflows, warnings } = await drawingsOf(path, options);
  if (json || format === "json") print(JSON.stringify({ workflows, warnings }, null, 2));
  else print(RENDERERS[format](workflows).trimEnd());
  for (const { file, line, column, message } of warnings)
    note(`${file}:${line}:${column}: warning: ${message}`, "yellow");
}
