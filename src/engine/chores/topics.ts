// Events published by key. A wait and a parked event each leave a mark on their topic, so whichever
// commits second is matched with the first, and they can never miss each other.
import type { Signal } from "../../kernel/events.ts";
import {
  FOLLOW_UP_MS,
  type OperationRef,
  type RecordChange,
  SPACES,
  sortable,
  stale,
} from "../../kernel/records.ts";
import type { StoredRecord } from "../../store/store.ts";
import { hasCode } from "../../values/errors.ts";
import { PARKED_EVENT_MS } from "../../values/limits.ts";
import type { Core } from "../core.ts";
import { dispatch, untilFresh } from "../dispatch.ts";

export const PARKED_SPACE = "parked";
/** Event ids that have been seen. */
export const EVENT_SPACE = "event";

/** The value of a parked event's record. */
export interface Parked {
  signal: Signal;
  /** A digest of the person whom it is about. */
  subject?: string;
}

const PAGE = 8;

/** Gives the event to the wait that expires soonest among those that will take it. */
async function deliver(
  core: Core,
  topic: string,
  signal: Signal,
  records: RecordChange[],
  parked: boolean,
): Promise<boolean> {
  for await (const waiter of core.reader.all({ space: SPACES.waiter, prefix: `${topic}/` }, PAGE)) {
    const { runId, op, openedAt, skipParked } = JSON.parse(waiter.value) as OperationRef;
    if (parked && skipParked && signal.sentAt < openedAt) continue;
    try {
      await dispatch(core, runId, "answer", { op, signal }, { records });
      return true;
    } catch (error) {
      if (!hasCode(error, "not_waiting")) throw error;
      if (parked) await dispatch(core, runId, "missEvent", { op });
    }
  }
  return false;
}

/** Oldest first, until an event finds no taker. */
async function deliverParked(core: Core, topic: string): Promise<void> {
  const [waiter] = await core.reader.scan({ space: SPACES.waiter, prefix: `${topic}/`, limit: 1 });
  if (!waiter) return;
  const { skipParked, openedAt } = JSON.parse(waiter.value) as OperationRef;
  for await (const { space, key, value, version } of core.reader.all(
    { space: PARKED_SPACE, prefix: `${topic}/` },
    PAGE,
  )) {
    const { signal } = JSON.parse(value) as Parked;
    if (signal.sentAt + PARKED_EVENT_MS <= core.clock.now()) continue;
    const taken = await deliver(core, topic, signal, [{ space, key, expect: version }], true);
    if (!taken && !(skipParked && signal.sentAt < openedAt)) return;
  }
}

export async function matchTopic(
  core: Core,
  { space, key, version }: StoredRecord,
  superseded: () => boolean,
): Promise<void> {
  await core.queues.run(key, () => untilFresh(core, () => deliverParked(core, key)));
  if (!superseded()) await core.committer.write([{ space, key, expect: version }]);
}

/** `receipt` is a guarded record that marks the event as seen. Rejects with `stale` when it was. */
export function publishTo(
  core: Core,
  topic: string,
  event: Parked,
  receipt: RecordChange,
): Promise<"delivered" | "parked"> {
  return core.queues.run(topic, async () => {
    // Events that came earlier go first.
    const [earlier] = await core.reader.scan({ space: PARKED_SPACE, prefix: `${topic}/`, limit: 1 });
    if (earlier) await deliverParked(core, topic);
    if (await deliver(core, topic, event.signal, [receipt], false)) return "delivered";
    const now = core.clock.now();
    const records = [
      receipt,
      {
        space: PARKED_SPACE,
        key: `${topic}/${sortable(now)}/${core.ids.run()}`,
        value: JSON.stringify(event),
        dueAt: now + PARKED_EVENT_MS,
      },
      { space: SPACES.topic, key: topic, value: "", dueAt: now + FOLLOW_UP_MS },
    ];
    const token = await core.committer.write(records);
    if (!token) throw stale();
    core.chores.committed({ token, records });
    return "parked";
  });
}
