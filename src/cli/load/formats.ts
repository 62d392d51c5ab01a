// The kinds of file that hold workflows. A new way to write one is an entry here.
import { isWorkflow } from "../../engine/catalog.ts";
import type { Workflow } from "../../engine/workflow.ts";

export interface Format {
  /** Matches the file's name. */
  name: RegExp;
  /** In a folder, only files whose text matches are loaded, so that scripts and data beside them are left alone. */
  mark: RegExp;
  /** By the name that each is exported under. `default` is the one that `stepwell run` takes. */
  load(path: string): Promise<Map<string, Workflow>>;
}

/** The workflow that one export of a module stands for, if any. */
function workflowOf(value: unknown): Workflow | undefined {
  return isWorkflow(value) ? value : undefined;
}

const code: Format = {
  name: /\.([cm]?[jt]s|[jt]sx)$/,
  mark: /\bdefineWorkflow\b/,
  async load(path) {
    const { importFile } = await import("./modules.ts");
    const found = new Map<string, Workflow>();
    for (const [name, value] of Object.entries(await importFile(path))) {
      const workflow = workflowOf(value);
      if (workflow) found.set(name, workflow);
    }
    return found;
  },
};

const definition: Format = {
  name: /\.(jsonc?|ya?ml)$/i,
  mark: /^(?=.*\bsteps["']?\s*:)(?=.*\bkind["']?\s*:\s*["']?(task|agent|sleep|wait_event|subworkflow))/s,
  async load(path) {
    const { loadDefinition } = await import("./definition.ts");
    return new Map([["default", await loadDefinition(path)]]);
  },
};

export const FORMATS: Format[] = [code, definition];
