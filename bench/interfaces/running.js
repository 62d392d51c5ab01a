// What workflows do, each timed from a run's start to its result. features.js says what an entry holds.
import { serveTasks } from "../../dist/client/index.js";
import { createEngine } from "../../dist/index.js";
import { scheduled } from "./workflows.js";

const toResult = async ({ runs }, workflow, input) =>
  runs.wait((await runs.start({ workflow, input })).runId);

const running = (name, workflow, size) => ({
  name,
  size,
  linear: true,
  library: (engine, _, n) => toResult(engine, workflow, n),
  check: (output, n) => output === n,
});

export default [
  running("parallel, 20 at once", "fan", [500, "items"]),
  running("sleeps at once", "naps", [500, "sleeps"]),
  running("races in a row", "races", [50, "races"]),
  running("a step's retries", "flaky", [50, "attempts"]),
  running("children at once", "family", [100, "children"]),
  running("children of children", "lineage", [9, "generations"]),
  running("continueAsNew", "rounds", [50, "rounds"]),
  running("steps under a cost cap", "capped", [200, "steps"]),
  running("children under a cost cap", "capped-family", [30, "children"]),
  running("children under a cost cap, 10 at once", "capped-queue", [100, "children"]),
  running("streaming", "talker", [500, "chunks"]),
  {
    ...running("rollbacks", "saga", [50, "steps"]),
    library: (engine, _, n) => toResult(engine, "saga", n).catch((error) => error.run),
    check: ({ error }) => error.message === "No stock",
  },
  {
    name: "tasks",
    size: [200, "tasks"],
    linear: true,
    given: (site) => site,
    async http(client, { url, apiKey }, n) {
      const worker = await serveTasks({ url, apiKey, tasks: { resize: (input) => input } });
      return toResult(client, "farm", n).finally(() => worker.stop());
    },
    check: (output, n) => output === n,
  },
  {
    name: "open an engine with new schedules",
    size: [20, "schedules"],
    linear: true,
    given: ({ db, name }, n) => ({ db, workflows: [scheduled(name("scheduled"), n)] }),
    library: (_, options) => createEngine(options).then((engine) => engine.close().then(() => engine)),
    check: ({ core }) => core.closing,
  },
];
