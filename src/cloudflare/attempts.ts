// One attempt of a step or a rollback, under Cloudflare's rules for errors and delays.

import { AttemptContext } from "../code/step-context.ts";
import type { StepContext } from "../code/types.ts";
import type { Attempt } from "../engine/driving/attempt.ts";
import { atMost } from "../engine/runtime.ts";
import type { Host } from "../engine/workflow.ts";
import { backoffMs, type Setback } from "../kernel/commands/steps.ts";
import { occurrenceOf } from "../kernel/op-ids.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { messageOf, quote } from "../values/errors.ts";
import { toFailure, toThrown } from "../values/failure.ts";
import { durationMs, type StepSettings } from "./config.ts";
import type { Env } from "./env.ts";
import { NonRetryableError, timeoutError } from "./errors.ts";
import type { Modifications } from "./modifiers.ts";
import type { WorkflowDelayFunction, WorkflowStepContext } from "./types.ts";

const DELAY_FUNCTION_MS = 5000;

/** The run that a step belongs to. */
export interface Surroundings {
  host: Host;
  env: Env;
  errors: readonly ErrorClass[];
  modifications(): Modifications | undefined;
}

/** Gives the context that Cloudflare gives, and takes over what happens if the attempt fails. */
export function enter(
  run: Surroundings,
  native: StepContext,
  name: string,
  settings: StepSettings,
): WorkflowStepContext {
  const attempt = AttemptContext.attemptOf(native);
  const { op, undoes = op } = attempt.plan.step;
  const { shown } = settings;
  const ctx = {
    step: { name, count: occurrenceOf(undoes) },
    attempt: attempt.number,
    config: { timeout: shown.timeout, retries: { ...shown.retries } } as typeof shown,
  };
  if (shown.sensitive) ctx.config.sensitive = shown.sensitive;
  attempt.revise = (setback) => revise(run, attempt, ctx, settings, setback);
  return ctx;
}

async function revise(
  run: Surroundings,
  attempt: Attempt,
  ctx: WorkflowStepContext,
  settings: StepSettings,
  given: Setback,
): Promise<Setback> {
  const setback = { ...given };
  const { step, retries } = attempt.plan;
  const failures = run.host.state.ops.get(step.op)?.step?.failures ?? 0;
  try {
    const error = setback.timedOut ? timeoutError(settings.timeoutMs) : toThrown(setback.error, run.errors);
    const explained = run.env.explain(error);
    // Workflow code always catches an Error.
    const thrown = explained?.error ?? (error instanceof Error ? error : new Error(setback.error.message));
    setback.error = toFailure(thrown, run.errors);
    setback.final ||=
      explained?.certain ||
      [thrown.name, thrown.message].some((text) => text.startsWith("NonRetryableError"));
    if (setback.final || failures >= retries.limit) return setback;
    if (settings.delay) {
      const delayMs = await askDelay(run.host, settings.delay, ctx, thrown);
      setback.retryAfterMs = backoffMs({ ...retries, delayMs }, failures);
    }
    if (run.modifications()?.retryDelays.has({ name: ctx.step.name, index: ctx.step.count }))
      setback.retryAfterMs = 0;
    return setback;
  } catch (cause) {
    const mistake = new NonRetryableError(
      `The delay function of step ${quote(ctx.step.name)} failed: ${messageOf(cause)}`,
    );
    return { ...setback, error: toFailure(mistake, run.errors), final: true };
  }
}

async function askDelay(
  { core }: Host,
  delay: WorkflowDelayFunction,
  ctx: WorkflowStepContext,
  error: Error,
): Promise<number> {
  const asking = (async () => durationMs(await delay({ ctx, error }), "What it gave"))();
  const delayMs = await atMost(core.clock, DELAY_FUNCTION_MS, asking);
  if (delayMs === undefined) throw new Error("It gave nothing within 5 seconds.");
  return delayMs as number;
}

/** Ends the attempt as its timeout would. */
export function timeOut(native: StepContext): void {
  const error = timeoutError(0);
  AttemptContext.attemptOf(native).abort(error, { error: toFailure(error), timedOut: true });
}
