// Puts a store, a node and the drivers together.
import { adoptRun } from "./engine/api/adopt.ts";
import { type Project, projectApi } from "./engine/api/project.ts";
import { Core } from "./engine/core.ts";
import { NODE_OPTIONS, type NodeOptions, settingsOf } from "./engine/settings.ts";
import { openStore, STORE_OPTIONS, type StoreOptions } from "./store/open.ts";
import { checkKeys, checkName } from "./values/check.ts";
import { DEFAULT_PROJECT } from "./values/defaults.ts";
import { type Duration, toMs } from "./values/duration.ts";
import type { Sender } from "./values/run.ts";

export interface EngineOptions extends StoreOptions, NodeOptions {}

export interface Engine extends Project {
  /** The same API for another project. Projects share workflows written in code, and nothing else. */
  project(name: string, from?: Sender): Project;
  /** With `drive: "started"`: drive this run and its children too. */
  adopt(id: string): Promise<void>;
  /** Claims nothing more, gives running steps `grace` (default 10 s) to finish, and hands the rest back. */
  close(options?: { grace?: Duration }): Promise<void>;
  /** For Stepwell's own entry points. It changes without notice. */
  readonly core: Core;
}

const FROM_ENGINE: Sender = { via: "engine" };

export async function createEngine(options: EngineOptions = {}): Promise<Engine> {
  checkKeys(options, "The engine's options", [...STORE_OPTIONS, ...NODE_OPTIONS]);
  const settings = settingsOf(options);
  const store = await openStore(options);
  let core: Core | undefined;
  try {
    core = new Core(store, settings);
    await core.start();
  } catch (error) {
    await (core ? core.close(0) : store.close());
    throw error;
  }
  return engineOn(core);
}

function engineOn(core: Core): Engine {
  const project = (name: string, from = FROM_ENGINE) =>
    projectApi(core, checkName(name, "The project's name"), from);
  return {
    ...project(DEFAULT_PROJECT),
    project,
    core,
    adopt: (id) => adoptRun(core, DEFAULT_PROJECT, id),
    close: async ({ grace = "10s" } = {}) => core.close(toMs(grace, "grace")),
  };
}
