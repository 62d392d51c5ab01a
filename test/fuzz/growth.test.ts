// Small inputs whose work once doubled at each level, or grew with the square of their size.
import { describe, expect, test } from "vitest";
import { check } from "../../src/definitions/compile.ts";
import { encode } from "../../src/values/codec.ts";
import { refuseNesting } from "../../src/values/nesting.ts";
import { validate } from "../../src/values/schema.ts";

const times = (count, each) => Array.from({ length: count }, (_, index) => each(index));
const named = (count, each) => Object.fromEntries(times(count, (index) => [`n${index}`, each(index)]));

describe("a JSON Schema", () => {
  const doubling = (keyword, leaf) => ({
    $ref: "#/$defs/n0",
    $defs: named(41, (n) =>
      n === 40 ? leaf : { [keyword]: times(2, () => ({ $ref: `#/$defs/n${n + 1}` })) },
    ),
  });

  test.each([
    ["that all must fit", doubling("allOf", { type: "string" }), "x"],
    ["that none fits, on a large value", doubling("anyOf", { type: "number" }), "x".repeat(1e6)],
    [
      "through the value",
      { allOf: times(2, () => ({ items: { $ref: "#" } })) },
      JSON.parse("[".repeat(60) + "]".repeat(60)),
    ],
  ])("is refused when its references double: %s", async (_, schema, value) => {
    await expect(validate(schema, value, "It")).rejects.toMatchObject({
      code: "invalid_schema",
      message: expect.stringMatching(/many times over.*Correct its \$ref/),
    });
  });

  test("follows as many references as a large value needs", async () => {
    const items = { anyOf: times(20, (n) => ({ $ref: `#/$defs/n${n}` })) };
    const schema = { items, $defs: named(20, (n) => ({ const: n })) };
    await expect(validate(schema, Array(20_000).fill(19), "It")).resolves.toHaveLength(20_000);
  });

  test("may refer to a deep part, and check a long url", async () => {
    const deep = times(45, () => 0).reduce((inner) => ({ allOf: [inner] }), { format: "url" });
    const schema = { $ref: "#/$defs/deep", $defs: { deep } };
    await expect(validate(schema, "https://example.test/a?b", "It")).resolves.toBeTruthy();
    await expect(validate(schema, `http://${":".repeat(1e6)}`, "It")).rejects.toThrow('format "url"');
  });
});

describe("a definition's patterns", () => {
  const steps = (patterns) =>
    patterns.map((value, n) => ({
      id: `s${n}`,
      kind: "task",
      when: { path: "input", op: "matches", value },
    }));
  const large = times(5000, (n) => `${".{1,1000}".repeat(10)}${n}`);

  test("share a limit on their compiled size", async () => {
    await expect(check({ steps: steps(large) })).rejects.toThrow(
      /steps\[12\].when.value: .*250000 instructions/,
    );
    const input_schema = { allOf: large.map((pattern) => ({ pattern })) };
    await expect(check({ input_schema, steps: steps(["a"]) })).rejects.toThrow(
      /input_schema: .*250000 instructions/,
    );
  });

  test("count once however often they are used", async () => {
    expect((await check({ steps: steps(times(100, () => large[0])) })).plan.steps).toHaveLength(100);
  });
});

test("errors that share their causes are refused for their size", () => {
  const error = times(40, () => 0).reduce((a) => Object.assign(new Error("no"), { a, b: a }), 1);
  expect(() => encode(error, "It")).toThrow(/over the limit/);
});

test("long JSON is refused for its depth before it is parsed, and brackets in its text do not count", () => {
  expect(() => refuseNesting("[".repeat(4e7), "It")).toThrow("It nests deeper than 100 levels");
  const value = times(3000, () => [{ '\\"[': `"${"[{".repeat(200)}\\` }]);
  expect(refuseNesting(JSON.stringify(value), "It")).toBeUndefined();
});
