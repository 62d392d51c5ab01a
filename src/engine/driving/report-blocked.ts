// Tells whoever deployed this node that its code has blocked a run. Nothing else would: the run only stops moving.
import type { RunState } from "../../kernel/state.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Core } from "../core.ts";

/** One deploy may block every run of a workflow. */
const QUIET_MS = 60_000;

const toldAt = new WeakMap<Core, Map<string, number>>();

export function reportBlocked(core: Core, { id, start }: RunState, reason: string): void {
  const told = toldAt.get(core) ?? new Map<string, number>();
  const now = core.clock.now();
  // A process that drives only its own runs is watching them.
  if (core.roots || now < (told.get(start.program) ?? -Infinity) + QUIET_MS) return;
  toldAt.set(core, told.set(start.program, now));
  const message = `Run ${id} of ${start.workflow}, version ${start.version}, is blocked, and others may follow. ${reason}`;
  core.report(new StepwellError("run_blocked", message));
}
