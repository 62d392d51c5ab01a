// What is counted by the UTC day: a pool's steps, and notices.
import { EXPIRING_SPACE } from "../engine/chores/chores.ts";
import type { Core } from "../engine/core.ts";
import type { RecordChange } from "../kernel/records.ts";
import { digest } from "../values/digest.ts";
import { DAY_MS } from "../values/units.ts";
import { countOne } from "./tally.ts";
import type { FlowEndpoint, FlowNotice } from "./types.ts";

const DAY_SPACE = "flow-day";
/** By pool, its latest pause. It is due until a server has put its notice in the outbox. */
export const PAUSE_SPACE = "flow-pause";

export interface Pause {
  project: string;
  workflow: string;
  runId: string;
  until: number;
}

const nextMidnight = (now: number) => (Math.floor(now / DAY_MS) + 1) * DAY_MS;

/** Counts one step against a pool's day or, if that is used up, gives the time when the day ends. */
export const countStep = (core: Core, project: string, pool: string, limit?: number) =>
  countOne(core, { space: DAY_SPACE, key: digest(project, pool), endOf: nextMidnight }, limit);

export function pauseRecord(pool: string, pause: Pause, now: number): RecordChange {
  return { space: PAUSE_SPACE, key: digest(pause.project, pool), value: JSON.stringify(pause), dueAt: now };
}

/** Passes on the day's first notice about `subject`, whichever node has it, and drops the rest. */
export async function notifyOnce(core: Core, endpoint: FlowEndpoint, subject: string, notice: FlowNotice) {
  if (!endpoint.notify) return;
  const dueAt = nextMidnight(core.clock.now());
  const id = {
    space: EXPIRING_SPACE,
    key: digest(DAY_SPACE, notice.run.project, notice.kind, subject, dueAt),
  };
  if (await core.reader.record(id)) return;
  if (await core.committer.write([{ ...id, value: "", dueAt, expect: null }])) await endpoint.notify(notice);
}
