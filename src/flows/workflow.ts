// A flow as a workflow of the engine.
import type { Program, Workflow } from "../engine/workflow.ts";
import type { Quota } from "../kernel/events.ts";
import { digest } from "../values/digest.ts";
import { FlowExecution } from "./execution.ts";
import { KEY_KEPT_MS } from "./limits.ts";
import { bodyText, FLOW_PROTOCOL, type FlowFacts, type FlowTerms, scoped } from "./terms.ts";
import type { FlowEndpoint, FlowSpec, Pool } from "./types.ts";

export interface FlowOptions extends Pick<FlowFacts, "name" | "scope" | "stage" | "fast" | "build"> {
  /** Nodes that hold a `flowProgram` of this name drive its runs. */
  program: string;
  pool?: Pool;
  /** Bounds the unfinished runs of all the project's flows that have this option. */
  maxProjectRuns?: number;
  maxCostUsd?: number;
}

export interface Flow<Input = unknown, Output = unknown> extends Workflow<Input, Output> {
  readonly facts: FlowFacts;
  /** Only where it cannot change, as for an `httpFlow`. */
  readonly spec?: FlowSpec;
  terms(input: unknown, project: string): FlowTerms;
}

/** Drives the runs of any number of flows. */
export function flowProgram(endpoint: FlowEndpoint): Program {
  return { open: (host) => new FlowExecution(host, endpoint) };
}

function quotasOf({ pool, maxProjectRuns }: FlowOptions): Quota[] | undefined {
  const quotas: Quota[] = [];
  if (pool?.unfinishedRuns)
    quotas.push({ id: `flows ${pool.name}`, limit: pool.unfinishedRuns, holder: pool.name });
  if (maxProjectRuns) quotas.push({ id: "flows", limit: maxProjectRuns, holder: "the project's apps" });
  return quotas.length > 0 ? quotas : undefined;
}

/** Cheap to make, so a flow whose spec changes is made anew for each start. */
export function flowWorkflow<Input = unknown, Output = unknown>(
  options: FlowOptions,
  endpoint: FlowEndpoint,
): Flow<Input, Output> {
  const { name, scope, stage, fast, build, program, pool } = options;
  const facts = { name, scope, stage, fast, build };
  const limit = pool?.stepsAtOnce;
  const rule = `${FLOW_PROTOCOL} ${pool?.name}`;
  return {
    ...flowProgram(endpoint),
    name: scoped(scope, name),
    version: 1,
    program,
    cursor: true,
    protocol: FLOW_PROTOCOL,
    quotas: quotasOf(options),
    gateLimits: limit ? { [rule]: limit } : undefined,
    facts,
    jsonSchema: () => undefined,
    terms: (input, project) => ({
      input: bodyText(input, `The input of ${name}`),
      flow: facts,
      unwinds: true,
      maxCostUsd: options.maxCostUsd,
      keyKeptMs: KEY_KEPT_MS,
      // A run takes one step at a time, and gives up its slot whenever it sleeps or waits.
      gates: limit ? [{ id: digest(project, rule), limit, rule, byTurns: true }] : undefined,
    }),
  };
}
