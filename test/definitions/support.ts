import { onTestFinished } from "vitest";
import { Tasks } from "../../src/engine/tasks/tasks.ts";
import { openEngine } from "../support/engine.ts";

export const task = (id, input = undefined, more = {}) => ({
  id,
  kind: "task",
  type: "echo",
  input,
  ...more,
});
export const wait = (id, more = {}) => ({ id, kind: "wait_event", event: id, ...more });

/** Serves every task by its step's id or its type, or else echoes its input. Gives the leases that it served. */
export function serve(engine, handlers = {}) {
  const tasks = new Tasks(engine.core, 30_000);
  const stop = new AbortController();
  const leases = [];
  const work = async (lease) => {
    leases.push(lease);
    const handler = handlers[lease.name] ?? handlers[lease.type] ?? ((input) => ({ output: input }));
    if (lease.effect === "at_most_once") await tasks.begin("default", lease.leaseId);
    const report = await handler(lease.input, lease);
    if (report.class) await tasks.fail("default", lease.leaseId, report);
    else await tasks.complete("default", lease.leaseId, report);
  };
  const claim = async () => {
    while (!stop.signal.aborted) {
      const want = { workerId: "test", max: 100, waitMs: 1000, signal: stop.signal };
      // A report is refused when its step was cancelled meanwhile.
      for (const lease of await tasks.claim("default", want)) work(lease).catch(() => {});
    }
  };
  claim().catch(() => {});
  onTestFinished(() => stop.abort());
  return leases;
}

/** An engine with a worker, and ways to store a body and start or finish a run of it. */
export async function setUp(store, handlers = {}, options = {}) {
  const engine = await openEngine({ db: await store.newDb(), ...options });
  const leases = serve(engine, handlers);
  const start = async (body, input = undefined) => {
    const { id, version } = await engine.definitions.put({ id: "flow", body });
    return (await engine.runs.start({ workflow: id, version, input })).runId;
  };
  const run = async (body, input = undefined) => engine.runs.wait(await start(body, input));
  const failure = (body, input = undefined) =>
    run(body, input).then(
      (output) => Promise.reject(new Error(`It succeeded with ${JSON.stringify(output)}`)),
      (error) => error.run ?? Promise.reject(error),
    );
  return { engine, leases, start, run, failure, served: () => leases.map(({ stepKey }) => stepKey) };
}

export const fatal = (message) => ({ class: "fatal", message });
export const never = () => new Promise(() => {});
