import { createRequire } from "node:module";
import { checkKeys } from "../values/check.ts";
import type { Usage } from "../values/run.ts";
import { checkUsage, checkUsd } from "../values/usage.ts";

/** Dollars for a million tokens, by model or by `provider/model`. Cached tokens cost as other input, unless they have a price. */
export type PriceOverrides = Record<
  string,
  { input: number; output: number; cacheRead?: number; cacheWrite?: number }
>;

let book: typeof import("@pydantic/genai-prices") | undefined;

export function checkPrices(overrides: PriceOverrides): PriceOverrides {
  for (const [model, price] of Object.entries(overrides)) {
    checkKeys(price, `prices of ${model}`, ["input", "output", "cacheRead", "cacheWrite"]);
    checkUsd(price.input, `The input price of ${model}`);
    checkUsd(price.output, `The output price of ${model}`);
    checkUsd(price.cacheRead ?? 0, `The cacheRead price of ${model}`);
    checkUsd(price.cacheWrite ?? 0, `The cacheWrite price of ${model}`);
  }
  return overrides;
}

/** Checks reported usage and adds its cost, if the report has none and the model has a price. */
export function priced(reported: Usage, overrides: PriceOverrides): Usage {
  const usage = checkUsage(reported);
  const {
    model,
    provider,
    inputTokens,
    outputTokens,
    cacheReadTokens: read = 0,
    cacheWriteTokens: written = 0,
  } = usage;
  if (usage.costUsd !== undefined) return usage;
  const name = [`${provider}/${model}`, model].find((candidate) => Object.hasOwn(overrides, candidate));
  const own = name === undefined ? undefined : overrides[name];
  if (own) {
    const { input, output, cacheRead = input, cacheWrite = input } = own;
    const ofInput = (inputTokens - read - written) * input + read * cacheRead + written * cacheWrite;
    return { ...usage, costUsd: (ofInput + outputTokens * output) / 1e6 };
  }
  // Loaded on first use, and without a promise, since a step reports in passing.
  book ??= createRequire(import.meta.url)("@pydantic/genai-prices") as NonNullable<typeof book>;
  const tokens = {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cache_read_tokens: read,
    cache_write_tokens: written,
  };
  const price = book.calcPrice(tokens, model, { providerId: provider }) ?? book.calcPrice(tokens, model);
  return { ...usage, costUsd: price?.total_price };
}
