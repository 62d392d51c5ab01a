// Cloudflare's durations and step config, in the engine's terms.
import { checkOnce } from "../code/config.ts";
import type { StepConfig } from "../code/types.ts";
import type { KeptMs } from "../kernel/events.ts";
import { checkChoice, checkKeys } from "../values/check.ts";
import { CLOUDFLARE_STEP_DEFAULTS as DEFAULTS } from "../values/defaults.ts";
import { toMs } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import { MAX_DURATION_MS } from "../values/limits.ts";
import type { Retention, WorkflowDelayFunction, WorkflowStepConfig, WorkflowStepContext } from "./types.ts";

const LONG_UNIT_DAYS = { month: 30, year: 365.25 };

export function durationMs(duration: unknown, what: string): number {
  const long = typeof duration === "string" && /^(\d+(?:\.\d+)?) (month|year)s?$/.exec(duration);
  return toMs(
    long ? `${Number(long[1]) * LONG_UNIT_DAYS[long[2] as "month" | "year"]} days` : duration,
    what,
  );
}

export interface StepSettings {
  native: StepConfig;
  /** What the step's callback is told. */
  shown: WorkflowStepContext["config"];
  timeoutMs: number;
  delay?: WorkflowDelayFunction;
}

export function settingsOf(config: WorkflowStepConfig, name: string): StepSettings {
  const of = `step ${quote(name)}`;
  checkKeys(config, `The config of ${of}`, ["retries", "timeout", "sensitive"]);
  const { retries = DEFAULTS.retries, timeout = DEFAULTS.timeout, sensitive } = config;
  checkKeys(retries, `retries of ${of}`, ["limit", "delay", "backoff"]);
  if (sensitive !== undefined) checkChoice(sensitive, `sensitive of ${of}`, ["output"]);
  const {
    limit = DEFAULTS.retries.limit,
    delay = DEFAULTS.retries.delay,
    backoff = DEFAULTS.retries.backoff,
  } = retries;
  const isFixed = typeof delay !== "function";
  const delayMs = isFixed ? durationMs(delay, `retries.delay of ${of}`) : 0;
  const timeoutMs = durationMs(timeout, `timeout of ${of}`);
  return {
    native: {
      retries: { limit, backoff, delay: delayMs, maxDelay: MAX_DURATION_MS },
      timeout: timeoutMs,
      sensitive: sensitive !== undefined,
    },
    shown: {
      retries: isFixed ? { limit, delay, backoff } : { limit, backoff },
      timeout,
      ...(sensitive && { sensitive }),
    },
    timeoutMs,
    delay: isFixed ? undefined : delay,
  };
}

export const DEFAULT_SETTINGS = settingsOf({}, "");
checkOnce(DEFAULT_SETTINGS.native);

export function keptMsOf(retention: Retention | undefined): KeptMs | undefined {
  if (retention === undefined) return undefined;
  checkKeys(retention, "retention", ["successRetention", "errorRetention"]);
  const msOf = (key: keyof Retention) =>
    retention[key] === undefined ? undefined : durationMs(retention[key], `retention.${key}`);
  return { succeeded: msOf("successRetention"), otherwise: msOf("errorRetention") };
}
