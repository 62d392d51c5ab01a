// The rest of `cloudflare:workers`: enough for a module that also holds a Worker or a Durable Object to load.
import { envOfCurrentRun } from "./entrypoint.ts";
import { unavailable } from "./env.ts";
import type { WorkflowStep as Step } from "./types.ts";

let moduleEnv: object = {};

/** Sets what `env` holds outside a run, as at the top of a module. */
export function setModuleEnv(values: object): void {
  moduleEnv = values;
}

const current = () => envOfCurrentRun() ?? moduleEnv;

/** The `env` of the run that reads it. */
export const env: Record<string, unknown> = new Proxy(
  {},
  {
    get: (_, key) => Reflect.get(current(), key),
    has: (_, key) => key in current(),
    ownKeys: () => Reflect.ownKeys(current()),
    getOwnPropertyDescriptor(_, key) {
      const descriptor = Reflect.getOwnPropertyDescriptor(current(), key);
      return descriptor && { ...descriptor, configurable: true };
    },
  },
);

export class RpcTarget {}

export class WorkerEntrypoint<Bindings = unknown> {
  protected ctx: unknown;
  protected env: Bindings;

  constructor(ctx: unknown, env: Bindings) {
    this.ctx = ctx;
    this.env = env;
  }
}

export class DurableObject<Bindings = unknown> extends WorkerEntrypoint<Bindings> {}

const absent = (name: string) => unavailable(`${name} of cloudflare:workers`, "Keep it out of the workflow.");
const workerExports = absent("exports");

export { workerExports as exports };
export const RpcStub = absent("RpcStub");
export const cache = absent("cache");
export const tracing = absent("tracing");
export const withEnv = absent("withEnv");
export const withExports = absent("withExports");
export const withEnvAndExports = absent("withEnvAndExports");

/** A type, and a value too because code imports it as one. */
export type WorkflowStep = Step;
export const WorkflowStep = absent("The class WorkflowStep");
