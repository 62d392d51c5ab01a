// The soak's workflows. Every body leaves a line outside the engine before it does anything else.
import { randomUUID } from "node:crypto";
import { defineWorkflow, OutcomeUnknownError } from "stepwell";

export const KINDS = ["steps", "timer", "signal", "event", "parent", "once", "limited", "books"];

export function soakWorkflows(record, pool) {
  /** Gives a value that no other start of any body gives. `saw` is what the step before gave. */
  const effect = (wf, name, saw, { attempt }) => {
    const mark = randomUUID().slice(0, 13);
    record([wf.runId, name, attempt, mark, saw]);
    return mark;
  };
  const step = (wf, name, saw, config = {}) =>
    wf.do(name, config, (context) => effect(wf, name, saw, context));
  const between = (name, middle, options) =>
    defineWorkflow({
      meta: { name },
      ...options,
      async run(wf, n) {
        const first = await step(wf, "first", null);
        const value = await middle(wf, n, first);
        return { value, last: await step(wf, "last", first) };
      },
    });
  const child = between("child", (_, n) => n);
  const forEver = { retries: { limit: Infinity, delay: 200, backoff: "constant" } };
  return [
    child,
    between("steps", (wf, n, first) =>
      Promise.all([step(wf, "left", first), step(wf, "right", first)]).then(() => n),
    ),
    between("timer", (wf, n) => wf.sleep("nap", 20 + (n % 300)).then(() => n)),
    between("signal", async (wf) => (await wf.waitForEvent("go", { type: "go" })).payload),
    between("event", async (wf, n) => (await wf.waitForEvent("go", { type: "go", key: `${n}` })).payload),
    between("parent", async (wf, n) => (await wf.child("child", child, n)).value),
    between("once", async (wf, n, first) => {
      await step(wf, "once", first, { effect: "at-most-once" }).catch((error) => {
        if (!(error instanceof OutcomeUnknownError)) throw error;
      });
      return n;
    }),
    between("limited", (_, n) => n, { concurrency: { limit: 5, key: (n) => n % 7 } }),
    between("books", (wf, n) =>
      wf.transaction("book", pool, forEver, (tx) =>
        tx.query("insert into books values ($1)", [n]).then(() => n),
      ),
    ),
  ];
}
