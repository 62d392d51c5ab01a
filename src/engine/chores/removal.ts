// Deletes a run that was started with a retention of its own, once that is up.
import { removalAt } from "../../kernel/state.ts";
import type { StoredRecord } from "../../store/store.ts";
import { removeTrees } from "../api/remove.ts";
import type { Core } from "../core.ts";

/** How long a run waits for a descendant that has not ended. */
const AGAIN_MS = 60_000;

export async function removeWhenDue(
  core: Core,
  { space, key, version: expect }: StoredRecord,
): Promise<void> {
  const { state } = await core.reader.load(key);
  const now = core.clock.now();
  // A run that was retried puts its record anew when it ends again.
  const due = (removalAt(state) ?? Infinity) <= now;
  const unfinished = due && (await removeTrees(core, [state]))[0]?.unfinished;
  await core.committer.write([
    unfinished ? { space, key, expect, value: "", dueAt: now + AGAIN_MS } : { space, key, expect },
  ]);
}
