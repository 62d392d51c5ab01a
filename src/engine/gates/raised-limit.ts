// A gate is looked at only when it is marked, and a line that a deploy has made room for has no mark.
import { type Queued, SPACES } from "../../kernel/records.ts";
import type { StoredRecord } from "../../store/store.ts";
import type { Core } from "../core.ts";

const PAGE = 200;

/** Marks each gate that has a line under a rule, whose record is due because its limit was raised. */
export async function markLines(
  core: Core,
  { space, key: rule, value, version }: StoredRecord,
): Promise<void> {
  const { reader, committer, chores, clock } = core;
  for (let after = ""; !core.closing; ) {
    const page = await reader.scan({ space: SPACES.queue, after, limit: PAGE });
    const gates = page.map((queued) => (JSON.parse(queued.value) as Queued).gate);
    const last = gates.at(-1);
    if (!last) {
      await committer.write([{ space, key: rule, value, expect: version }]);
      return;
    }
    const ids = new Set(gates.flatMap((gate) => (gate.rule === rule ? gate.id : [])));
    const dueAt = clock.now();
    if (ids.size > 0) {
      await committer.write([...ids].map((key) => ({ space: SPACES.gate, key, value: "", dueAt })));
      chores.wake(SPACES.gate, dueAt);
    }
    // "0" follows "/", so this skips the rest of that line, however long.
    after = `${last.id}0`;
  }
}
