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

/** The file that holds a workflow's code, where that is not the file that was loaded. */
export const sourceOf = new WeakMap<Workflow, string>();

const code: Format = {
  name: /\.([cm]?[jt]s|[jt]sx)$/,
  mark: /\b(defineWorkflow|httpFlow|fromEntrypoint|WorkflowEntrypoint|WorkflowStep)\b/,
  async load(path) {
    const { importFile } = await import("./modules.ts");
    const { loadModule } = await import("./cloudflare.ts");
    const { exports, entrypoints } = await loadModule(path, importFile);
    const own = Object.entries(exports).filter((entry): entry is [string, Workflow] => isWorkflow(entry[1]));
    return new Map([...own, ...entrypoints]);
  },
};

const wrangler: Format = {
  name: /(^|[\\/])wrangler\.(jsonc?|toml)$/,
  mark: /\bworkflows?\b/,
  async load(path) {
    const { importFile } = await import("./modules.ts");
    return (await import("./cloudflare.ts")).loadProject(path, importFile);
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

export const FORMATS: Format[] = [code, wrangler, definition];

/** The file that holds the workflows: for Wrangler's configuration, its `main`. */
export async function mainOf(path: string): Promise<string> {
  if (!wrangler.name.test(path)) return path;
  return (await (await import("./wrangler.ts")).readWrangler(path)).main ?? path;
}
