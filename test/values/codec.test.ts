import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { decode, encode } from "../../src/values/codec.ts";
import { toFailure, toThrown } from "../../src/values/failure.ts";
import { anyText, SEEDED, storable } from "./arbitraries.ts";

const stored = (value) => decode(encode(value, "It"));
const nested = (levels, wrap = (inner) => ({ inner })) => Array.from({ length: levels }).reduce(wrap, 1);

describe("the codec", () => {
  it("gives back what it was given, with its types", () => {
    fc.assert(
      fc.property(storable, (value) => void expect(stored(value)).toStrictEqual(value)),
      SEEDED,
    );
  });

  it("stores JSON as JSON", () => {
    fc.assert(
      fc.property(fc.json(), (text) => {
        const value = JSON.parse(JSON.stringify(JSON.parse(text)));
        expect(encode(value, "It")).toBe(JSON.stringify(value));
      }),
      SEEDED,
    );
  });

  it("keeps a key named __proto__ as data, whatever stands beside it", () => {
    for (const beside of [1, new Date(0)]) {
      const body = stored({ body: JSON.parse('{"__proto__":{"admin":true}}'), beside }).body;
      expect(Object.entries(body)).toEqual([["__proto__", { admin: true }]]);
      expect(body.admin).toBeUndefined();
    }
  });

  it.each([
    ["a Buffer", (whole) => Buffer.from(whole.buffer, 8, 2)],
    ["a typed array", (whole) => whole.subarray(8, 10)],
  ])("stores only the bytes that %s shows", (_, view) => {
    const part = view(new Uint8Array(100_000).fill(7));
    expect(encode(part, "It").length).toBeLessThan(100);
    expect(stored(part)).toStrictEqual(part);
  });

  it.each([
    ["objects", (inner) => ({ inner })],
    ["arrays", (inner) => [inner]],
    ["maps", (inner) => new Map([["k", inner]])],
  ])("takes 100 levels of %s, and refuses more", (_, wrap) => {
    expect(stored(nested(100, wrap))).toEqual(nested(100, wrap));
    for (const levels of [101, 100_000])
      expect(() => stored(nested(levels, wrap))).toThrow(/deeper than 100 levels/);
  });

  const cycle = { list: [] };
  cycle.list.push(cycle);

  it.each([
    [{ a: [() => {}] }, /value\.a\[0\] is a function/],
    [{ a: Promise.resolve() }, /value\.a is an instance of Promise/],
    [{ a: new WeakMap() }, /value\.a is an instance of WeakMap/],
    [new Map([["k", Symbol()]]), /is a symbol/],
    [{ toJSON: () => 1 }, /value\.toJSON is a function/],
    [cycle, /value\.list\[0\].*cycle/],
    [
      {
        get a() {
          throw new Error("closed");
        },
      },
      /It cannot be stored: closed/,
    ],
  ])("refuses what it cannot keep, and says where (%#)", (value, text) => {
    expect(() => stored(value)).toThrow(
      expect.objectContaining({ code: "value_not_storable", message: expect.stringMatching(text) }),
    );
  });

  it.each([
    ["bytes of text, not characters", () => "語".repeat(6 << 20)],
    [
      "shared parts as often as they are written",
      () => nested(60, (inner) => [inner, inner, "x".repeat(1000)]),
    ],
    ["long keys as often as they are written", () => new Array(1000).fill({ ["k".repeat(100_000)]: 1 })],
  ])("counts %s", (_, make) => {
    expect(() => stored(make())).toThrow(expect.objectContaining({ code: "value_too_large" }));
  });
});

describe("a failure", () => {
  it("keeps a built-in error's class, message, cause and fields", () => {
    const types = fc.constantFrom(Error, TypeError, RangeError, SyntaxError);
    fc.assert(
      fc.property(types, types, anyText, storable, (Type, Cause, message, detail) => {
        const error = Object.assign(new Type(message, { cause: new Cause("why") }), { detail });
        const again = toThrown(JSON.parse(JSON.stringify(toFailure(error))));
        expect(again).toStrictEqual(error);
        expect(again.cause).toBeInstanceOf(Cause);
      }),
      SEEDED,
    );
  });

  it("keeps what the platform throws", () => {
    const aborted = toThrown(toFailure(AbortSignal.abort().reason));
    expect([aborted instanceof DOMException, aborted.name]).toEqual([true, "AbortError"]);
    expect(toThrown(toFailure(new AggregateError([new RangeError("a")], "all"))).errors).toStrictEqual([
      new RangeError("a"),
    ]);
  });

  it("is made of anything at all", () => {
    const { proxy, revoke } = Proxy.revocable({}, {});
    revoke();
    const looped = new Error("loop");
    looped.cause = looped;
    for (const thrown of [
      proxy,
      looped,
      Symbol(),
      () => {},
      Object.create(null),
      new Error("x".repeat(20 << 20)),
    ]) {
      const failure = toFailure(thrown);
      expect(failure.message).toMatch(/./);
      expect(JSON.stringify(failure).length).toBeLessThan(4 << 20);
    }
  });
});
