import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { formatMs, toMs } from "../../src/values/duration.ts";
import { SEEDED } from "./arbitraries.ts";

const MAX_MS = 3650 * 86_400_000;
const UNITS = [
  ["ms", "millisecond", 1],
  ["s", "second", 1000],
  ["m", "minute", 60_000],
  ["h", "hour", 3_600_000],
  ["d", "day", 86_400_000],
];

describe("a duration", () => {
  it("is read the same in each spelling", () => {
    fc.assert(
      fc.property(fc.nat(7300), fc.constantFrom(...UNITS), (halves, [short, long, ms]) => {
        const amount = halves / 2;
        for (const duration of [amount * ms, `${amount}${short}`, `${amount} ${long}`, `${amount} ${long}s`])
          expect(toMs(duration, "It")).toBe(Math.round(amount * ms));
      }),
      SEEDED,
    );
  });

  it.each([
    Number.NaN,
    Infinity,
    -1,
    MAX_MS + 1,
    "3651d",
    "",
    "10",
    "-1s",
    "1e3s",
    "1 month",
    "1M",
    "1h30m",
    "１s",
    "1s\n",
    "1 constructor",
    null,
    true,
    5n,
    [5],
    new Date(5),
  ])("is refused by name when it is %o", (duration) => {
    expect(() => toMs(duration, "The delay")).toThrow(
      expect.objectContaining({ code: "invalid_duration", message: expect.stringMatching(/^The delay is /) }),
    );
  });

  it("is shown in at most two units, which add up to about what it was", () => {
    fc.assert(
      fc.property(fc.double({ min: 0, max: Math.log(MAX_MS - 1), noNaN: true }), (power) => {
        const ms = Math.round(Math.exp(power));
        const parts = formatMs(ms).split(" ");
        expect(parts.length).toBeLessThanOrEqual(2);
        expect(Math.abs(parts.reduce((sum, part) => sum + toMs(part, "It"), 0) - ms)).toBeLessThanOrEqual(
          ms * 0.05,
        );
      }),
      SEEDED,
    );
  });
});
