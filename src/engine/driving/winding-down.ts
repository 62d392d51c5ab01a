// A run's slots outlast it while a body that it aborted still runs, or the next run would work beside that body.
// Such a slot's record has a due time, so it is freed even if the body never stops or its node dies.
import { FOLLOW_UP_MS, gateOfKey, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { StoredRecord } from "../../store/store.ts";
import type { Core } from "../core.ts";

export async function freeSlot(core: Core, { space, key, version }: StoredRecord): Promise<void> {
  const records = [
    { space: SPACES.gate, key: gateOfKey(key), value: "", dueAt: core.clock.now() + FOLLOW_UP_MS },
    { space, key, expect: version },
  ];
  const token = await core.committer.write(records);
  if (token) core.chores.committed({ token, records });
}

/** For the node that ran the run's bodies: frees the slots that were kept for them, once they have settled. */
export async function freeKeptSlots(core: Core, { id, start }: RunState): Promise<void> {
  // The caller is about to abort them.
  await new Promise<void>((resolve) => core.clock.soon(resolve));
  const kept: StoredRecord[] = [];
  for (const gate of start.gates ?? []) {
    for await (const slot of core.reader.all({ space: SPACES.slot, prefix: `${gate.id}/` }))
      if (slot.value === id && slot.dueAt !== null) kept.push(slot);
  }
  await core.lingering.gone(id);
  await Promise.all(kept.map((slot) => freeSlot(core, slot)));
}
