// What a step says of its try in response headers, since the keys of an answer are the protocol's alone.
import { checkKeys, invalid } from "../values/check.ts";
import { messageOf } from "../values/errors.ts";
import type { Usage } from "../values/run.ts";
import { checkUsage } from "../values/usage.ts";

const FIELDS = new Map(
  Object.entries({
    model: "model",
    provider: "provider",
    input_tokens: "inputTokens",
    output_tokens: "outputTokens",
    cache_read_tokens: "cacheReadTokens",
    cache_write_tokens: "cacheWriteTokens",
    cost_usd: "costUsd",
  }),
);

function usageOf(report: unknown): Usage {
  checkKeys(report, "usage", [...FIELDS.keys()]);
  const entries = Object.entries(report as object).map(([name, value]) => [FIELDS.get(name), value]);
  return checkUsage(Object.fromEntries(entries));
}

/** One report as JSON, or a list. A header that is repeated arrives joined by commas. */
export function usageIn(header: string | undefined): Usage[] {
  try {
    return header === undefined ? [] : (JSON.parse(`[${header}]`) as unknown[]).flat().map(usageOf);
  } catch (error) {
    const why = error instanceof SyntaxError ? "It is not JSON." : messageOf(error);
    const named = [...FIELDS].reduce((text, [name, field]) => text.replaceAll(field, name), why);
    throw invalid(`a Stepwell-Usage header that is not valid. ${named}`);
  }
}
