// Checks a step's config and fills in its defaults.
import type { Retries } from "../kernel/events.ts";
import { checkChoice, checkInteger, checkKeys, invalid } from "../values/check.ts";
import { STEP_DEFAULTS } from "../values/defaults.ts";
import { type Due, toDue, toMs } from "../values/duration.ts";
import { checkUsd } from "../values/usage.ts";
import type { StepConfig } from "./types.ts";

export interface Policy {
  retries: Retries;
  timeout?: Due;
  atMostOnce?: true;
  sensitive?: true;
  reserveUsd?: number;
}

export const CONFIG_KEYS = ["retries", "timeout", "effect"];
const STEP_KEYS = [...CONFIG_KEYS, "sensitive", "reserveUsd"];

const checked = new WeakMap<StepConfig, Policy>();

/** For a config that never changes: checks it once, instead of at every step. */
export function checkOnce(config: StepConfig): void {
  checked.set(config, policyOf(config, ""));
}

/** `of` names the step in a refusal. */
export function policyOf(config: StepConfig, of: string, keys = STEP_KEYS): Policy {
  const known = checked.get(config);
  if (known) return known;
  checkKeys(config, `The config of ${of}`, keys);
  const { retries = {}, timeout = STEP_DEFAULTS.timeout, effect = "at-least-once" } = config;
  checkKeys(retries, `retries of ${of}`, ["limit", "delay", "backoff", "maxDelay"]);
  const atMostOnce =
    checkChoice(effect, `effect of ${of}`, ["at-least-once", "at-most-once"]) === "at-most-once" || undefined;
  const defaults = STEP_DEFAULTS.retries;
  const {
    limit = atMostOnce ? 0 : defaults.limit,
    delay = defaults.delay,
    backoff = defaults.backoff,
    maxDelay,
  } = retries;
  const delayMs = toMs(delay, `retries.delay of ${of}`);
  const due = toDue(timeout, `timeout of ${of}`);
  if (due && "ms" in due && due.ms === 0)
    throw invalid(`timeout of ${of} is 0. Give a longer one, or false for none of its own.`);
  return {
    retries: {
      limit:
        limit === Infinity
          ? Number.MAX_SAFE_INTEGER
          : checkInteger(limit, `retries.limit of ${of}`, 0, Number.MAX_SAFE_INTEGER),
      delayMs,
      backoff: checkChoice(backoff, `retries.backoff of ${of}`, ["constant", "linear", "exponential"]),
      maxDelayMs:
        maxDelay === undefined
          ? Math.max(defaults.maxDelay, delayMs)
          : toMs(maxDelay, `retries.maxDelay of ${of}`),
    },
    timeout: due,
    atMostOnce,
    sensitive: config.sensitive ? true : undefined,
    reserveUsd:
      config.reserveUsd === undefined ? undefined : checkUsd(config.reserveUsd, `reserveUsd of ${of}`),
  };
}

export const DEFAULT_POLICY = policyOf({}, "");
