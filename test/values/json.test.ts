import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { toJson } from "../../src/values/json.ts";
import { SEEDED, storable } from "./arbitraries.ts";

describe("the JSON mapping", () => {
  it("leaves JSON as it is", () => {
    fc.assert(
      fc.property(
        fc.jsonValue(),
        (value) => void expect(JSON.stringify(toJson(value))).toBe(JSON.stringify(value)),
      ),
      SEEDED,
    );
  });

  it("leaves nothing for JSON.stringify to drop or change", () => {
    fc.assert(
      fc.property(storable, (value) => {
        JSON.stringify(toJson(value), function (key, item) {
          expect(item).toBe(this[key]);
          if (typeof item === "number") expect(Number.isFinite(item)).toBe(true);
          else if (typeof item !== "object") expect(typeof item).toMatch(/string|boolean/);
          else if (item) expect([Array, Object]).toContain(item.constructor);
          return item;
        });
      }),
      SEEDED,
    );
  });

  it.each([
    [{ a: undefined }, { a: null }],
    [new Date(0), "1970-01-01T00:00:00.000Z"],
    [Number.NaN, { $number: "NaN" }],
    [-Infinity, { $number: "-Infinity" }],
    [2n ** 64n, { $bigint: "18446744073709551616" }],
    [new Map([[1n, "a"]]), { $map: [[{ $bigint: "1" }, "a"]] }],
    [new Set([1]), { $set: [1] }],
    [new Uint8Array([1, 2, 3, 4]).subarray(1), { $bytes: "AgME" }],
    [new URL("https://example.test/a"), "https://example.test/a"],
    [
      Object.assign(new TypeError("no"), { code: 7 }),
      expect.objectContaining({ name: "TypeError", message: "no", code: 7 }),
    ],
  ])("maps a value that JSON lacks (%#)", (value, json) => {
    expect(toJson(value)).toEqual(json);
  });
});
