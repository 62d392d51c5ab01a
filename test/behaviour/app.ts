// A workflow under test with its engine, in few enough words that a test shows only its behaviour.
import { defineWorkflow } from "stepwell";
import { expect } from "vitest";
import { journalOf, openEngine, until, untilPhase } from "../support/engine.ts";

export const NO_RETRY = { retries: { limit: 0 } };
export const QUICK_RETRY = { retries: { delay: 1 } };
export const DAY_MS = 86_400_000;

export function flow(run, { name = "flow", version = undefined, ...more } = {}) {
  return defineWorkflow({ meta: { name, version }, run, ...more });
}

/** An engine on a new database. `restart` closes it and opens another, which has to replay. */
export async function deploy(store, workflows, options = {}) {
  const db = await store.newDb();
  const open = (held, more = {}) => openEngine({ db, workflows: [held].flat(), ...options, ...more });
  const app = {
    db,
    engine: await open(workflows),
    get runs() {
      return app.engine.runs;
    },
    get events() {
      return app.engine.events;
    },
    /** Another node on the same database. */
    join: (held = workflows, more = {}) => open(held, more),
    async restart(held = workflows, more = {}) {
      await app.engine.close({ grace: 0 });
      app.engine = await open(held, more);
    },
    async start(input = undefined, more = {}) {
      const { runId } = await app.runs.start({ workflow: [workflows].flat()[0].name, input, ...more });
      return app.handle(runId);
    },
    handle: (id) => handleOf(app, id),
  };
  return app;
}

function handleOf(app, id) {
  const view = async () => (await app.runs.get(id, { attempts: false })).run;
  return {
    app,
    id,
    view,
    detail: () => app.runs.get(id),
    result: () => app.runs.wait(id),
    why: () => app.runs.why(id),
    signal: (event, payload = undefined) => app.runs.signal(id, { event, payload }),
    reaches: (phase) => untilPhase(app.engine, id, phase),
    /** The run, however it ends. */
    ended: () => app.runs.wait(id).then(view, (error) => error.run ?? Promise.reject(error)),
    /** Until the run has parked with a wait of this name open. */
    waitsAt: (name) =>
      until(async () => {
        const { run, waits } = await app.runs.get(id, { attempts: false });
        return run.phase === "waiting" && waits.some((wait) => wait.name === name);
      }),
    journal: async (kind = undefined) =>
      (await journalOf(app.engine, id)).filter((event) => !kind || event.kind === kind),
    attempts: async () =>
      (await app.runs.get(id)).attempts.map(({ name, attempt, status }) => `${name} ${attempt} ${status}`),
  };
}

/** Starts one run of a function, or of the first of some workflows. */
export async function begin(store, code, { input = undefined, start = {}, ...options } = {}) {
  const app = await deploy(store, typeof code === "function" ? flow(code) : code, options);
  return app.start(input, start);
}

export async function outputOf(store, code, options = {}) {
  return (await begin(store, code, options)).result();
}

/** What `code` gives when first run, and when replayed by another engine. */
export async function liveAndReplayed(store, code, more = {}) {
  const seen = [];
  const run = await begin(
    store,
    flow(async (wf) => {
      seen.push(await code(wf));
      await wait(wf, "restarted");
    }, more),
  );
  await run.waitsAt("restarted");
  await run.app.restart();
  await run.signal("restarted");
  await run.result();
  expect(seen).toHaveLength(2);
  return seen;
}

export const wait = (wf, name, more = {}) => wf.waitForEvent(name, { type: name, ...more });

/** A step that notes its name in `effects`, outside the engine. */
export const mark = (wf, effects, name) =>
  wf.do(name, () => {
    effects.push(name);
    return name;
  });

export function fail(message = "boom") {
  throw new Error(message);
}

export const caught = (promise) =>
  promise.then(
    () => expect.unreachable("It did not fail."),
    (error) => error,
  );

/** A step body that ends only when it is aborted. */
export const untilAborted = ({ signal }) =>
  new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));

export const range = (length) => Array.from({ length }, (_, index) => index);

export const refusal = (code, text) =>
  expect.objectContaining({ code, message: expect.stringMatching(text) });

/** Counts what is in flight. */
export function gauge() {
  const self = {
    now: 0,
    peak: 0,
    async during(work) {
      self.peak = Math.max(self.peak, ++self.now);
      try {
        return await work();
      } finally {
        self.now--;
      }
    },
  };
  return self;
}
