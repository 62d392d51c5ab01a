// Priority, and then age, decide who gets a gate's only place.
import { gateOfKey, SPACES } from "../../../src/kernel/records.ts";
import type { Checker } from "../disk.ts";
import type { World } from "../world.ts";

export function checkOrder(world: World): Checker {
  let writes = 0;
  /** By record, the runs in line now. */
  const line = new Map();
  /** A node may act on any read since a run first joined a line. */
  const firstJoined = new Map<string, number>();

  return {
    written({ records }, run) {
      writes++;
      for (const { space, key, value } of records) {
        if (space !== SPACES.queue) continue;
        line.delete(key);
        if (value === undefined) continue;
        line.set(key, { ...JSON.parse(value), since: writes, priority: run.state.start.priority ?? 0 });
        const place = `${gateOfKey(key)} ${run.id}`;
        firstJoined.set(place, firstJoined.get(place) ?? writes);
      }
    },

    event({ id, state: { start } }, { kind, slot }) {
      const joined = kind === "run.admitted" && slot && firstJoined.get(`${gateOfKey(slot)} ${id}`);
      if (!joined) return;
      const own = start.priority ?? 0;
      for (const { runId, gate, program, since, priority } of line.values()) {
        if (gate.id !== gateOfKey(slot) || gate.limit > 1 || program !== start.program || since >= joined)
          continue;
        if (priority > own || (priority === own && runId < id))
          world.fail("order", `It was admitted ahead of ${runId}.`, id);
        if (priority < own) world.saw("priority");
      }
    },
  };
}
