import type { SpendTotal } from "../../../src/engine/chores/spending.ts";

const DAY_MS = 86_400_000;

/** In UTC, ending with today. */
export const lastDays = (count: number) =>
  Array.from({ length: count }, (_, index) =>
    new Date(Date.now() - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );

export function sum(costs: SpendTotal[] = []) {
  const of = (field: "costUsd" | "inputTokens" | "outputTokens") =>
    costs.reduce((total, cost) => total + cost[field], 0);
  return { costUsd: of("costUsd"), inputTokens: of("inputTokens"), outputTokens: of("outputTokens") };
}
