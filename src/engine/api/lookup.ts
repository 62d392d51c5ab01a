// Finds a project's run by its id or its idempotency key.
import { runNotFound } from "../../kernel/decide.ts";
import type { Start } from "../../kernel/events.ts";
import type { RecordChange } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { RecordId } from "../../store/store.ts";
import { checkName } from "../../values/check.ts";
import { digest } from "../../values/digest.ts";
import type { Core } from "../core.ts";

export const KEY_SPACE = "key";

export function keyRecord(project: string, key: string): RecordId {
  return { space: KEY_SPACE, key: digest(project, key) };
}

export function keyRecords({ project, key }: Start, runId: string): RecordChange[] {
  return key === undefined ? [] : [{ value: runId, expect: null, ...keyRecord(project, key) }];
}

export function hasFreedKey({ start, end }: RunState, now: number): boolean {
  return end !== undefined && now >= end.at + (start.keyKeptMs ?? Infinity);
}

/** Without a promise for an id. It does not check that the run exists. */
export function runIdOf(core: Core, project: string, idOrKey: string): string | Promise<string> {
  core.checkOpen();
  if (checkName(idOrKey, "The run's id or key").startsWith("run_")) return idOrKey;
  return core.reader.record(keyRecord(project, idOrKey)).then((record) => {
    if (!record) throw runNotFound(idOrKey);
    return record.value;
  });
}

/** The run as it is on disk. */
export async function loadRun(core: Core, project: string, idOrKey: string): Promise<RunState> {
  const { state } = await core.reader.load(await runIdOf(core, project, idOrKey));
  if (state.seq === 0 || state.start.project !== project) throw runNotFound(idOrKey);
  if (state.id !== idOrKey && hasFreedKey(state, core.clock.now())) throw runNotFound(idOrKey);
  return state;
}
