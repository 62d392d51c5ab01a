// Every workflow defined in this process, so that a child needs no registering: after a restart its run is
// claimed by a node that holds its parent, and its code is found here without the parent being replayed.
import type { Workflow } from "../engine/workflow.ts";
import type { Code } from "./execution.ts";

export type CodeWorkflow = Workflow & { readonly code: Code };

const defined = new Map<string, CodeWorkflow>();

/** Gives the workflow back if it is written in code. */
export function remember(workflow: Workflow): CodeWorkflow | undefined {
  if (!("code" in workflow)) return undefined;
  defined.set(`${workflow.name}@${workflow.version}`, workflow as CodeWorkflow);
  return workflow as CodeWorkflow;
}

export function recall(name: string, version: number | undefined): CodeWorkflow | undefined {
  return defined.get(`${name}@${version}`);
}
