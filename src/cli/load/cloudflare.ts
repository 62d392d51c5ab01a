// Loads modules that were written for Cloudflare Workflows.
import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { basename, dirname, extname, join } from "node:path";
import {
  adapted,
  type EntrypointClass,
  fromEntrypoint,
  WorkflowEntrypoint,
} from "../../cloudflare/entrypoint.ts";
import { setModuleEnv } from "../../cloudflare/runtime.ts";
import type { Workflow } from "../../engine/workflow.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { unreadable } from "../read.ts";
import { sourceOf } from "./formats.ts";
import type { Wrangler } from "./wrangler.ts";

type Exports = Record<string, unknown>;
type Import = (path: string) => Promise<Exports>;

/** In Wrangler's order of preference. */
const CONFIG_NAMES = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

/** By class and name, so that a class that several files export is one workflow. */
const made = new Map<unknown, Map<string, Workflow>>();

function isEntrypoint(value: unknown): value is EntrypointClass {
  return typeof value === "function" && value.prototype instanceof WorkflowEntrypoint;
}

function nearestConfig(folder: string): string | undefined {
  const found = CONFIG_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
  return found ?? (dirname(folder) === folder ? undefined : nearestConfig(dirname(folder)));
}

/** Comes before the import, as a module may read `env` at its top. */
async function configure(path: string | undefined): Promise<Wrangler | undefined> {
  const wrangler = path === undefined ? undefined : await (await import("./wrangler.ts")).readWrangler(path);
  setModuleEnv(wrangler?.env ?? {});
  return wrangler;
}

/** The classes that the configuration lists or, if it lists none of them, every one that can run. */
function entrypointsIn(
  file: string,
  exports: Exports,
  wrangler: Wrangler | undefined,
): Map<string, Workflow> {
  // A class that the user has passed to `fromEntrypoint` is theirs to set up.
  const classes = Object.entries(exports).filter(
    (entry): entry is [string, EntrypointClass] =>
      isEntrypoint(entry[1]) && (made.has(entry[1]) || !adapted.has(entry[1])),
  );
  const ownName = (key: string, { name }: EntrypointClass) =>
    key !== "default" ? key : /^(.*_)?default$/.test(name) ? basename(file, extname(file)) : name;
  const listed = (wrangler?.workflows ?? []).flatMap(({ className, options }) => {
    const found =
      classes.find(([key]) => key === className) ??
      classes.find(([key, type]) => ownName(key, type) === className);
    return found ? { key: found[0], type: found[1], options } : [];
  });
  const unlisted = classes
    .filter(([, type]) => typeof type.prototype.run === "function")
    .map(([key, type]) => ({ key, type, options: { name: ownName(key, type) } }));

  const workflows = new Map<string, Workflow>();
  for (const { key, type, options } of listed.length > 0 ? listed : unlisted) {
    const byName = made.get(type) ?? new Map();
    const workflow =
      byName.get(options.name) ??
      fromEntrypoint(type, { ...options, env: wrangler?.env, workflows: wrangler?.bindings });
    made.set(type, byName.set(options.name, workflow));
    workflows.set(workflows.has(key) ? `${key} as ${options.name}` : key, workflow);
  }
  return workflows;
}

/** Imports any module. A mistake in the configuration stops only one that exports an entrypoint. */
export async function loadModule(file: string, importFile: Import) {
  const configured = configure(nearestConfig(dirname(file)));
  await configured.catch(() => {});
  const exports = await importFile(file);
  const wrangler = Object.values(exports).some(isEntrypoint) ? await configured : undefined;
  return { exports, entrypoints: entrypointsIn(file, exports, wrangler) };
}

/** Every workflow that a configuration lists, from the module that it names as `main`. */
export async function loadProject(path: string, importFile: Import): Promise<Map<string, Workflow>> {
  const wrangler = (await configure(path)) as Wrangler;
  const { main: given, workflows } = wrangler;
  if (workflows.length === 0) return new Map();
  if (!given)
    throw new StepwellError(
      "invalid_config",
      "It has no `main`. Add one, or name the file that exports the workflows.",
    );
  const main = await realpath(given).catch((error) => Promise.reject(unreadable(given, error)));
  const exports = await importFile(main);
  const missing = workflows.find(({ className }) => !isEntrypoint(exports[className]));
  if (!missing) {
    const found = entrypointsIn(main, exports, wrangler);
    for (const workflow of found.values()) sourceOf.set(workflow, main);
    return found;
  }
  throw new StepwellError(
    "invalid_config",
    `${main} does not export the WorkflowEntrypoint ${quote(missing.className)}. Export it, or correct class_name.`,
  );
}
