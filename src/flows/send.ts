// Sending an event to a run. Only an open wait takes one, and nothing is kept for later.
import { EXPIRING_SPACE } from "../engine/chores/chores.ts";
import type { Core } from "../engine/core.ts";
import { dispatch } from "../engine/dispatch.ts";
import type { Signal } from "../kernel/events.ts";
import type { RecordChange } from "../kernel/records.ts";
import type { RunState } from "../kernel/state.ts";
import { invalid } from "../values/check.ts";
import { decode } from "../values/codec.ts";
import { digest } from "../values/digest.ts";
import { hasCode, quote, StepwellError } from "../values/errors.ts";
import type { Sender } from "../values/run.ts";
import { SECOND_MS } from "../values/units.ts";
import { checkProtocolName } from "./answer.ts";
import { MAX_PENDING_SENDS, MAX_SENDS_A_SECOND, WAIT_CLOSES_MS } from "./limits.ts";
import { currentPlace } from "./place.ts";
import { countOne } from "./tally.ts";
import { bodyText, factsOf } from "./terms.ts";

/** On each node and by run, the sends that are on their way to the store, oldest first. */
const pendingSends = new WeakMap<Core, Map<string, Set<{ at: number }>>>();

const tooFast = () =>
  new StepwellError(
    "rate_limited",
    `A wait takes at most ${MAX_SENDS_A_SECOND} sends a second. Send again in a moment.`,
  );

/** Sends gather only while the store is slow to take them, and then no more than a few may. */
async function whilePending(core: Core, runId: string, send: () => Promise<void>): Promise<void> {
  const runs = pendingSends.get(core) ?? new Map<string, Set<{ at: number }>>();
  const pending = runs.get(runId) ?? new Set();
  const mine = { at: core.clock.now() };
  if (pending.size >= MAX_PENDING_SENDS) {
    if ([...pending].every(({ at }) => mine.at - at < SECOND_MS)) throw tooFast();
    throw new StepwellError(
      "too_many_pending",
      `Run ${runId} holds ${MAX_PENDING_SENDS} events that have not been delivered yet. Send again once they have.`,
    );
  }
  pendingSends.set(core, runs.set(runId, pending.add(mine)));
  await send().finally(() => pending.delete(mine) && pending.size === 0 && runs.delete(runId));
}

async function throttle(core: Core, state: RunState, event: string): Promise<void> {
  const { n, wait, answered } = currentPlace(state);
  const waitNumber = wait?.event === event ? n : answered?.event === event && answered.n;
  const key = `flow-sends/${digest(state.id, state.generation, String(waitNumber))}`;
  const tally = { space: EXPIRING_SPACE, key, endOf: (now: number) => now + SECOND_MS, expires: true };
  if (await countOne(core, tally, MAX_SENDS_A_SECOND)) throw tooFast();
}

/** Gives every sender the fields that a step may read. */
function senderOf(state: RunState, sender: Sender): Sender {
  const from: Sender = { userId: null, email: null, session: sender.via === "person", ...sender };
  // Through the app's own pages a send may name nobody. From anywhere else it is a token's or a person's.
  const isToken = from.email !== null || ["key", "cli", "mcp"].includes(from.via);
  if (factsOf(state.start).stage !== "live" || from.session || !isToken) return from;
  throw new StepwellError(
    "person_only",
    "A person answers a live run only from a browser session, never with a token. Sign in, or try it on a preview.",
  );
}

function checkBody(payload: string): string {
  const body = decode(payload);
  if (body === undefined) return "{}";
  const text = bodyText(body, "The event's body");
  if (text.startsWith("{")) return text;
  throw invalid(`The event's body is ${quote(body)}. Give a JSON object.`);
}

function refusal(state: RunState, event: string): StepwellError {
  if (state.end)
    return new StepwellError("run_terminal", `Run ${state.id} has ended, so it waits for nothing.`);
  return currentPlace(state).answered?.event === event
    ? new StepwellError(
        "already_sent",
        `Run ${state.id} has its ${quote(event)} already. Only the first counts.`,
      )
    : new StepwellError(
        "not_waiting",
        `Run ${state.id} is not waiting for ${quote(event)}, and an event is never kept for later.`,
      );
}

async function deliver(core: Core, state: RunState, sent: Signal, records?: RecordChange[]): Promise<void> {
  const { event, sentAt } = sent;
  await throttle(core, state, event);
  const [op] = state.ops.waitingFor(event);
  if (!op || sentAt >= (op.dueAt ?? Infinity) - WAIT_CLOSES_MS) throw refusal(state, event);
  try {
    await dispatch(core, state.id, "answer", { op: op.id, signal: sent }, { records });
  } catch (error) {
    if (!hasCode(error, "not_waiting")) throw error;
    // It lost a race. If that was to another send, the run's having ended since does not change the answer.
    const { state: latest } = await core.reader.load(state.id);
    throw refusal(Object.assign(latest, { end: undefined }), event);
  }
}

export async function signal(core: Core, state: RunState, sent: Signal, records?: RecordChange[]) {
  const event = checkProtocolName(sent.event, "The event's name");
  const checked = { ...sent, payload: checkBody(sent.payload), from: senderOf(state, sent.from) };
  if (state.end) throw refusal(state, event);
  await whilePending(core, state.id, () => deliver(core, state, checked, records));
}
