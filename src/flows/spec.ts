// Checks on how a flow is declared.
import { checkInteger, checkKeys, invalid } from "../values/check.ts";
import { formatMs, toMs } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import { MAX_GATE_LIMIT } from "../values/limits.ts";
import { MAX_FLOWS, MAX_RETRIES, MAX_UNFINISHED_RUNS, STEP_TIMEOUT_MS } from "./limits.ts";
import type { FlowQuotas, FlowSpec } from "./types.ts";

/** A duration as the protocol writes it, within bounds. */
export function durationMs(text: unknown, what: string, bounds: { min: number; max: number }): number {
  if (typeof text === "string" && /^\d+[smhd]$/.test(text))
    return checkBounds(Number.parseInt(text, 10) * toMs(`1${text.at(-1)}`, what), text, what, bounds);
  throw invalid(
    `${what} is ${quote(text)}. Give a whole number and a unit, such as "30s", "10m", "2h" or "1d".`,
  );
}

export function checkBounds(
  ms: number,
  given: unknown,
  what: string,
  { min, max }: { min: number; max: number },
): number {
  if (ms >= min && ms <= max) return ms;
  throw invalid(`${what} is ${quote(given)}. Give ${formatMs(min)} to ${formatMs(max)}.`);
}

/** One entry of a manifest's `flows`. */
export function checkFlow(entry: unknown): FlowSpec {
  checkKeys(entry, "A flow", ["name", "step_timeout", "retries"]);
  const { name, step_timeout = "5m", retries = 5 } = entry as Record<string, unknown>;
  if (typeof name !== "string" || !/^[a-z0-9-]{1,40}$/.test(name))
    throw invalid(`A flow's name is ${quote(name)}. Give 1 to 40 lowercase letters, digits or dashes.`);
  return {
    name,
    stepTimeoutMs: durationMs(step_timeout, `step_timeout of flow ${name}`, STEP_TIMEOUT_MS),
    retries: checkInteger(retries, `retries of flow ${name}`, 0, MAX_RETRIES),
  };
}

/** A manifest's `flows`. */
export function checkFlows(entries: unknown): FlowSpec[] {
  if (!Array.isArray(entries)) throw invalid(`flows is ${quote(entries)}. Give a list.`);
  if (entries.length > MAX_FLOWS)
    throw invalid(`flows has ${entries.length} entries. Declare at most ${MAX_FLOWS}.`);
  const specs = entries.map(checkFlow);
  const twice = specs.find(({ name }, index) => specs.findIndex((spec) => spec.name === name) !== index);
  if (twice) throw invalid(`Two flows are named ${quote(twice.name)}. Rename one.`);
  return specs;
}

const QUOTA_BOUNDS = {
  stepsAtOnce: MAX_GATE_LIMIT,
  stepsADay: Number.MAX_SAFE_INTEGER,
  unfinishedRuns: MAX_UNFINISHED_RUNS,
};

export function checkQuotas(quotas: unknown, what: string): FlowQuotas {
  checkKeys(quotas, what, Object.keys(QUOTA_BOUNDS));
  for (const [name, max] of Object.entries(QUOTA_BOUNDS)) {
    const limit = (quotas as Record<string, unknown>)[name];
    if (limit !== undefined) checkInteger(limit, `${name} in ${what}`, 1, max);
  }
  return quotas as FlowQuotas;
}
