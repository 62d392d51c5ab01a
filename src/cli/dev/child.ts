// One load of the developer's code. Modules cannot be unloaded, so each save gets a new process.
import { createEngine, type Engine } from "../../create-engine.ts";
import { listen } from "../../server/listen.ts";
import { recordAddress } from "../../server/people/address.ts";
import { createLink } from "../../server/people/links.ts";
import { addPerson, findPerson } from "../../server/people/people.ts";
import type { DevState } from "../../server/service.ts";
import { messageOf, StepwellError } from "../../values/errors.ts";
import { storeDrawings } from "../graphs.ts";
import { type Loaded, loadWorkflows } from "../load/load.ts";
import { reportTrouble } from "../open.ts";
import { note } from "../output.ts";
import type { Listening, Loading, Order, Serving } from "./messages.ts";

/** A step that takes longer is handed back, and runs again under the new code. */
const GRACE = "2s";

const dev: DevState = { loadedAt: new Date() };
let loaded: Loaded[] = [];
let close = async () => {};

const tell = (message: Loading | Listening) => process.connected && process.send?.(message);

/** Workflows that load can still be refused together, as when two share a name. */
async function open(db: string): Promise<Engine> {
  try {
    return await createEngine({
      db,
      workflows: loaded.map(({ workflow }) => workflow),
      onError: reportTrouble,
    });
  } catch (error) {
    if (loaded.length === 0) throw error;
    [loaded, dev.problem] = [[], messageOf(error)];
    return open(db);
  }
}

async function linkFor(engine: Engine, email: string, url: string): Promise<string> {
  if (!(await findPerson(engine.core, email))) await addPerson(engine, { email, role: "admin" });
  return (await createLink(engine, email, { url })).link;
}

async function serve({ db, port, host, apps, signIn, problem }: Serving): Promise<Listening> {
  dev.problem = problem;
  const engine = await open(db);
  close = () => engine.close({ grace: GRACE });
  void storeDrawings(engine, loaded);
  const onOutput = (app: string, line: string) => note(`${app}: ${line}`);
  const server = await listen(engine, { port, host, dev, apps: { ...apps, onOutput } });
  close = async () => {
    // The dashboard keeps its server while steps finish.
    await engine.close({ grace: GRACE });
    await server.close({ grace: 0 });
  };
  const url = await recordAddress(engine.core, server.url);
  const workflows = loaded.map(({ workflow }) => workflow.name);
  return { url, link: signIn && (await linkFor(engine, signIn, url)), workflows, problem: dev.problem };
}

function refusalOf(error: unknown): Listening {
  return {
    refusal: { code: error instanceof StepwellError ? error.code : "internal", message: messageOf(error) },
  };
}

const stop = () => close().finally(() => process.exit());

// Ctrl-C reaches both processes, and the parent says when to stop.
process.on("SIGINT", () => {}).on("SIGTERM", stop);
process.on("disconnect", stop).on("message", (order: Order) => {
  if ("serve" in order) void serve(order.serve).catch(refusalOf).then(tell);
  else if ("problem" in order) dev.problem = order.problem;
  else void stop();
});

try {
  loaded = await loadWorkflows(process.argv.slice(2), { allowEmpty: true });
  tell({ files: loaded.map(({ file }) => file) });
} catch (error) {
  tell({ problem: messageOf(error) });
}
