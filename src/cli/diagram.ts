import { diagram, renderMermaid, renderSvg, renderText } from "../diagram/index.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { mainOf } from "./load/formats.ts";
import type { SharedOptions } from "./options.ts";
import { note, print } from "./output.ts";

const RENDERERS = { text: renderText, mermaid: renderMermaid, svg: renderSvg };

interface DiagramOptions extends SharedOptions {
  format: keyof typeof RENDERERS | "json";
  workflow?: string;
}

export async function draw(file: string, { format, json, workflow }: DiagramOptions): Promise<void> {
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
  if (json || format === "json") print(JSON.stringify({ workflows, warnings }, null, 2));
  else print(RENDERERS[format](workflows).trimEnd());
  for (const { file, line, column, message } of warnings)
    note(`${file}:${line}:${column}: warning: ${message}`, "yellow");
}
