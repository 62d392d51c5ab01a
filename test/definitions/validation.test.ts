import { readFileSync } from "node:fs";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { check } from "../../src/definitions/compile.ts";
import { definitionJsonSchema } from "../../src/definitions/schema.ts";
import { compileJsonSchema } from "../../src/values/schema.ts";
import { fits } from "../../src/values/schema-work.ts";
import { definitions } from "./generate.ts";
import { task } from "./support.ts";

const published = JSON.parse(
  readFileSync(new URL("../../docs/definition.schema.json", import.meta.url), "utf8"),
);
const of = (...steps) => ({ steps });
const each = (body) => ({ id: "e", kind: "foreach", over: [1], body });
const when = (predicate) => of(task("a", 1, { when: predicate }));
const nested = (depth) => (depth === 0 ? 1 : [nested(depth - 1)]);

it.each([
  [null, "its top level", "object"],
  [{}, "steps", "missing"],
  [{ ...of(task("a")), limts: {} }, "limts", "no such field"],
  [of(task("a", 1, { retry: { attempts: 2 } })), "steps[0].retry.attempts", "no such field"],
  [of({ id: "a", kind: "nap" }), "steps[0].kind", "sleep"],
  [of({ id: "a", kind: "sleep", ms: 3651 * 86_400_000 }), "steps[0].ms", "3,650 days"],
  [of({ id: "a", kind: "sleep", ms: "5s" }), "steps[0].ms", "template"],
  [of({ id: "a", kind: "sleep_until", at: "2030-02-30T00:00:00Z" }), "steps[0].at", "ISO 8601"],
  [of(task("a/b")), "steps[0].id", "letters"],
  [of(task("a"), each([task("b"), task("a")])), "steps[1].body[1].id", "also the id of steps[0]"],
  [of(each([])), "steps[0].body", "empty"],
  [of({ id: "e", kind: "foreach", over: [] }), "steps[0].body", "missing"],
  [of({ id: "l", kind: "loop", body: task("a") }), "steps[0].max_iterations", "missing"],
  [
    of({ id: "p", kind: "parallel", branches: { output: task("a") } }),
    "steps[0].branches.output",
    "would hide",
  ],
  [of(task("a", { x: ["${steps.b.output}"] }), task("b")), "steps[0].input.x[0]", "cannot have run"],
  [of(task("a", "${steps.a.output}")), "steps[0].input", "cannot have run"],
  [of(each(task("a", "${steps.e.outputs}"))), "steps[0].body.input", "cannot have run"],
  [of(task("a", "${steps.nobody}")), "steps[0].input", "names no step"],
  [of(task("a"), task("b", "${steps.a.outptu}")), "steps[1].input", "status, output, error"],
  [of(each(task("a")), task("b", "${steps.a.output}")), "steps[1].input", "steps.e.outputs"],
  [
    of({ id: "p", kind: "parallel", branches: [task("a"), task("b", "${steps.a}")] }),
    "steps[0].branches[1].input",
    "another branch",
  ],
  [{ ...of(each(task("a"))), output: "${item}" }, "output", "inside the body of a foreach"],
  [of(task("a", "${iter.index}")), "steps[0].input", "inside the body of a loop"],
  [of(task("a", "${env.HOME}")), "steps[0].input", "must start at"],
  [of(task("a", "total: ${input.n + 1}")), "steps[0].input", "path in braces"],
  [when({ all: [{ not: { path: "input", op: "is" } }] }), "steps[0].when.all[0].not.op", "eq"],
  [when({ path: "input", op: "eq" }), "steps[0].when.value", "needs a value"],
  [when({ path: "input", op: "ne", value: null }), "steps[0].when.value", "exists"],
  [when({ path: "input", op: "in", value: "abc" }), "steps[0].when.value", "needs a list"],
  [when({ path: "input", op: "matches", value: "(a)\\1" }), "steps[0].when.value", "backreference"],
  [{ ...of(task("a")), input_schema: { type: "text" } }, "input_schema", "not a valid JSON Schema"],
  [of(task("a", { n: Number.NaN })), "steps[0].input.n", "not JSON"],
  [of(task("a", "x".repeat(1 << 20))), "its top level", "1 MiB"],
  [of(task("a", nested(5000))), "its top level", "100 levels"],
])("refuses case %# at its place", async (body, place, cause) => {
  const error = await check(body).catch((thrown) => thrown);
  expect(error).toMatchObject({
    code: "invalid_definition",
    message: expect.stringContaining(`at ${place}: `),
  });
  expect(error.message).toContain(cause);
});

describe("any document", () => {
  const objectsIn = (value) =>
    Object(value) === value ? [value, ...Object.values(value).flatMap(objectsIn)] : [];

  it("is accepted by the published schema too, or refused by name", async () => {
    const validator = await compileJsonSchema(published);
    const change = fc.tuple(
      fc.nat(),
      fc.nat(),
      fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant(undefined)),
    );
    let refused = 0;
    await fc.assert(
      fc.asyncProperty(definitions, change, async (sound, [which, key, value]) => {
        await check(sound);
        expect(fits(validator, sound)).toBe(true);
        const body = JSON.parse(JSON.stringify(sound));
        const objects = objectsIn(body);
        const object = objects[which % objects.length];
        const keys = [...Object.keys(object), "extra"];
        object[keys[key % keys.length]] = value;
        const error = await check(body).then(
          () => undefined,
          (thrown) => thrown,
        );
        if (error) refused++;
        if (error) expect(error.code).toBe("invalid_definition");
        else expect(fits(validator, JSON.parse(JSON.stringify(body)))).toBe(true);
      }),
      { seed: 5, numRuns: 300 },
    );
    expect(refused).toBeGreaterThan(100);
    expect(fits(validator, of(task("a", 1, { extra: 1 })))).toBe(false);
  });
});

it("publishes the schema that the checks are made from", () => {
  expect(published, "Run scripts/definition-schema.js").toEqual(definitionJsonSchema());
});
