import { currentHistory } from "../../kernel/rewind.ts";
import type { RunState } from "../../kernel/state.ts";
import { messageOf } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import type { Execution, Mismatch } from "../workflow.ts";
import { isDelivered } from "./history.ts";

/** How long code that shows no other sign of a mismatch gets to ask for its next step. */
const SLOW_MS = 30_000;

/** Replays a run against this node's code. No step runs and nothing is written. */
export async function dryRun(core: Core, state: RunState): Promise<Mismatch | undefined> {
  if (state.start.unprepared) return undefined;
  const history = state.start.cursor
    ? []
    : currentHistory(await core.reader.events(state.id, state.segmentSeq, state.seq));
  const deliveries = history.filter(isDelivered);
  let resolve: (mismatch: Mismatch | undefined) => void;
  let execution: Execution | undefined;
  let index = 0;
  let stopGrace: (() => void) | undefined;
  const player = {
    queued: false,
    turn() {
      if (!execution) return;
      stopGrace?.();
      execution.flush();
      const next = deliveries[index];
      const before = host.position;
      host.position = next?.seq ?? before;
      if (next && execution.deliver(next)) {
        index++;
        core.turns.add(player);
        return;
      }
      host.position = before;
      const mismatch = execution.mismatch?.(next);
      if (mismatch) stopGrace = core.clock.after(mismatch.graceMs ?? SLOW_MS, () => resolve(mismatch));
      else resolve(undefined);
    },
  };
  const host = { core, state, position: -1, submit() {}, runStep() {}, nudge: () => core.turns.add(player) };
  try {
    execution = await core.catalog.programOf(state.start).open(host);
  } catch (error) {
    return { step: "", reason: `Its workflow could not be opened: ${messageOf(error)}` };
  }
  for (const event of history) execution.record(event);
  const mismatch = await new Promise<Mismatch | undefined>((settle) => {
    resolve = settle;
    core.turns.add(player);
  });
  execution.drop();
  execution = undefined;
  return mismatch;
}
