// DBOS, with a pool of 20 and no queue: workflows run in the process that starts them.
import { DBOS } from "@dbos-inc/dbos-sdk";
import { definePrograms } from "../lib/programs.js";

const POOL_SIZE = 20;
const SIGNAL_TIMEOUT_SECONDS = 3600;

export async function open({ db }) {
  const waiting = new Set();
  const flow = {
    step: (name, body) => DBOS.runStep(body, { name }),
    all: (steps) => Promise.all(steps),
    waitForSignal(id) {
      waiting.add(id);
      return DBOS.recv("signal", SIGNAL_TIMEOUT_SECONDS);
    },
  };
  const workflows = definePrograms((name, run) =>
    DBOS.registerWorkflow((input) => run(flow, input), { name }),
  );
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: db,
    systemDatabasePoolSize: POOL_SIZE,
    runAdminServer: false,
    enableOTLP: false,
    logLevel: "error",
  });
  await DBOS.launch();

  return {
    async start(program, input) {
      const workflow = workflows[program];
      // A direct call is its fastest path, but gives no id to send a signal to.
      if (program !== "gate") return { result: workflow(input) };
      const handle = await DBOS.startWorkflow(workflow)(input);
      return {
        result: handle.getResult(),
        signal: (payload) => DBOS.send(handle.workflowID, payload, "signal"),
        isWaiting: () => waiting.has(input.id),
      };
    },
    close: () => DBOS.shutdown(),
  };
}
