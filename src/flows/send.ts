// Sending an event to a run. Only an open wait takes one, and nothing is kept for later.
import type { Core } from "../engine/core.ts";
import { dispatch } from "../engine/dispatch.ts";
import type { Signal } from "../kernel/events.ts";
import type { RecordChange } from "../kernel/records.ts";
import type { RunState } from "../kernel/state.ts";
import { invalid } from "../values/check.ts";
import { decode } from "../values/codec.ts";
import { hasCode, quote, StepwellError } from "../values/errors.ts";
import type { Sender } from "../values/run.ts";
import { checkProtocolName } from "./answer.ts";
import { MAX_SENDS_A_SECOND, WAIT_CLOSES_MS } from "./limits.ts";
import { currentPlace } from "./place.ts";
import { bodyText, factsOf } from "./terms.ts";

/** On each node, how many sends each wait has had in the last second. */
const recentSends = new WeakMap<Core, Map<string, number>>();

function throttle(core: Core, wait: string): void {
  const counts = recentSends.get(core) ?? new Map<string, number>();
  recentSends.set(core, counts);
  const count = counts.get(wait) ?? 0;
  if (count >= MAX_SENDS_A_SECOND) {
    const message = `A wait takes at most ${MAX_SENDS_A_SECOND} sends a second. Send again in a moment.`;
    throw new StepwellError("rate_limited", message);
  }
  counts.set(wait, count + 1);
  core.clock.after(1000, () => {
    const left = (counts.get(wait) ?? 1) - 1;
    if (left > 0) counts.set(wait, left);
    else counts.delete(wait);
  });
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

export async function signal(core: Core, state: RunState, sent: Signal, records?: RecordChange[]) {
  const event = checkProtocolName(sent.event, "The event's name");
  const checked = { ...sent, payload: checkBody(sent.payload), from: senderOf(state, sent.from) };
  if (state.end) throw refusal(state, event);
  const { n, wait, answered } = currentPlace(state);
  const waitNumber = wait?.event === event ? n : answered?.event === event && answered.n;
  throttle(core, `${state.id} ${state.generation} ${waitNumber}`);
  const [op] = state.ops.waitingFor(event);
  if (!op || core.clock.now() >= (op.dueAt ?? Infinity) - WAIT_CLOSES_MS) throw refusal(state, event);
  try {
    await dispatch(core, state.id, "answer", { op: op.id, signal: checked }, { records });
  } catch (error) {
    if (!hasCode(error, "not_waiting")) throw error;
    // It lost a race. If that was to another send, the run's having ended since does not change the answer.
    const { state: latest } = await core.reader.load(state.id);
    throw refusal(Object.assign(latest, { end: undefined }), event);
  }
}
