// The thread that sends heartbeats, so that a step which holds the event loop does not cost the node its runs.
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import type pg from "pg";
import type { StepwellError } from "../../values/errors.ts";
import { beatWhileAlive } from "../pulse.ts";
import type { Heartbeat } from "../store.ts";
import { Connections } from "./connections.ts";

export interface Setup {
  label: string;
  schema: string;
  config: pg.ClientConfig;
  heartbeat: Heartbeat;
  pulse: Int32Array;
}

/** Sent for the first beat, and for each that fails. */
export type Reply = { code: string; message: string } | null;

/** A dead connection is given up in time to beat on another within the lease, but a slow one gets this long. */
const MIN_SILENCE_MS = 2000;

const port = parentPort as MessagePort;
const { label, schema, config, heartbeat, pulse } = workerData as Setup;
const { space, key, value, leaseMs } = heartbeat;
const connections = new Connections(
  { label, config },
  { max: 1, silenceMs: Math.max(leaseMs / 3, MIN_SILENCE_MS) },
);
let beating = false;

async function beat(): Promise<Reply> {
  beating = true;
  try {
    await connections.query(`call ${schema}.beat($1, $2, $3, $4)`, [space, key, value, leaseMs]);
    return null;
  } catch (error) {
    const { code, message } = error as StepwellError;
    return { code, message };
  } finally {
    beating = false;
  }
}

port.on("message", (password: string | undefined) => {
  connections.pool.options.password = password;
});
port.postMessage(await beat());
beatWhileAlive(heartbeat, pulse, async () => {
  const failure = !beating && (await beat());
  if (failure) port.postMessage(failure);
});
