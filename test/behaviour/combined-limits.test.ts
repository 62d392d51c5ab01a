import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { deploy, flow, wait } from "./app.ts";

describe.each(stores)("several limits on one workflow, on $name", (store) => {
  it("keeps only the slot of the limit that says hold", async () => {
    const concurrency = [{ limit: 1 }, { limit: 1, key: (key) => key, hold: true }];
    const app = await deploy(
      store,
      flow((wf) => wait(wf, "go"), { concurrency }),
    );
    const holder = await app.start("a");
    await holder.reaches("waiting");
    const [same, other] = [await app.start("a"), await app.start("b")];
    await other.reaches("waiting");
    expect(await same.why()).toMatch(holder.id);
    await holder.signal("go");
    await same.reaches("waiting");
  });
});

describe.each(stores)("a rate limit beside a concurrency limit, on $name", (store) => {
  const HOUR_MS = 3_600_000;
  const perKey = { concurrency: 1, rateLimit: { limit: 1, period: HOUR_MS, key: (key) => key } };

  it("lets a key that is over its rate hold up no other", async () => {
    const app = await deploy(
      store,
      flow((_, key) => key, perKey),
    );
    await (await app.start("busy")).result();
    const over = await app.start("busy");
    await until(async () => /rate limit/.test(await over.why()));
    expect(await (await app.start("quiet")).result()).toBe("quiet");
  });

  it("lets a run that has begun go on while others are over the rate", async () => {
    const limits = { concurrency: 1, rateLimit: { limit: 1, period: HOUR_MS } };
    const app = await deploy(
      store,
      flow((wf) => wait(wf, "go").then(() => "done"), limits),
    );
    const begun = await app.start();
    await begun.reaches("waiting");
    const over = await app.start();
    await until(async () => /rate limit/.test(await over.why()));
    await begun.signal("go");
    expect(await begun.result()).toBe("done");
  });

  it("counts a run from when it gets its slot, and not at all if it is cancelled in line", async () => {
    const clock = skippingClock();
    const held = latch();
    const app = await deploy(
      store,
      flow((wf, key) => wf.do("a", { timeout: false }, () => key === "holder" && held.opened), perKey),
      { clock },
    );
    await (await app.start("holder")).reaches("working");
    const [cancelled, first, second] = [await app.start("k"), await app.start("k"), await app.start("k")];
    await until(async () => /concurrency slot/.test(await cancelled.why()));
    await app.runs.cancel(cancelled.id);
    await until(async () => /concurrency slot/.test(await first.why()));
    clock.skip(2 * HOUR_MS);
    held.open();
    await first.result();
    clock.skip(HOUR_MS);
    await second.result();
    const passedAt = async (run) => +(await run.journal("run.admitted")).at(-1).at;
    expect((await passedAt(second)) - (await passedAt(first))).toBeGreaterThanOrEqual(HOUR_MS);
  });
});

it("refuses a delay on a debounced workflow, which would not keep it", async () => {
  const app = await deploy(
    sqlite,
    flow(() => {}, { debounce: { period: "1s" } }),
  );
  await expect(app.start(undefined, { delay: "1d" })).rejects.toThrow(/debounced.*delay/);
});
