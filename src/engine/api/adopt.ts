import { rootOf } from "../../kernel/state.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { dryRun } from "../driving/dry-run.ts";
import { loadRun } from "./lookup.ts";

/** Has a node that drives only its own runs take up this one's tree too. */
export async function adoptRun(core: Core, project: string, id: string): Promise<void> {
  const state = await loadRun(core, project, id);
  core.takeOn(rootOf(state));
  core.chores.poll();
  if (state.blocked?.byCode && core.drives(state) && !(await dryRun(core, state))) {
    await dispatch(core, state.id, "unblock", undefined);
  }
}
