// What the killed processes run. Effects go to a file, since a journal can be wrong.
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { defineWorkflow } from "stepwell";

const effect = (fields) => appendFileSync(process.env.EFFECTS, `${JSON.stringify(fields)}\n`);
const define = (name, run, more) => defineWorkflow({ meta: { name }, run, ...more });

/** A step that notes its attempt, and then does `work`. */
function step(wf, of, name, work = () => name, config = {}) {
  return wf.do(name, config, (context) => {
    effect({ of, name, attempt: context.attempt, key: context.idempotencyKey });
    return work(context);
  });
}

const forEverAtFirst = ({ attempt }) => (attempt === 1 ? new Promise(() => {}) : "done");
const packing = define("packing", (wf, id) => step(wf, id, "3 pack"));

class Declined extends Error {}

export const workflows = [
  // Each step's name begins with its stage.
  define("order", async (wf, id) => {
    await step(wf, id, "1 reserve", () => delay(id % 5));
    await wf.parallel(["a", "b"], (item) => step(wf, id, `2 pick ${item}`, () => delay(id % 3)));
    await wf.child("packing", packing, id);
    const { payload } = await wf.waitForEvent("paid", { type: "paid", key: `order ${id}` });
    await wf.sleep("settle", 1);
    return step(wf, id, "4 ship", () => payload);
  }),
  define("short", (wf, id) => step(wf, id, "only", () => id, { retries: { limit: 0 } })),
  define("endless", (wf, id) => step(wf, id, "endless", forEverAtFirst), { concurrency: 1 }),
  define("once", (wf, id) => step(wf, id, "charge", forEverAtFirst, { effect: "at-most-once" })),
  define("poison", (wf, id) => step(wf, id, "poison", () => process.kill(process.pid, "SIGKILL"))),
  define("forgetful", async (wf) => {
    void (async () => {
      await wf.do("fails", { retries: { limit: 0 } }, () => Promise.reject(new Error("forgotten step")));
    })();
    await wf.do("leaks", () => void Promise.reject(new Error("forgotten promise")));
    await wf.waitForEvent("end", { type: "end" });
    return "done";
  }),
  define(
    "declined",
    async (wf, id) => {
      const pay = () => Promise.reject(new Declined("No funds"));
      const error = await step(wf, id, "pay", pay, { retries: { limit: 0 } }).catch((thrown) => thrown);
      await wf.waitForEvent("end", { type: "end" });
      return error instanceof Declined;
    },
    { errors: [Declined] },
  ),
];
