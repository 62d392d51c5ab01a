// The code that the runs in this folder's stores belong to. Never change it: a later release must finish them as they are.
import { createEngine, defineWorkflow, httpFlow, NonRetryableError } from "stepwell";
import { answer, scripted } from "stepwell/testing";

export const RICH = { at: new Date(5), big: 2n ** 70n, map: new Map([[1, undefined]]), text: "nul \0 é" };

/** `before`: the store is being made. `ran` hears of each body. */
export function openApp({ db, before, ran, flowUrl }) {
  const step = (wf, name, value) =>
    wf.do(name, () => {
      ran(name);
      return value;
    });
  const hang = (value) => (before ? new Promise(() => {}) : value);
  const go = (wf, key) => wf.waitForEvent("go", { type: "go", key }).then(({ payload }) => payload);
  const define = (name, run, more) => defineWorkflow({ meta: { name }, run, ...more });
  const kid = define("kid", async (wf, n) => (await step(wf, "old", n)) + (await go(wf, "kid")));
  const workflows = [
    define("succeeded", (wf) => step(wf, "old", RICH)),
    define("failed", async (wf) => {
      await step(wf, "old");
      return wf.do("fragile", () => (before ? Promise.reject(new NonRetryableError("Broken")) : "mended"));
    }),
    define("interrupted", async (wf) => [await step(wf, "old", RICH), await wf.do("cut", () => hang(2))]),
    define("uncertain", (wf) =>
      wf.do("cut", { effect: "at-most-once" }, () => hang("again")).catch(({ code }) => code),
    ),
    define("sleeping", async (wf) => {
      const drawn = await step(wf, "old", [wf.uuid(), wf.random(), wf.now()]);
      await wf.sleep("nap", "8s");
      return drawn.length;
    }),
    define("keyed", async (wf) => {
      const keys = [];
      await wf.do("flaky", { retries: { delay: "8s" } }, async ({ idempotencyKey }) => {
        keys.push(idempotencyKey, await step(wf, "old", idempotencyKey));
        if (before) throw new Error("Later");
      });
      return keys[0] === keys[1];
    }),
    define("long", async (wf) => {
      const uuid = wf.uuid();
      for (let n = 0; n < 200; n++) await step(wf, "old", n);
      const same = uuid === (await step(wf, "old", uuid));
      return [same, await go(wf), (await wf.waitForEvent("early", { type: "early" })).payload];
    }),
    define("parent", (wf) => wf.parallel([1, 2], (n) => wf.child("kid", kid, n))),
    define("racing", (wf) =>
      wf.race({ sent: () => go(wf), late: () => wf.sleep("late", "3650d") }).then(({ value }) => value),
    ),
    define("continued", async (wf, round) =>
      round ? round + (await go(wf)) : wf.continueAsNew(await step(wf, "old", 1)),
    ),
    define("limited", (wf) => go(wf), { concurrency: { limit: 1, hold: true } }),
    define("approved", async (wf) => (await wf.approval("sign-off")).decision),
    define("talking", async (wf) => {
      const agent = await wf.agents.open({ key: "a", runtime: "script" });
      const ask = async () => (await agent.run({ prompt: "When?" })).outcome.value;
      return [await ask(), await go(wf), await ask()];
    }),
    httpFlow({ name: "flow", url: flowUrl }),
  ];
  const agents = { script: scripted(answer(before ? "then" : "now")) };
  return createEngine({ db, workflows, agents, lease: "1s" });
}

export const DEFINITION = {
  steps: [
    { id: "go", kind: "wait_event", event: "go", key: "json" },
    { id: "work", kind: "task", input: "${steps.go.output}" },
  ],
};

export const flowAnswer = ({ step, state, event }) =>
  step === "start"
    ? { next: "end", state: 1, wait: { event: "go", timeout: "30d", otherwise: "end" } }
    : { done: true, output: [state, step, typeof event] };
