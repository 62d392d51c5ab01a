// What exactly-once steps wrote to the user's own database.
import { decode } from "../../../src/values/codec.ts";
import type { Checker } from "../disk.ts";
import type { World } from "../world.ts";

export function checkTransactions(world: World): Checker {
  const { ledger } = world;
  ledger.exec("create table entries (key, token, attempt, failed)");

  return {
    event({ id, state }, event) {
      if (event.kind !== "step.completed" || !/\bbook\d+$/.test(event.name) || !state.owner) return;
      const entry = ledger.prepare("select * from entries where token = ?").get(decode(event.output));
      if (!entry) return world.fail("exactly once", `${event.op} has a result and wrote nothing.`, id);
      if (entry.attempt < event.attempt) world.saw("transaction found again");
    },

    end() {
      const wrong = ledger
        .prepare("select key from entries group by key having count(*) > 1 or max(failed)")
        .get();
      if (wrong)
        world.fail("exactly once", `${wrong.key} wrote twice, or kept the write of a body that threw.`);
    },
  };
}
