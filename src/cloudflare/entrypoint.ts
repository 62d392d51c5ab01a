import { Context } from "../code/context.ts";
import { defineWorkflow } from "../code/define.ts";
import { currentScope } from "../code/scope.ts";
import type { Wf } from "../code/types.ts";
import type { Host, Workflow } from "../engine/workflow.ts";
import { checkKeys, invalid } from "../values/check.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { quote } from "../values/errors.ts";
import { WorkflowBinding } from "./binding.ts";
import { keptMsOf } from "./config.ts";
import { Env } from "./env.ts";
import { NonRetryableError } from "./errors.ts";
import { instanceIdOf } from "./identity.ts";
import { modificationsOf } from "./modifiers.ts";
import { stepOn } from "./step.ts";
import type { ExecutionContext, Retention, WorkflowEvent, WorkflowStep } from "./types.ts";

export abstract class WorkflowEntrypoint<Bindings = unknown, Params = unknown> {
  protected ctx: ExecutionContext;
  protected env: Bindings;

  constructor(ctx: ExecutionContext, env: Bindings) {
    this.ctx = ctx;
    this.env = env;
  }

  abstract run(event: Readonly<WorkflowEvent<Params>>, step: WorkflowStep): Promise<unknown>;
}

export type EntrypointClass<Params = never, Output = unknown> = new (
  ctx: never,
  env: never,
) => {
  run(event: WorkflowEvent<Params>, step: never): Promise<Output>;
};

export interface EntrypointOptions {
  /** Default: the class's name. */
  name?: string;
  version?: number;
  /** Variables and bindings. */
  env?: object;
  /** Bindings to add to `env`, each with the name of the workflow that it starts. */
  workflows?: Record<string, string>;
  /** Cron expressions in UTC, with Cloudflare's weekdays: 1 is Sunday. */
  schedules?: string | readonly string[];
  concurrency?: number;
  maxSteps?: number;
  /** For instances that are created without their own. */
  retention?: Retention;
  /** Classes of errors that `instanceof` should know again after they are stored. */
  errors?: readonly ErrorClass[];
}

const OPTIONS = [
  "name",
  "version",
  "env",
  "workflows",
  "schedules",
  "concurrency",
  "maxSteps",
  "retention",
  "errors",
];

/** Classes that have been made into a workflow. */
export const adapted = new WeakSet<object>();

export function envOfCurrentRun(): object | undefined {
  return currentScope.getStore()?.owner.env;
}

/** The work goes on by itself, as the process outlives the run. A rejection is reported like any that a run leaves. */
export function waitUntil(_promise: Promise<unknown>): void {}

const CONTEXT: ExecutionContext = Object.freeze({ waitUntil, passThroughOnException() {}, props: {} });

/** Cloudflare numbers the weekdays from 1, and cron from 0. */
function toStandardCron(cron: string): string {
  const fields = String(cron).trim().split(/\s+/);
  if (fields[4] === "L") fields[4] = "7";
  if (fields.length === 5)
    fields[4] = (fields[4] as string).replace(/(?<![/#\d])\d+/g, (day) => String(Number(day) - 1));
  if (fields.length === 5 && !/(^|[,-])-1/.test(fields[4] as string)) return fields.join(" ");
  throw invalid(
    `The schedule ${quote(cron)} is not one of Cloudflare's. Give five fields, with weekdays from 1 (Sunday) to 7, or by name.`,
  );
}

function eventOf(wf: Wf, { state }: Host, payload: unknown): WorkflowEvent {
  const { workflow, labels, parent } = state.start;
  const event: WorkflowEvent = {
    payload: (payload === undefined ? {} : payload) as object,
    timestamp: wf.now(),
    instanceId: instanceIdOf(state),
    workflowName: workflow,
  };
  if (labels?.schedule && labels.tick && !parent)
    event.schedule = { cron: labels.schedule, scheduledTime: Date.parse(labels.tick) };
  return event;
}

/** Makes a workflow of a class that was written for Cloudflare. */
export function fromEntrypoint<Params, Output>(
  Entrypoint: EntrypointClass<Params, Output>,
  options: EntrypointOptions = {},
): Workflow<Params | undefined, Output> {
  if (typeof Entrypoint !== "function" || !Entrypoint.prototype)
    throw invalid(
      `fromEntrypoint was given ${quote(Entrypoint)}. Give a class that extends WorkflowEntrypoint.`,
    );
  checkKeys(options, "The options of fromEntrypoint", OPTIONS);
  const {
    name = Entrypoint.name,
    version,
    env: values = {},
    workflows = {},
    schedules = [],
    concurrency,
    maxSteps,
  } = options;
  const errors = [NonRetryableError, ...(options.errors ?? [])];
  const bound = Object.entries(workflows);
  const keptMs = keptMsOf(options.retention);
  adapted.add(Entrypoint);

  function envFor({ core, state }: Host): Env {
    if (bound.length === 0) return new Env(values);
    const { project } = state.start;
    const bindings = bound.map(([key, workflow]) => [key, new WorkflowBinding({ core, project, workflow })]);
    return new Env({ ...values, ...Object.fromEntries(bindings) });
  }

  const workflow = defineWorkflow({
    meta: { name, version },
    ...{ errors, concurrency, limits: { maxSteps } },
    schedules: [...new Set([schedules].flat())].map((cron) => ({ name: cron, cron: toStandardCron(cron) })),
    async run(wf, payload: unknown) {
      const execution = Context.executionOf(wf);
      const { host } = execution;
      const env = envFor(host);
      const event = eventOf(wf, host, payload);
      const { instanceId } = event;
      const step = stepOn(wf, {
        host,
        env,
        errors,
        modifications: () => modificationsOf(host.core, name, instanceId),
      });
      execution.env = env.proxy;
      try {
        return await new Entrypoint(CONTEXT as never, env.proxy as never).run(
          event as WorkflowEvent<Params>,
          step as never,
        );
      } catch (error) {
        throw (
          ((error as { code?: unknown } | null)?.code !== "missing_binding" && env.explain(error)?.error) ||
          error
        );
      }
    },
  }) as Workflow<Params | undefined, Output>;
  const { terms } = workflow;
  if (keptMs) workflow.terms = async (input, project) => ({ ...(await terms(input, project)), keptMs });
  return workflow;
}
