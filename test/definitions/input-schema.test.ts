import { expect, test } from "vitest";
import { openEngine } from "../support/engine.ts";

async function starterFor(input_schema) {
  const engine = await openEngine({ db: ":memory:" });
  await engine.definitions.put({
    id: "flow",
    body: { input_schema, steps: [{ id: "a", kind: "sleep", ms: 1 }] },
  });
  return (input) =>
    engine.runs.start({ workflow: "flow", input }).then(
      () => "started",
      ({ code }) => code,
    );
}

test("a pattern that would backtrack for ever is decided, and each pattern is its own", async () => {
  const start = await starterFor({ properties: { a: { pattern: "^(a+)+$" }, b: { pattern: "\\u00e9" } } });
  expect(await start({ a: `${"a".repeat(100)}!` })).toBe("invalid_input");
  expect(await start({ a: "aa", b: "café" })).toBe("started");
  expect(await start({ b: "aa" })).toBe("invalid_input");
});

test("a pattern with lookaround is refused when it is stored", async () => {
  await expect(starterFor({ pattern: "(?=a)" })).rejects.toThrow(/at input_schema: .*no lookaround/);
});

test.each(["$async", "~standard"])("the key %s does not change how a schema is checked", async (key) => {
  const start = await starterFor({ [key]: true, type: "string" });
  expect([await start(1), await start("one")]).toEqual(["invalid_input", "started"]);
});

test("a schema whose references never end, or double at each level, is refused when it is stored", async () => {
  const twice = (level) => ({ allOf: [{ $ref: `#/$defs/${level}` }, { $ref: `#/$defs/${level}` }] });
  const $defs = { ...Array.from({ length: 40 }, (_, level) => twice(level + 1)), 40: { type: "object" } };
  for (const schema of [{ $ref: "#" }, { $defs, $ref: "#/$defs/0" }])
    await expect(starterFor(schema)).rejects.toThrow(/at input_schema: .*refers to itself/);
});

test("a schema that runs away only on some inputs is named as the cause", async () => {
  const $defs = { loop: { type: "number", allOf: [{ $ref: "#/$defs/loop" }] } };
  const start = await starterFor({ $defs, properties: { a: { $ref: "#/$defs/loop" } } });
  expect([await start({ b: 1 }), await start({ a: 1 })]).toEqual(["started", "invalid_schema"]);
});

test("uniqueItems takes a long list, and sees past the order of keys", async () => {
  const start = await starterFor({ uniqueItems: true });
  expect(await start(Array.from({ length: 50_000 }, (_, id) => ({ id })))).toBe("started");
  expect(await start([1, "1", [1], null])).toBe("started");
  expect(
    await start([
      { a: 1, b: 2 },
      { b: 2, a: 1 },
    ]),
  ).toBe("invalid_input");
});
