// Which node runs a run's code, and when it stops doing so.
import type { Draft } from "../draft.ts";
import { SPACES } from "../records.ts";
import { holdsIdly, mayWork } from "../state.ts";
import { loseAttempt } from "./closing.ts";
import { serveWaits } from "./signals.ts";

/** Owners that may die in a row, with the run getting nowhere, before it is blocked. */
export const MAX_CRASHES = 8;

/** An admission that an outage held up is guarded on its ticket's absence, which a deletion would bring back. */
const SPENT_TICKET_KEPT_MS = 3_600_000;

export function claim(draft: Draft, { node }: { node: string }): void {
  if (draft.state.owner || !mayWork(draft.state)) return;
  spendTicket(draft);
  draft.emit({ kind: "run.claimed", node });
}

/** A start counts against a rate only from now, or runs that waited for a node would all begin together. */
function spendTicket(draft: Draft): void {
  const { reserved: key, start } = draft.state;
  if (key === undefined) return;
  const spentAt = draft.now + (start.gates?.at(-1)?.periodMs ?? 0);
  draft.change({ space: SPACES.ticket, key, value: String(spentAt), dueAt: spentAt + SPENT_TICKET_KEPT_MS });
  draft.emit({ kind: "run.admitted" });
}

/** Sends a run that no node can take up back into its line. */
export function giveWay(draft: Draft): void {
  if (holdsIdly(draft.state)) draft.emit({ kind: "run.released" });
}

function loseAttempts(draft: Draft): void {
  const { ops } = draft.state;
  if (ops.running === 0) return;
  // Innermost first, since losing an at-most-once step closes what is nested in it.
  for (const op of ops.values().reverse()) {
    if (op.step?.status === "running" && !op.step.task) loseAttempt(draft, op);
  }
}

/** Takes a run from `node`, which is dead, closing, or done with a paused run. */
export function release(draft: Draft, { node, crashed }: { node: string; crashed?: boolean }): void {
  const { state } = draft;
  if (state.owner !== node) return;
  loseAttempts(draft);
  draft.emit({ kind: "run.released", crashed });
  if (state.crashes < MAX_CRASHES) return;
  const reason = `The process running it died ${state.crashes} times in a row without getting further. Fix the cause, then resume the run.`;
  draft.emit({ kind: "run.blocked", reason, byCode: false });
}

/** The code does not match the journal. The run goes on once a node has code that does. */
export function block(draft: Draft, { reason }: { reason: string }): void {
  loseAttempts(draft);
  draft.emit({ kind: "run.blocked", reason, byCode: true });
}

/** The code has work to record although nothing in the journal woke it. */
export function wake(draft: Draft): void {
  if (!draft.state.end && draft.state.awakeSince === undefined) draft.emit({ kind: "run.woken" });
}

/** The driver has acted on every event up to `position`. With `idle`, it has nothing more to do. */
export function catchUp(draft: Draft, { position, idle }: { position: number; idle: boolean }): void {
  const { state } = draft;
  if (state.wokenSeq > position) return;
  if (state.ops.racing > 0 && !state.caughtUp) {
    draft.emit({ kind: "run.caught_up" });
    const racing = state.ops.values().flatMap(({ wait }) => (wait?.mode === "racing" ? wait : []));
    // The signal that was sent first wins a race, as it would have if the waits had been open then.
    const events = new Set(racing.map(({ event }) => event));
    const first = state.buffer.find(({ event }) => events.has(event));
    for (const wait of racing) if (wait.event === first?.event) serveWaits(draft, wait, wait.missed === true);
    for (const wait of racing) if (wait.event !== first?.event) serveWaits(draft, wait, wait.missed === true);
  }
  if (idle && state.wokenSeq <= position && state.awakeSince !== undefined) draft.emit({ kind: "run.idle" });
}
