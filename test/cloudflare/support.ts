import { binding, fromEntrypoint, WorkflowEntrypoint } from "stepwell/cloudflare";
import { openEngine, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

/** A workflow whose `run(step, event, env)` is given. */
export function workflowOf(run, options = {}) {
  class Flow extends WorkflowEntrypoint {
    run(event, step) {
      return run(step, event, this.env);
    }
  }
  return fromEntrypoint(Flow, options);
}

/** With no run cached, every wake is a replay. */
export async function bound(run, { store = sqlite, others = [], ...options } = {}) {
  const workflow = workflowOf(run, options);
  const engine = await openEngine({
    db: await store.newDb(),
    workflows: [workflow, ...others],
    maxCachedRuns: 0,
  });
  return { engine, flow: binding(engine, workflow) };
}

export async function reach(instance, wanted) {
  await until(async () => (await instance.status()).status === wanted);
  return instance.status();
}

export const failing = (error) => async () => {
  throw error;
};
export const once = { retries: { limit: 0, delay: 0 } };
