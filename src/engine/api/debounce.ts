// A burst of starts under one debounce, which shares a commit.
import type { Start } from "../../kernel/events.ts";
import { SPACES } from "../../kernel/records.ts";
import { hasCode } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { keyRecord, keyRecords } from "./lookup.ts";
import type { Started } from "./start.ts";
import { toRun } from "./views.ts";

/** Folds the starts into the run that is being debounced, in order. Gives nothing for those that it cannot. */
async function joinAll(core: Core, id: string, starts: Start[]): Promise<(Started | undefined)[]> {
  const runId = (await core.reader.record({ space: SPACES.debounce, key: id }))?.value;
  if (!runId) return [];
  const stored = await Promise.all(
    starts.map(({ project, key }) => key !== undefined && core.reader.record(keyRecord(project, key))),
  );
  const keys = new Set<string | undefined>();
  const join = async (start: Start, index: number) => {
    if (stored[index] || (start.key !== undefined && keys.has(start.key))) return false;
    keys.add(start.key);
    return dispatch(core, runId, "debounce", start, { records: keyRecords(start, runId) }).then(
      () => true,
      (error) => (hasCode(error, "stale") ? false : Promise.reject(error)),
    );
  };
  const joined = await Promise.all(starts.map(join));
  const { state } = await core.reader.load(runId);
  return joined.map((yes) => (yes ? { run: toRun(state), created: false } : undefined));
}

/** `alone` makes one start by itself: the first of a burst, which may make the run, and any that cannot join it. */
export async function startDebounced(
  core: Core,
  id: string,
  start: Start,
  alone: (start: Start) => Promise<Started>,
): Promise<Started> {
  const result = await core.queues.together(id, start, async ([first, ...rest]) => {
    const results: PromiseSettledResult<Started>[] = await Promise.allSettled([alone(first as Start)]);
    const joining = rest.length > 0 ? joinAll(core, id, rest) : undefined;
    for (const [index, next] of rest.entries()) {
      const started = async () => (await joining)?.[index] ?? alone(next);
      results.push(...(await Promise.allSettled([started()])));
    }
    return results;
  });
  if (result.status === "rejected") throw result.reason;
  return result.value;
}
