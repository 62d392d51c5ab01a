// A node's heartbeat, on a thread and a connection of its own.
import { once } from "node:events";
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import type pg from "pg";
import { invalid } from "../../values/check.ts";
import { StepwellError } from "../../values/errors.ts";
import { startPulse } from "../pulse.ts";
import type { Heartbeat } from "../store.ts";
import type { Target } from "./target.ts";
import type { Reply, Setup } from "./worker.ts";

/** What a thread needs in order to connect as the pool does. A password that is a function is called here. */
async function portable({ config }: Target): Promise<pg.ClientConfig> {
  const { password, ssl, stream } = config;
  if (stream || Object.values(ssl ?? {}).some((value) => typeof value === "function")) {
    throw invalid(
      "The pool connects through a function (stream, or one in ssl), which the thread that sends heartbeats cannot share. Give db a URL, or a pool with plain settings.",
    );
  }
  return {
    ...Object.fromEntries(Object.entries(config).filter(([, value]) => Object(value) !== value)),
    password: typeof password === "function" ? await password() : password,
    // `pg` hides the key from a spread.
    ssl: typeof ssl === "object" ? { ...ssl, key: ssl.key } : ssl,
  };
}

/** Resolves after the first beat, with the way to stop. */
export async function startBeats(target: Target, heartbeat: Heartbeat): Promise<() => Promise<unknown>> {
  const config = await portable(target);
  const pulse = startPulse(heartbeat.everyMs);
  const { label, schema } = target;
  const worker = new Worker(createRequire(import.meta.url).resolve("#built/store/postgres/worker.js"), {
    workerData: { label, schema, config, heartbeat, pulse: pulse.shared } satisfies Setup,
    execArgv: [],
    resourceLimits: { maxYoungGenerationSizeMb: 2 },
  });
  const stop = () => {
    pulse.stop();
    return worker.terminate();
  };
  try {
    const [failure] = (await once(worker, "message")) as [Reply];
    if (failure) throw new StepwellError(failure.code, failure.message);
  } catch (error) {
    await stop();
    throw error;
  }
  // A beat failed, perhaps because a password that comes from a function has expired.
  worker.on("message", () =>
    portable(target).then(
      ({ password }) => worker.postMessage(password),
      () => {},
    ),
  );
  // Without beats the node is taken for dead and fenced, which is safe. Its host need not die too.
  worker.on("error", (error) => process.emitWarning(error));
  return stop;
}
