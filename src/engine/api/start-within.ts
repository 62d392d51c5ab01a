// Starts a run inside the caller's own database transaction, so that it exists only if they commit.
import { decide } from "../../kernel/decide.ts";
import { Draft } from "../../kernel/draft.ts";
import type { Start } from "../../kernel/events.ts";
import { type RecordChange, SPACES } from "../../kernel/records.ts";
import { RunState } from "../../kernel/state.ts";
import { invalid } from "../../values/check.ts";
import type { Run } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { Reader } from "../reader.ts";
import { RunWriter } from "../run-writer.ts";
import { keyRecords } from "./lookup.ts";
import { type AnyStart, planStart, runOfKey } from "./start.ts";
import { toRun } from "./views.ts";

/** Every run at a gate writes its mark, and none may wait on the caller's transaction. So this run gets its own. */
function unshared(record: RecordChange, runId: string): RecordChange {
  return record.space === SPACES.gate ? { ...record, key: `${record.key}/${runId}`, dueAt: 0 } : record;
}

function draftOf(core: Core, start: Start): Draft {
  const draft = new Draft(new RunState(core.ids.run()));
  decide(draft, "start", start, core.clock.now());
  for (const record of keyRecords(start, draft.state.id)) draft.change(record);
  return draft;
}

export async function startWithin(
  core: Core,
  project: string,
  { transaction, ...options }: AnyStart & { transaction?: unknown },
): Promise<Run> {
  const store = core.store.within?.(transaction);
  if (!store)
    throw invalid(
      `transaction needs an engine on Postgres, and this one is on ${core.store.label}. Leave it out.`,
    );
  const start = await planStart(core, project, options);
  if (start.debounce)
    throw invalid(
      `${start.workflow} is debounced, so a start may change another run. Start it outside the transaction.`,
    );
  if (start.quotas)
    throw invalid(`${start.workflow} has a quota on unfinished runs. Start it outside the transaction.`);
  const reader = new Reader(store, core.outage);
  for (;;) {
    const existing = await runOfKey({ reader, committer: core.committer, clock: core.clock }, start);
    if (existing) return toRun(existing);
    const draft = draftOf(core, start);
    const { id } = draft.state;
    const write = new RunWriter().write(draft, id);
    const [landed] = await store.commit([
      { ...write, records: write.records.map((record) => unshared(record, id)) },
    ]);
    if (!landed) continue;
    core.takeOn(id);
    return toRun(draft.state);
  }
}
