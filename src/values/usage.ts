import { checkInteger, checkKeys, checkName, invalid } from "./check.ts";
import { quote } from "./errors.ts";
import type { Usage } from "./run.ts";

const MAX_TOKENS = 1e10;
const MAX_COST_USD = 1e6;

export function checkUsd(usd: unknown, what: string): number {
  if (typeof usd === "number" && usd >= 0 && usd <= MAX_COST_USD) return usd;
  throw invalid(`${what} is ${quote(usd)}. Give dollars, from 0 to ${MAX_COST_USD}.`);
}

export function checkUsage(usage: Usage): Usage {
  checkKeys(usage, "usage", ["model", "provider", "inputTokens", "outputTokens", "costUsd"]);
  const { model, provider, inputTokens, outputTokens, costUsd } = usage;
  checkName(model, "usage.model");
  if (provider !== undefined) checkName(provider, "usage.provider");
  checkInteger(inputTokens, "usage.inputTokens", 0, MAX_TOKENS);
  checkInteger(outputTokens, "usage.outputTokens", 0, MAX_TOKENS);
  if (costUsd !== undefined) checkUsd(costUsd, "usage.costUsd");
  return { ...usage };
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
