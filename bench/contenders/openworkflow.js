// OpenWorkflow. Its own polling, of up to a second, would hide its speed, so its worker is ticked
// every millisecond and results are read in process, as soon as they are committed.
import { OpenWorkflow } from "openworkflow";
import { BackendPostgres } from "openworkflow/postgres";
import { BackendSqlite } from "openworkflow/sqlite";
import { definePrograms } from "../lib/programs.js";

// Faster on Postgres than 200, and no slower on SQLite.
const MAX_SLOTS = 50;

const flowOf = (step) => ({
  step: (name, body) => step.run({ name }, body),
  all: (steps) => Promise.all(steps),
  waitForSignal: async (id) => (await step.waitForSignal({ signal: `signal-${id}` })).data,
});

/** Calls `listener` with the run that a backend method wrote, once it is committed. */
function after(backend, method, listener) {
  const write = backend[method].bind(backend);
  backend[method] = async (parameters) => {
    const run = await write(parameters);
    listener(run);
    return run;
  };
}

export async function open({ db }) {
  const backend = await (db.startsWith("postgres:") ? BackendPostgres : BackendSqlite).connect(db);
  const client = new OpenWorkflow({ backend });
  const workflows = definePrograms((name, run) =>
    client.defineWorkflow({ name }, ({ input, step }) => run(flowOf(step), input)),
  );

  const results = new Map();
  const waiting = new Set();
  after(backend, "completeWorkflowRun", (run) => results.get(run.input.id).resolve(run.output));
  after(backend, "failWorkflowRun", (run) => results.get(run.input.id).reject(new Error(run.error.message)));
  after(backend, "sleepWorkflowRun", (run) => waiting.add(run.input.id));

  let worker = client.newWorker();
  let tick;
  const ticker = setInterval(() => {
    tick ??= worker.tick().finally(() => {
      tick = undefined;
    });
  }, 1);

  return {
    // Each tick makes one query for each free slot, so idle slots would slow a lone run.
    prepare(inFlight) {
      worker = client.newWorker({ concurrency: Math.min(inFlight, MAX_SLOTS) });
    },
    async start(program, input) {
      const result = Promise.withResolvers();
      results.set(input.id, result);
      await workflows[program].run(input);
      return {
        result: result.promise.finally(() => results.delete(input.id)),
        signal: (data) => client.sendSignal({ signal: `signal-${input.id}`, data }),
        isWaiting: () => waiting.has(input.id),
      };
    },
    async close() {
      clearInterval(ticker);
      await tick;
      await backend.stop();
    },
  };
}
