// An event that was acknowledged is taken once or still kept. No event is taken twice.
import type { Checker } from "../disk.ts";
import type { World } from "../world.ts";

const tokenIn = (text) => /event-\w{10}/.exec(text)?.[0];

export function checkEvents(world: World): Checker {
  const buffered = new Set<string>();
  const taken = new Set<string>();
  return {
    event({ id, copied }, event) {
      const token = tokenIn(event.signal?.payload);
      if (!token || event.seq < copied) return;
      const again = taken.has(token) || (buffered.has(token) && !event.buffered);
      if (again) world.fail("events", `${token} arrived twice, the second time as event ${event.seq}.`, id);
      (event.kind === "signal.buffered" ? buffered : taken).add(token);
      world.stored.add(token);
    },

    written({ records }) {
      for (const { space, value } of records)
        if (space === "parked" && value) world.stored.add(tokenIn(value));
    },

    end() {
      const kept = [
        ...world.disk.records("parked").map(({ value }) => tokenIn(value)),
        ...[...world.disk.runs.values()].flatMap(({ state }) =>
          state.buffer.map(({ payload }) => tokenIn(payload)),
        ),
      ];
      for (const [token, { acknowledged, runId }] of world.commands.sent) {
        const copies = kept.filter((one) => one === token).length + (taken.has(token) ? 1 : 0);
        if (copies > 1 || (acknowledged && copies === 0))
          world.fail("events", `${token} was sent once, and is there ${copies} times.`, runId);
      }
    },
  };
}
