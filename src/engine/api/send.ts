// Sending events to a run, or by key.
import type { Signal } from "../../kernel/events.ts";
import { type RecordChange, topicOf } from "../../kernel/records.ts";
import { checkKeys, checkName } from "../../values/check.ts";
import { encode } from "../../values/codec.ts";
import { digest } from "../../values/digest.ts";
import { hasCode } from "../../values/errors.ts";
import type { Sender } from "../../values/run.ts";
import { EVENT_SPACE, publishTo } from "../chores/topics.ts";
import type { Core } from "../core.ts";
import { dispatch, untilFresh } from "../dispatch.ts";
import { loadRun, runIdOf } from "./lookup.ts";
import type { PublishOptions, SignalOptions } from "./types.ts";

const EVENT_ID_KEPT_MS = 30 * 86_400_000;
/** Long enough for a publisher whose commit lost its reply to find that it landed. */
const RECEIPT_KEPT_MS = 3_600_000;

function toSignal(core: Core, from: Sender, { event, payload }: SignalOptions): Signal {
  return {
    event: checkName(event, "event"),
    payload: encode(payload, "The event's payload"),
    sentAt: core.clock.now(),
    from,
  };
}

function receiptOf(core: Core, key: string, keptMs: number): RecordChange {
  return { space: EVENT_SPACE, key, value: "", dueAt: core.clock.now() + keptMs, expect: null };
}

/** Sends unless the event's id has been seen. The receipt is committed with the event, so two senders cannot both pass. */
function once<Outcome>(
  core: Core,
  scope: string[],
  eventId: string,
  send: (receipt: RecordChange) => Promise<Outcome>,
): Promise<Outcome | "duplicate"> {
  const receipt = receiptOf(core, digest(...scope, checkName(eventId, "eventId")), EVENT_ID_KEPT_MS);
  return untilFresh(core, async () => ((await core.reader.record(receipt)) ? "duplicate" : send(receipt)));
}

export async function signalRun(
  core: Core,
  project: string,
  from: Sender,
  id: string,
  options: SignalOptions,
) {
  checkKeys(options, "The signal", ["event", "payload", "eventId"]);
  const signal = toSignal(core, from, options);
  const runId = await runIdOf(core, project, id);
  const send = (receipt?: RecordChange) => {
    const records = receipt && [receipt];
    return dispatch(core, runId, "signal", signal, { project, records }).catch(async (error) => {
      if (!hasCode(error, "own_protocol")) throw error;
      const state = await loadRun(core, project, runId);
      const protocol = await core.catalog.protocolOf(state.start);
      if (!protocol) throw error;
      await protocol.signal(core, state, signal, records);
      return "delivered" as const;
    });
  };
  return {
    outcome: await (options.eventId === undefined
      ? send()
      : once(core, [project, runId], options.eventId, send)),
  };
}

export async function publishEvent(core: Core, project: string, from: Sender, options: PublishOptions) {
  core.checkOpen();
  checkKeys(options, "The event", ["event", "key", "payload", "eventId", "subject"]);
  const signal = toSignal(core, from, options);
  const topic = topicOf(project, signal.event, checkName(options.key, "key"));
  const subject =
    options.subject === undefined ? undefined : digest(project, checkName(options.subject, "subject"));
  const send = (receipt: RecordChange) => publishTo(core, topic, { signal, subject }, receipt);
  if (options.eventId !== undefined) return { outcome: await once(core, [project], options.eventId, send) };
  return { outcome: await untilFresh(core, () => send(receiptOf(core, core.ids.hex(24), RECEIPT_KEPT_MS))) };
}
