// Puts a store, a node and the drivers together.
import { checkRuntimes, registerRuntimes } from "./agents/registry.ts";
import type { AgentRuntime } from "./agents/runtime.ts";
import { DefinitionFile } from "./definitions/definition-file.ts";
import { Library } from "./definitions/library.ts";
import type { Definitions } from "./definitions/types.ts";
import { adoptRun } from "./engine/api/adopt.ts";
import { type Project, projectApi } from "./engine/api/project.ts";
import { Core } from "./engine/core.ts";
import { NODE_OPTIONS, type NodeOptions, settingsOf } from "./engine/settings.ts";
import { FLOW_PROTOCOL } from "./flows/terms.ts";
import { encrypted, keysInEnvironment } from "./store/encryption/encrypted.ts";
import { openStore, STORE_OPTIONS, type StoreOptions } from "./store/open.ts";
import { startTracing, type TracingOptions } from "./telemetry/tracer.ts";
import { checkKeys, checkName } from "./values/check.ts";
import { DEFAULT_PROJECT } from "./values/defaults.ts";
import { type Duration, toMs } from "./values/duration.ts";
import type { Sender } from "./values/run.ts";

export interface EngineOptions extends StoreOptions, NodeOptions {
  /** More runtimes for `wf.agents.open`, by name. */
  agents?: Record<string, AgentRuntime>;

  /** Encrypts what is stored. Any one of the keys opens it. Default: `STEPWELL_ENCRYPTION_KEYS`, split at commas. */
  encryptionKeys?: readonly string[];
  /** For Stepwell's own entry points: adds programs and sources before the node starts. */
  attach?(core: Core): unknown;
  /** What exported spans show. The `OTEL_` variables say where they go. */
  tracing?: TracingOptions;
}

export interface EngineProject extends Project {
  readonly definitions: Definitions;
}

export interface Engine extends EngineProject {
  /** The same API for another project. Projects share workflows written in code, and nothing else. */
  project(name: string, from?: Sender): EngineProject;
  /** With `drive: "started"`: drive this run and its children too. */
  adopt(id: string): Promise<void>;
  /** Claims nothing more, gives running steps `grace` (default 10 s) to finish, and hands the rest back. */
  close(options?: { grace?: Duration }): Promise<void>;
  /** For Stepwell's own entry points. It changes without notice. */
  readonly core: Core;
}

const OWN_OPTIONS = ["agents", "encryptionKeys", "tracing", "attach"];
const FROM_ENGINE: Sender = { via: "engine" };

export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  checkKeys(options, "The engine's options", [...STORE_OPTIONS, ...NODE_OPTIONS, ...OWN_OPTIONS]);
  const settings = settingsOf(options);
  checkRuntimes(options.agents);
  const files = settings.workflows.filter((workflow) => workflow instanceof DefinitionFile);
  const workflows = settings.workflows.filter((workflow) => !(workflow instanceof DefinitionFile));
  const store = await openStore(options);
  let core: Core | undefined;
  try {
    const keys = options.encryptionKeys ?? keysInEnvironment();
    const role = settings.drivesAll ? "node" : settings.passing ? "passing" : "runner";
    core = new Core(await encrypted(store, keys, role), { ...settings, workflows });
    if (options.agents) registerRuntimes(core, options.agents);
    const library = new Library(core);
    core.catalog.protocols.set(FLOW_PROTOCOL, () => import("./flows/protocol.ts"));
    await options.attach?.(core);
    core.tracer = await startTracing(core, options.tracing);
    await core.start();
    await library.putFiles(files);
    return engineOn(core, library);
  } catch (error) {
    await (core ? core.close(0) : store.close());
    throw error;
  }
}

function engineOn(core: Core, library: Library): Engine {
  const project = (name: string, from = FROM_ENGINE) => ({
    ...projectApi(core, checkName(name, "The project's name"), from),
    definitions: library.api(name),
  });
  return {
    ...project(DEFAULT_PROJECT),
    project,
    core,
    adopt: (id) => adoptRun(core, DEFAULT_PROJECT, id),
    close: async ({ grace = "10s" } = {}) => core.close(toMs(grace, "grace")),
  };
}
