import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { latch, skippingClock } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { deploy, flow, gauge, NO_RETRY, outputOf, wait } from "./app.ts";

describe.each(stores)("a body that runs on after its abort, on $name", (store) => {
  it.each([
    "its timeout",
    "a timeout that is caught",
    "the run's deadline",
    "a cancel",
    "another process's cancel",
  ])("keeps its concurrency slot until it settles, after %s", async (cause) => {
    // Time stands still between skips, so only the body's end can free the slot.
    const ticking = skippingClock();
    let skippedMs = 0;
    const began = Date.now();
    const clock = { ...ticking, now: () => began + skippedMs };
    const skip = (ms) => {
      skippedMs += ms;
      ticking.skip(ms);
    };
    const [begun, aborted, held, bodies] = [latch(), latch(), latch(), gauge()];
    const hold = ({ signal }) => {
      signal.addEventListener("abort", aborted.open);
      return begun.open() ?? held.opened;
    };
    const config = { ...NO_RETRY, timeout: /timeout/.test(cause) && "1h" };
    const code = async (wf, holder) => {
      const step = wf.do("a", config, (context) => bodies.during(() => holder && hold(context)));
      await (/caught/.test(cause) ? step.catch(() => wait(wf, "never")) : step);
    };
    const app = await deploy(store, flow(code, { concurrency: 1 }), { clock });
    const holder = await app.start(true, /deadline/.test(cause) ? { timeout: "1h" } : {});
    await begun.opened;
    const next = await app.start(false);
    if (/cancel/.test(cause)) {
      skip(100);
      await (/another/.test(cause) ? await app.join([]) : app).runs.cancel(holder.id);
    } else skip(3_600_000);
    await aborted.opened;
    await delay(100);
    expect(await next.why()).toMatch(holder.id);
    held.open();
    await next.result();
    expect(bodies.peak).toBe(1);
  });
});

it("gives an aborted body its own idempotency key after the run has continued as new", async () => {
  const contexts = [];
  const code = async (wf, again) => {
    const body = (context) =>
      contexts.push(context) === 1 &&
      new Promise((resolve) => context.signal.addEventListener("abort", resolve));
    await wf.do("a", { ...NO_RETRY, timeout: again ? false : 1 }, body).catch(() => {});
    return again || wf.continueAsNew(true);
  };
  await outputOf(sqlite, code);
  expect(contexts[0].idempotencyKey).not.toBe(contexts[1].idempotencyKey);
});
