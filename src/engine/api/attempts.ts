// A run's latest attempts, read back from its journal's end.
import { isCompleted, type JournalEvent } from "../../kernel/events.ts";
import type { RunState } from "../../kernel/state.ts";
import type { Attempt } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { attemptsIn } from "./views.ts";

/** Fewer attempts are given once their outputs take this much. */
const MAX_LENGTH = 64 << 20;
/** A few events at first, and again after large ones, so that one read does not fill the memory. */
const MIN_SPAN = 64;
const MAX_SPAN = 2048;
const SMALL_LENGTH = 16 << 10;

const isClaim = (event: JournalEvent) => event.kind === "run.claimed";

/** The node that had the run at event `seq`, which `claims` came before. */
async function ownerAt(core: Core, { id, forkedSeq }: RunState, seq: number, claims: number) {
  // A run's first claim is near its start, however long it has held since.
  const isFirst = claims === 1;
  for (let read = 0, span = MIN_SPAN; claims > 0 && read < seq; read += span, span = MAX_SPAN) {
    const from = isFirst ? forkedSeq + read : seq - read - span;
    const events = await core.reader.events(id, Math.max(from, 0), Math.min(from + span, seq));
    const claim = events.findLast(isClaim);
    if (claim) return claim.node;
  }
  return null;
}

/** The last `limit` to have started, in that order. `more`: there are earlier ones. */
export async function latestAttempts(
  core: Core,
  state: RunState,
  limit: number,
): Promise<{ attempts: Attempt[]; more: boolean }> {
  const kept: JournalEvent[] = [];
  let { seq: from, epoch: claims, generation } = state;
  let [count, length, more] = [0, 0, false];
  for (let span = MIN_SPAN; from > 0 && !more; ) {
    const events = await core.reader.events(state.id, Math.max(0, from - span), from);
    const before = length;
    for (const event of events.reverse()) {
      if (event.kind === "step.started") {
        more = count++ === limit || (count > 1 && length > MAX_LENGTH);
        if (more) break;
      }
      from = event.seq;
      if (event.kind === "run.retried") generation = event.generation - 1;
      if (event.kind === "run.claimed") claims--;
      if (!bearsOnAttempts(event)) continue;
      kept.push(event);
      if (isCompleted(event)) length += event.output?.length ?? 0;
    }
    span = length - before > span * SMALL_LENGTH ? MIN_SPAN : Math.min(span * 8, MAX_SPAN);
  }
  const node = more ? await ownerAt(core, state, from, claims) : null;
  return { attempts: attemptsIn(kept.reverse(), { generation, node }), more };
}

function bearsOnAttempts({ kind }: JournalEvent): boolean {
  return kind.startsWith("step.") || kind === "usage" || kind === "run.claimed" || kind === "run.retried";
}
