import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { latch, skippingClock } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { begin, flow, liveAndReplayed, mark, range, refusal, wait } from "./app.ts";

describe.each(stores)("a deploy that changes the concurrency of wf.parallel, on $name", (store) => {
  it("goes on under the new one, and repeats no item", async () => {
    const effects = [];
    const code = (concurrency) =>
      flow((wf) =>
        wf.parallel(
          range(12),
          async (item) => {
            await mark(wf, effects, `item ${item}`);
            if (item % 3 !== 2) await wait(wf, `go ${item}`);
            return item;
          },
          { concurrency },
        ),
      );
    const run = await begin(store, code(4));
    const open = async () => (await run.detail()).waits.map(({ name }) => name).sort();
    for (const item of [0, 1, 3, 4]) await run.waitsAt(`go ${item}`);
    await run.app.restart(code(1));
    for (const item of [0, 1, 3, 4]) await run.signal(`go ${item}`);
    await run.waitsAt("go 6");
    expect(await open()).toEqual(["go 6"]);
    await run.app.restart(code(2));
    await run.signal("go 6");
    await run.waitsAt("go 9");
    expect(await open()).toEqual(["go 7", "go 9"]);
    await run.app.restart(code(1));
    for (const item of [9, 7, 10]) await run.signal(`go ${item}`);
    expect(await run.result()).toEqual(range(12));
    expect(effects.sort()).toEqual(
      range(12)
        .map((item) => `item ${item}`)
        .sort(),
    );
  });

  it("replays nested groups that ended, or timed out, under a higher one", async () => {
    const code = (concurrency) =>
      flow(async (wf) => {
        const row = (y) => wf.parallel(range(3), (x) => wf.do("cell", () => x + y), { concurrency });
        const grid = await wf.parallel(range(3), row, { concurrency });
        const some = (item) => (item < 2 ? wait(wf, "never") : wf.do("quick", () => item));
        const late = await wf
          .parallel(range(3), some, { concurrency, timeout: "1h" })
          .catch((error) => error);
        await wait(wf, "go");
        return [grid.flat().join(""), late.finished];
      });
    const clock = skippingClock();
    const run = await begin(store, code(3), { clock });
    await run.waitsAt("never");
    clock.skip(3_600_000);
    await run.waitsAt("go");
    await run.app.restart(code(1));
    await run.signal("go");
    expect(await run.result()).toEqual(["012123234", [{ index: 2, value: 2 }]]);
  });
});

it("begins no item early in a replay because the one before it is slow to end", async () => {
  const [live, replayed] = await liveAndReplayed(sqlite, async (wf) => {
    const order = [];
    const each = async (item) => {
      order.push(`begin ${item}`);
      await wf.do("work", () => item);
      await delay(20);
      order.push(`end ${item}`);
    };
    await wf.parallel(range(2), each, { concurrency: 1 });
    return order;
  });
  expect(replayed).toEqual(live);
});

it.each([
  ["is cancelled", (run) => run.app.runs.cancel(run.id)],
  ["leaves this process", (run) => run.app.engine.close({ grace: 0 })],
])("runs the finally of a body that awaits nested work when its run %s", async (_, end) => {
  const released = latch();
  const run = await begin(sqlite, (wf) =>
    wf.do("hold a connection", async () => {
      await wf.parallel([1], () => wait(wf, "never")).finally(released.open);
    }),
  );
  await run.reaches("waiting");
  await end(run);
  await released.opened;
});

it("tells onError, once, that a deploy has blocked runs", async () => {
  const reported = [];
  const code = (name) => flow((wf) => mark(wf, [], name).then(() => wait(wf, "go")));
  const first = await begin(sqlite, code("old"));
  const runs = [first, await first.app.start()];
  for (const run of runs) await run.waitsAt("go");
  await first.app.restart(code("new"), { onError: (error) => reported.push(error) });
  for (const run of runs) await run.signal("go");
  for (const run of runs) await run.reaches("blocked");
  await first.app.engine.close();
  expect(reported).toEqual([refusal("run_blocked", /Run run_\w+ of flow.*"old".*asks for "new"/)]);
});
