// Stepwell, embedded, with its default settings.
import { setTimeout as sleep } from "node:timers/promises";
import { createEngine, defineWorkflow } from "../../dist/index.js";
import { openStore } from "../../dist/store/open.js";
import { definePrograms } from "../lib/programs.js";

export const SIGNAL = "go";

const flowOf = (wf) => ({
  step: (name, body) => wf.do(name, body),
  all: (steps) => Promise.all(steps),
  waitForSignal: async () => (await wf.waitForEvent("signal", { type: SIGNAL, timeout: "30d" })).payload,
});

const workflows = definePrograms((name, run) =>
  defineWorkflow({ meta: { name }, run: (wf, input) => run(flowOf(wf), input) }),
);

/** The store, with each commit waiting its turn for a disk that takes `delayMs` longer. */
async function slowStore(db, delayMs) {
  const store = await openStore({ db });
  const commit = store.commit.bind(store);
  let disk = Promise.resolve();
  store.commit = (writes) => {
    disk = disk.then(() => sleep(delayMs));
    return disk.then(() => commit(writes));
  };
  return store;
}

export async function openEngine({ db, commitDelayMs, retention }) {
  return createEngine({
    db: commitDelayMs ? await slowStore(db, commitDelayMs) : db,
    workflows: Object.values(workflows),
    retention,
  });
}

export async function open(options) {
  const engine = await openEngine(options);
  const { runs } = engine;
  return {
    async start(program, input) {
      const { runId } = await runs.start({ workflow: workflows[program], input });
      return {
        result: runs.wait(runId),
        signal: (payload) => runs.signal(runId, { event: SIGNAL, payload }),
        isWaiting: async () => (await runs.get(runId)).run.phase === "waiting",
      };
    },
    close: () => engine.close(),
  };
}
