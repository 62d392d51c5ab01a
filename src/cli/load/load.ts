// Finds the workflows in the files and folders that a command is given.
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { inspect } from "node:util";
import type { Workflow } from "../../engine/workflow.ts";
import { StepwellError } from "../../values/errors.ts";
import { unreadable } from "../read.ts";
import { FORMATS, type Format } from "./formats.ts";

export interface Loaded {
  workflow: Workflow;
  /** As it was given, or joined to the folder that was. */
  file: string;
  exportName: string;
}

export const SKIPPED = /^(\..*|node_modules|dist|build|coverage|__tests__)$|\.(test|spec|d)\.\w+$/;

export function formatOf(file: string): Format | undefined {
  return FORMATS.find(({ name }) => name.test(file));
}

async function filesIn(folder: string): Promise<string[]> {
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (SKIPPED.test(entry.name)) continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(...(await filesIn(path)));
    else if (formatOf(path)?.mark.test(await readFile(path, "utf8"))) files.push(path);
  }
  return files.sort();
}

async function filesAt(path: string): Promise<string[]> {
  try {
    return (await stat(path)).isDirectory() ? await filesIn(path) : [path];
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** A stack without the frames of Node, packages and ourselves. */
export function ownFrames(stack: string): string {
  const ours = new URL("../../", import.meta.url).pathname;
  const isForeign = (line: string) =>
    /^\s+at /.test(line) && (/node:|node_modules|<anonymous>\)/.test(line) || line.includes(ours));
  return stack
    .split("\n")
    .filter((line) => !isForeign(line))
    .join("\n");
}

async function loadFile(file: string): Promise<Loaded[]> {
  try {
    const found = (await formatOf(file)?.load(await realpath(file))) ?? [];
    return [...found].map(([exportName, workflow]) => ({ workflow, file, exportName }));
  } catch (cause) {
    const ours = cause instanceof StepwellError;
    throw new StepwellError(
      ours ? cause.code : "load_failed",
      `${file} could not be loaded. ${ours ? cause.message : ownFrames((cause instanceof Error && cause.stack) || inspect(cause))}`,
      { cause },
    );
  }
}

/** Each workflow once, however many files export it. A path that holds none is refused, unless `allowEmpty`. */
export async function loadWorkflows(
  paths: readonly string[],
  { allowEmpty = false } = {},
): Promise<Loaded[]> {
  const found = new Map<Workflow, Loaded>();
  for (const path of paths) {
    const here: Loaded[] = [];
    for (const file of await filesAt(path)) here.push(...(await loadFile(file)));
    if (here.length === 0 && !allowEmpty) {
      throw new StepwellError(
        "no_workflow",
        `${path} holds no workflow. Export one from a .ts or .js file: export default defineWorkflow({ … }).`,
      );
    }
    for (const loaded of here) {
      if (loaded.exportName === "default" || !found.has(loaded.workflow)) found.set(loaded.workflow, loaded);
    }
  }
  return [...found.values()];
}
