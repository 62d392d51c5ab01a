// `stepwell serve`: an engine with the HTTP API in front of it, until it is told to stop.
import { pino } from "pino";
import type { Engine } from "../../create-engine.ts";
import { listKeys } from "../../server/keys.ts";
import { type ListenOptions, listen } from "../../server/listen.ts";
import { tuneProcess } from "../../server/own-process.ts";
import { recordAddress } from "../../server/people/address.ts";
import { checkChoice } from "../../values/check.ts";
import { type Duration, toMs } from "../../values/duration.ts";
import { appOptions, type HostingFlags } from "../apps/options.ts";
import { suggest } from "../describe.ts";
import { EXIT } from "../exit.ts";
import { storeDrawings } from "../graphs.ts";
import { loadWorkflows } from "../load/load.ts";
import { withEngine } from "../open.ts";
import type { SharedOptions } from "../options.ts";
import { note, print, printJson, reserveStdout } from "../output.ts";

interface ServeOptions
  extends SharedOptions,
    HostingFlags,
    Pick<ListenOptions, "port" | "host" | "workerLease" | "keepAlive" | "maxStreams"> {
  logLevel: string;
  grace: Duration;
  retention?: Duration;
}

/** npm and npx pass on a signal that the terminal has already sent here. */
const ECHO_MS = 100;

/** Resolves at the first signal. A second exits at once, which loses nothing. */
function stopAsked(): Promise<string> {
  return new Promise((resolve) => {
    let firstAt: number | undefined;
    const stop = (signal: string) => {
      firstAt ??= Date.now();
      if (Date.now() - firstAt > ECHO_MS) process.exit(EXIT.cancelled);
      resolve(signal);
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}

async function tellHowToGetAKey(engine: Engine, options: SharedOptions): Promise<void> {
  if ((await listKeys(engine)).some(({ revokedAt }) => !revokedAt)) return;
  const command = suggest(options, "keys", "create", "--scope", "admin");
  note(`Every request needs an API key, and there is none yet. Make one with: ${command}`, "yellow");
}

export async function serve(paths: string[], options: ServeOptions): Promise<void> {
  const { port, host, workerLease, keepAlive, maxStreams } = options;
  const level = checkChoice(options.logLevel, "--log-level", ["debug", "info", "error", "silent"]);
  const apps = appOptions(options);
  const grace = toMs(options.grace, "--grace");
  const log = pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    process.stderr,
  );
  reserveStdout();
  tuneProcess();
  const loaded = await loadWorkflows(paths);
  const workflows = loaded.map(({ workflow }) => workflow);
  const onError = (error: unknown) => log.error({ err: error }, "engine trouble");
  const stopped = stopAsked();
  await withEngine(
    options,
    { create: true, workflows, onError, retention: options.retention },
    async (engine) => {
      void storeDrawings(engine, loaded);
      const server = await listen(engine, { port, host, workerLease, keepAlive, maxStreams, log, apps });
      server.service.metrics.addProcess();
      const { url } = server;
      await recordAddress(engine.core, server.service.publicUrl ?? url);
      log.info(
        { url, db: engine.core.store.label, workflows: workflows.map(({ name }) => name) },
        "listening",
      );
      await tellHowToGetAKey(engine, options);
      if (options.json) printJson({ url }, 0);
      else print(`Listening on ${url}`);
      log.info({ signal: await stopped }, "stopping");
      await server.close();
      await engine.close({ grace });
    },
  );
}
