// An instance is a run. An id that its creator chose becomes the run's idempotency key, and any other is the run's own.
import { loadRun } from "../engine/api/lookup.ts";
import type { Core } from "../engine/core.ts";
import type { RunState } from "../kernel/state.ts";
import { hasCode, quote } from "../values/errors.ts";
import { instanceError } from "./errors.ts";

/** The instances of one workflow. */
export interface Target {
  core: Core;
  project: string;
  workflow: string;
}

const ID = /^\w[\w-]{0,99}$/;

export function checkId(id: unknown): string {
  if (typeof id === "string" && ID.test(id)) return id;
  throw instanceError(
    "invalid_id",
    `The id is ${quote(id)}. Give up to 100 letters, digits, _ and -, not beginning with -.`,
  );
}

export const keyOf = (workflow: string, id: string) => `instance:${workflow}/${id}`;

export function instanceIdOf({ id, start: { key, workflow } }: RunState): string {
  const prefix = key && keyOf(workflow, "");
  return prefix && key.startsWith(prefix) ? key.slice(prefix.length) : id;
}

export async function findInstance(
  { core, project, workflow }: Target,
  id: string,
): Promise<RunState | undefined> {
  for (const name of [keyOf(workflow, checkId(id)), ...(id.startsWith("run_") ? [id] : [])]) {
    try {
      const state = await loadRun(core, project, name);
      if (state.start.workflow === workflow) return state;
    } catch (error) {
      if (!hasCode(error, "run_not_found")) throw error;
    }
  }
  return undefined;
}

export async function loadInstance(target: Target, id: string): Promise<RunState> {
  const state = await findInstance(target, id);
  if (state) return state;
  throw instanceError(
    "not_found",
    `${target.workflow} has no instance ${quote(id)}. Check the id, or create it first.`,
  );
}
