import { checkInteger, checkKeys, checkName, invalid } from "./check.ts";
import { quote } from "./errors.ts";
import type { Usage } from "./run.ts";

const MAX_TOKENS = 1e10;
const MAX_COST_USD = 1e6;

export function checkUsage(usage: Usage): Usage {
  checkKeys(usage, "usage", ["model", "provider", "inputTokens", "outputTokens", "costUsd"]);
  const { model, provider, inputTokens, outputTokens, costUsd } = usage;
  checkName(model, "usage.model");
  if (provider !== undefined) checkName(provider, "usage.provider");
  checkInteger(inputTokens, "usage.inputTokens", 0, MAX_TOKENS);
  checkInteger(outputTokens, "usage.outputTokens", 0, MAX_TOKENS);
  if (costUsd !== undefined && !(typeof costUsd === "number" && costUsd >= 0 && costUsd <= MAX_COST_USD)) {
    throw invalid(`usage.costUsd is ${quote(costUsd)}. Give dollars, from 0 to ${MAX_COST_USD}.`);
  }
  return { ...usage };
}
