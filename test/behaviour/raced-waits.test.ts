import { describe, expect, it, vi } from "vitest";
import { until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { begin, range } from "./app.ts";

describe.each(stores)("keyed waits in races on $name", (store) => {
  const raced = (wf, key) =>
    Promise.race([wf.waitForEvent("reply", { type: "reply", key: `${key}` }), wf.sleep("give up", "1h")]);

  it("takes one event without writing for each of the other waits", async () => {
    const run = await begin(store, (wf) => wf.parallel(range(50), (key) => raced(wf, key)));
    await run.reaches("waiting");
    const { core } = run.app.engine;
    await until(() => core.chores.idle);
    const commit = vi.spyOn(core.store, "commit");
    await run.app.events.publish({ event: "reply", key: "7" });
    await run.reaches("waiting");
    const records = commit.mock.calls.flatMap(([writes]) => writes.flatMap(({ records }) => records));
    expect(records.length).toBeLessThan(20);
  });

  it("gets an event that was parked while the run had yet to catch up", async () => {
    const run = await begin(store, async (wf) => {
      const [{ payload }] = await Promise.all([raced(wf, "k"), wf.waitForEvent("poke", { type: "poke" })]);
      return payload;
    });
    await run.reaches("waiting");
    await run.app.runs.pause(run.id);
    await run.signal("poke");
    const published = await run.app.events.publish({ event: "reply", key: "k", payload: "yes" });
    expect(published.outcome).toBe("parked");
    await until(() => run.app.engine.core.chores.idle);
    await run.app.restart();
    await run.app.runs.resume(run.id);
    expect(await run.result()).toBe("yes");
  });
});
