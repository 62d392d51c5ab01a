// Erases what is stored about one person.
import { runOfKey, SPACES } from "../../kernel/records.ts";
import type { StoredRecord } from "../../store/store.ts";
import { checkName } from "../../values/check.ts";
import { digest } from "../../values/digest.ts";
import { PARKED_SPACE, type Parked } from "../chores/topics.ts";
import type { Core } from "../core.ts";
import { MAIL_SPACE, REPLY_SPACE } from "../dispatch.ts";
import { removeTrees } from "./remove.ts";

/** Holds a record from before an erasure deletes anything until the store has been scrubbed. */
export const SCRUB_SPACE = "scrub";
/** If the process that erased dies first, another scrubs after this long. */
const SCRUB_AFTER_MS = 60_000;
const AT_ONCE = 100;
const NAMED = 20;

export interface Erasure {
  /** With their descendants. */
  runsErased: number;
  /** Trees with an unfinished run, which were left whole. */
  runsInFlight: number;
  /** Events that were published with the subject and were still parked. */
  eventsErased: number;
  note: string;
}

export interface Subjects {
  erase(subject: string): Promise<Erasure>;
}

export async function scrub(core: Core, { space, key }: Pick<StoredRecord, "space" | "key">): Promise<void> {
  await core.outage.patiently(async () => core.store.scrub?.());
  await core.committer.write([{ space, key }]);
}

async function* inPages(records: AsyncIterable<StoredRecord>): AsyncGenerator<StoredRecord[]> {
  const page: StoredRecord[] = [];
  for await (const record of records) if (page.push(record) === AT_ONCE) yield page.splice(0);
  if (page.length > 0) yield page;
}

/** What nodes say to each other about a run can hold its data, such as a task's input, and would outlast it. */
async function dropOrphans(core: Core, space: string): Promise<void> {
  for await (const records of inPages(core.reader.all({ space }))) {
    const runIds = records.map(({ value }) => (JSON.parse(value) as { runId?: string }).runId ?? "");
    const heads = await core.outage.patiently(() => core.store.heads(runIds));
    const orphans = records.filter((_, index) => runIds[index] && heads[index] === -1);
    if (orphans.length > 0) await core.committer.write(orphans.map(({ key }) => ({ space, key })));
  }
}

export async function eraseSubject(core: Core, project: string, subject: string): Promise<Erasure> {
  core.checkOpen();
  const mark = digest(project, checkName(subject, "The subject"));
  const owed = { space: SCRUB_SPACE, key: core.ids.hex(16) };
  await core.committer.write([{ ...owed, value: "", dueAt: core.clock.now() + SCRUB_AFTER_MS }]);

  let runsErased = 0;
  const inFlight: string[] = [];
  const indexed = core.reader.all({ space: SPACES.subject, prefix: `${mark}/` });
  for await (const records of inPages(indexed)) {
    const runIds = records.map(({ key }) => runOfKey(key));
    const loaded = await Promise.all(runIds.map((runId) => core.reader.load(runId)));
    const roots = loaded.map(({ state }) => state);
    for (const [index, { count, unfinished }] of (await removeTrees(core, roots)).entries()) {
      runsErased += count;
      if (unfinished) inFlight.push(runIds[index] as string);
    }
  }
  for (const space of [MAIL_SPACE, REPLY_SPACE]) await dropOrphans(core, space);

  const events = [];
  for await (const { space, key, value } of core.reader.all({ space: PARKED_SPACE })) {
    if ((JSON.parse(value) as Parked).subject === mark) events.push({ space, key });
  }
  await core.committer.write(events);
  await scrub(core, owed);

  const more = inFlight.length > NAMED ? ` and ${inFlight.length - NAMED} more` : "";
  const note =
    inFlight.length === 0
      ? "Nothing of this subject is left."
      : `Left whole, since they or their children are unfinished: ${inFlight.sort().slice(0, NAMED).join(", ")}${more}. Cancel them or let them end, then erase again.`;
  return { runsErased, runsInFlight: inFlight.length, eventsErased: events.length, note };
}
