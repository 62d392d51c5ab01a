// Records, listing rows and snapshots say exactly what the journals say, and nothing is left over.
import { isDeepStrictEqual as same } from "node:util";
import { KEPT_SLOT_MS } from "../../../src/kernel/draft.ts";
import { snapshotState } from "../../../src/kernel/journal-text.ts";
import { operationRecord, runRecords } from "../../../src/kernel/records.ts";
import { standingOf } from "../../../src/kernel/state.ts";
import type { Checker, Disk } from "../disk.ts";
import type { World } from "../world.ts";

/** These outlive runs, or go in their own time. */
const LASTING = /^(key|limit|failure|event|parked|reply|ticket|stream|node|workflow.*|schedule:.*)$/;

const idOf = ({ space, key }) => `${space} ${key}`;
/** Not through the snapshot's own encoding, which would hide whatever that drops. */
const plain = (state) => JSON.parse(JSON.stringify({ ...state, ops: state.ops.values() }));

export function leftovers({ db }: Disk) {
  const records = db.prepare("select space, key, value from records").all();
  return records.filter(({ space }) => !LASTING.test(space));
}

export function checkRecords(world: World): Checker {
  const { tables, db } = world.disk;
  const rowOf = db.prepare("select standing, owner from runs where run_id = ?");
  const mirrored = new Map();
  return {
    written(write, run) {
      if (write.records.some(({ space }) => space === "reply")) world.saw("mail");
      if (!write.run?.text) return;
      const { state, id } = run;
      const ofOperations = state.ops.values().flatMap((op) => operationRecord(state, op) ?? []);
      const expected = [...runRecords(state), ...ofOperations];
      for (const [index, found] of tables.get(expected).entries()) {
        const { value, dueAt = null } = expected[index];
        // Taking a record puts its due time off.
        if (found?.value !== value || (found.dueAt !== dueAt && !(dueAt <= world.clock.now())))
          world.fail("records", `${idOf(expected[index])} is ${JSON.stringify(found)}.`, id);
      }
      const gone = (mirrored.get(id) ?? []).filter((old) => !expected.some((now) => idOf(now) === idOf(old)));
      // A slot that is kept for an aborted body must fall due, and the end finds it if it stays.
      const isKept = ({ space, dueAt }) =>
        space === "slot" && dueAt && dueAt <= world.clock.now() + KEPT_SLOT_MS;
      const isSpent = ({ space, dueAt }) => space === "ticket" && dueAt && state.ratePassed;
      for (const found of tables.get(gone))
        if (found && !isKept(found) && !isSpent(found))
          world.fail("records", `${idOf(found)} has leaked.`, id);
      mirrored.set(id, expected);
      if (!same({ ...rowOf.get(id) }, { standing: standingOf(state), owner: state.owner ?? null }))
        world.fail("records", `Its listing row is ${JSON.stringify(rowOf.get(id))}.`, id);

      const { snapshot } = write.run;
      if (!snapshot) return;
      world.saw("snapshot");
      const restored = snapshotState(snapshot.text);
      const counts = ({ ops }) => [ops.running, ops.waiting, ops.racing, ops.soonest()?.id];
      if (
        snapshot.seq !== state.seq ||
        !same([plain(restored), counts(restored)], [plain(state), counts(state)])
      )
        world.fail("snapshots", `The snapshot at ${snapshot.seq} is not the fold of the journal.`, id);
    },

    end() {
      for (const record of leftovers(world.disk))
        world.fail("records", `${idOf(record)} is left after every run has ended: ${record.value}`);
      for (const { engine, maxSteps, crashed } of world.nodes) {
        const { working, residents, permits } = engine.core;
        const held = [working, residents.active().length, maxSteps - permits.free];
        if (!crashed && held.some(Boolean))
          world.fail(
            "memory",
            `An idle node counts [working, residents, permits] = ${held}.`,
            residents.active()[0]?.state.id,
          );
      }
    },
  };
}
