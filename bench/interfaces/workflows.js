// One workflow for each shape of run. The input of most is a size, which they give back when all went well.
import { defineWorkflow, NonRetryableError } from "../../dist/index.js";

export const range = (count) => Array.from({ length: count }, (_, index) => index);

const define = (name, run, more) => defineWorkflow({ meta: { name }, run, ...more });
const refuse = () => Promise.reject(new NonRetryableError("No stock"));
const length = async (results) => (await results).length;
const USAGE = { model: "house", inputTokens: 900, outputTokens: 80, costUsd: 0.001 };

export const echo = define("echo", (wf, input) => wf.do("echo", () => input));
export const heavy = define("heavy", (_, input) => input);
export const rare = define("rare", refuse);
export const broken = define("broken", (wf) => wf.do("reserve", refuse));
export const waiter = define("waiter", (wf, key) => wf.waitForEvent("go", { type: "go", key }));
export const held = define("held", (wf) => wf.waitForEvent("go", { type: "go" }));
export const signOff = define("sign-off", (wf, to) => wf.approval("sign-off", { approvers: [to] }));

/** Fails at its end, so that it can be retried and forked. */
export const long = define("long", async (wf, count) => {
  for (const n of range(count)) {
    await wf.do("import row", ({ log, usage }) => {
      log(`row ${n}`);
      usage(USAGE);
      return { n, city: "Tromsø" };
    });
  }
  await wf.do("finish", refuse);
});

export const wide = define("wide", (wf, count) =>
  wf.parallel(range(count), (n) => wf.waitForEvent("part", { type: `part ${n}` })),
);
export const board = define("board", (wf, count) =>
  length(wf.parallel(range(count), (n) => wf.approval("vote", { details: n }))),
);
export const family = define("family", (wf, count) =>
  length(wf.parallel(range(count), (n) => wf.child("child", echo, n))),
);
export const brood = define("brood", (wf, count) => wf.parallel(range(count), () => wf.child("child", held)));
export const lineage = define("lineage", async (wf, count) =>
  count === 0 ? 0 : 1 + (await wf.child("child", "lineage", count - 1)),
);
export const fan = define("fan", (wf, count) =>
  length(wf.parallel(range(count), (n) => wf.do("item", () => n), { concurrency: 20 })),
);
export const naps = define("naps", (wf, count) =>
  length(wf.parallel(range(count), (n) => wf.sleep("nap", 1 + (n % 20)))),
);
export const races = define("races", async (wf, count) => {
  let won = 0;
  for (const _ of range(count))
    won += await Promise.race([wf.do("quick", () => 1), wf.sleep("too slow", "1h")]);
  return won;
});
export const flaky = define("flaky", (wf, count) =>
  wf.do("call", { retries: { limit: count, delay: 0 } }, ({ attempt }) =>
    attempt < count ? Promise.reject(new Error("Busy")) : attempt,
  ),
);
export const saga = define("saga", async (wf, count) => {
  await wf.parallel(range(count), (n) => wf.do("book", () => n, { rollback: () => {} }));
  await wf.do("pay", refuse);
});
export const rounds = define("rounds", async (wf, input) => {
  const { count, round } = typeof input === "number" ? { count: input, round: 1 } : input;
  await wf.do("poll", () => round);
  return round < count ? wf.continueAsNew({ count, round: round + 1 }) : round;
});
export const capped = define(
  "capped",
  (wf, count) =>
    length(wf.parallel(range(count), () => wf.do("ask", { reserveUsd: 0.01 }, ({ usage }) => usage(USAGE)))),
  { limits: { maxCostUsd: 1000 } },
);
export const cappedFamily = define(
  "capped-family",
  (wf, count) => length(wf.parallel(range(count), () => wf.child("child", capped, 1))),
  { limits: { maxCostUsd: 1000 } },
);
export const cappedQueue = define(
  "capped-queue",
  (wf, count) => length(wf.parallel(range(count), () => wf.child("child", capped, 1), { concurrency: 10 })),
  { limits: { maxCostUsd: 1000 } },
);
export const mailbox = define("mailbox", async (wf, count) => {
  await wf.waitForEvent("open", { type: "open" });
  for (const _ of range(count)) await wf.waitForEvent("letter", { type: "letter" });
  return count;
});
export const talker = define("talker", (wf, count) =>
  wf.do("write", async ({ stream }) => {
    await Promise.all(range(count).map((n) => stream(`word ${n} `)));
    return count;
  }),
);
export const farm = define("farm", (wf, count) =>
  length(wf.parallel(range(count), (n) => wf.task("resize", { type: "resize", input: n }))),
);
export const debounced = define("debounced", (_, input) => input, { debounce: { period: "1h" } });
export const rated = define("rated", (_, input) => input, { rateLimit: { limit: 10_000, period: "1s" } });
export const limited = define("limited", (wf, input) => wf.do("echo", () => input), { concurrency: 10 });

export const scheduled = (name, count) =>
  define(name, () => {}, {
    schedules: range(count).map((n) => ({
      name: `shop ${n}`,
      cron: `${n % 60} 3 1 * *`,
      timezone: "Asia/Tokyo",
    })),
  });
