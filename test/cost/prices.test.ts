import { expect, test } from "vitest";
import { priced } from "../../src/engine/prices.ts";

const usage = { inputTokens: 100_000, outputTokens: 0, cacheReadTokens: 80_000, cacheWriteTokens: 10_000 };

test("cached tokens have their own prices, in the book and in an override", () => {
  const prices = { ours: { input: 10, output: 0, cacheRead: 1 } };
  // Sonnet 4 costs $3 a million, $0.30 from the cache and $3.75 into it.
  expect(
    ["claude-sonnet-4-20250514", "ours"].map((model) => priced({ ...usage, model }, prices).costUsd),
  ).toEqual([expect.closeTo(0.03 + 0.024 + 0.0375, 9), expect.closeTo(0.1 + 0.08 + 0.1, 9)]);
});

test("more cached tokens than input are refused by name", () => {
  expect(() => priced({ ...usage, model: "m", inputTokens: 85_000 }, {})).toThrow(/cacheWriteTokens/);
});
