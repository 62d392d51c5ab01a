import { checkInteger, checkKeys, checkName, invalid } from "./check.ts";
import { quote } from "./errors.ts";
import type { Usage } from "./run.ts";

const MAX_TOKENS = 1e10;
const MAX_COST_USD = 1e6;
const CACHED = ["cacheReadTokens", "cacheWriteTokens"] as const;

export function checkUsd(usd: unknown, what: string): number {
  if (typeof usd === "number" && usd >= 0 && usd <= MAX_COST_USD) return usd;
  throw invalid(`${what} is ${quote(usd)}. Give dollars, from 0 to ${MAX_COST_USD}.`);
}

export function checkUsage(usage: Usage): Usage {
  checkKeys(usage, "usage", ["model", "provider", "inputTokens", "outputTokens", ...CACHED, "costUsd"]);
  const { model, provider, inputTokens, outputTokens, costUsd } = usage;
  checkName(model, "usage.model");
  if (provider !== undefined) checkName(provider, "usage.provider");
  checkInteger(inputTokens, "usage.inputTokens", 0, MAX_TOKENS);
  checkInteger(outputTokens, "usage.outputTokens", 0, MAX_TOKENS);
  let uncached = inputTokens;
  for (const field of CACHED)
    uncached -= checkInteger(usage[field] ?? 0, `usage.${field}, a part of inputTokens,`, 0, uncached);
  if (costUsd !== undefined) checkUsd(costUsd, "usage.costUsd");
  return { ...usage };
}

/** A provider's figures for its cache, cut to fit the input that they are parts of. */
export function cachedParts(
  inputTokens: number,
  given: Partial<Record<(typeof CACHED)[number], number | null>> = {},
): Pick<Usage, (typeof CACHED)[number]> {
  const read = Math.min(given.cacheReadTokens ?? 0, inputTokens);
  const written = Math.min(given.cacheWriteTokens ?? 0, inputTokens - read);
  return { ...(read > 0 && { cacheReadTokens: read }), ...(written > 0 && { cacheWriteTokens: written }) };
}

/** It has a cost if any report has one. */
export function totalUsage(reports: readonly Usage[]): Omit<Usage, "model" | "provider"> {
  const total: Omit<Usage, "model" | "provider"> = { inputTokens: 0, outputTokens: 0 };
  for (const { inputTokens, outputTokens, costUsd } of reports) {
    total.inputTokens += inputTokens;
    total.outputTokens += outputTokens;
    if (costUsd !== undefined) total.costUsd = (total.costUsd ?? 0) + costUsd;
  }
  return total;
}
