// Deletes a run that was started with a retention of its own, once that is up, and the rest of a tree
// whose removal was cut off.
import { removalAt } from "../../kernel/state.ts";
import type { StoredRecord } from "../../store/store.ts";
import { GOING, removeTrees } from "../api/remove.ts";
import type { Core } from "../core.ts";

/** How long a run waits for a descendant that has not ended. */
const AGAIN_MS = 60_000;

async function goOn(core: Core, { space, key, value, version: expect }: StoredRecord): Promise<void> {
  const { state } = await core.reader.load(key.slice(GOING.length));
  // A retry that came just before the record has given the tree a new window.
  if (String(state.generation) === value) await removeTrees(core, [state]);
  await core.committer.write([{ space, key, expect }]);
}

export async function removeWhenDue(core: Core, record: StoredRecord): Promise<void> {
  const { space, key, version: expect } = record;
  if (key.startsWith(GOING)) return goOn(core, record);
  const { state } = await core.reader.load(key);
  const now = core.clock.now();
  // A run that was retried puts its record anew when it ends again.
  const due = (removalAt(state) ?? Infinity) <= now;
  const unfinished = due && (await removeTrees(core, [state]))[0]?.unfinished;
  await core.committer.write([
    unfinished ? { space, key, expect, value: "", dueAt: now + AGAIN_MS } : { space, key, expect },
  ]);
}
