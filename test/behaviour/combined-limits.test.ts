import { describe, expect, it } from "vitest";
import { latch, skippingClock, until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { deploy, flow, refusal, wait } from "./app.ts";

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

describe.each(stores)("a rate limit on a node with no room, on $name", (store) => {
  it("counts a run from when a node takes it up, so that none pile up to begin together", async () => {
    const clock = skippingClock();
    const held = latch();
    const rated = flow(() => 1, { rateLimit: { limit: 1, period: "1h" } });
    const hog = flow((wf) => wf.do("a", { timeout: false }, () => held.opened), { name: "hog" });
    const app = await deploy(store, [rated, hog], { clock, maxConcurrentSteps: 1 });
    await (await app.start(0, { workflow: "hog" })).reaches("working");
    const first = await app.start();
    clock.skip(7_200_000);
    const second = await app.start();
    expect(await second.why()).toMatch(/rate limit of 1 start in 1h/);
    held.open();
    await first.result();
    expect(await second.why()).toMatch(/next has room at .* \(in (1h|59m)/);
    clock.skip(3_600_000);
    await second.result();
    const begunAt = async (run) => +(await run.journal("run.claimed"))[0].at;
    expect((await begunAt(second)) - (await begunAt(first))).toBeGreaterThanOrEqual(3_600_000);
  });
});

it("leaves a node's room to a slot's holder, when a run whose step is open there wakes into the line", async () => {
  const held = latch();
  const code = flow((wf, kind) => wf.do("a", () => (kind === "nested" ? wait(wf, "go") : held.opened)), {
    concurrency: 1,
  });
  const app = await deploy(sqlite, code, { maxConcurrentSteps: 1 });
  const nested = await app.start("nested");
  await nested.reaches("waiting");
  await (await app.start("holder")).reaches("working");
  const urgent = await app.start("urgent", { priority: 1 });
  await nested.signal("go");
  held.open();
  await Promise.all([urgent.result(), nested.result()]);
  expect((await nested.view()).status).toBe("succeeded");
});

it("names the limit whose key throws", async () => {
  const app = await deploy(
    sqlite,
    flow(() => 1, { concurrency: { limit: 1, key: ({ shop }) => shop.id } }),
  );
  await expect(app.start({})).rejects.toEqual(
    refusal("invalid_argument", /concurrency.key of flow threw.*'id'/),
  );
});

it("refuses a delay on a debounced workflow, which would not keep it", async () => {
  const app = await deploy(
    sqlite,
    flow(() => {}, { debounce: { period: "1s" } }),
  );
  await expect(app.start(undefined, { delay: "1d" })).rejects.toThrow(/debounced.*delay/);
});
