import fc from "fast-check";
import { drawDefinition, renderMermaid, renderSvg, renderText } from "stepwell/diagram";
import { expect } from "vitest";
import { check } from "../../src/definitions/compile.ts";
import { descend, parsePath } from "../../src/definitions/path.ts";
import { compilePredicate } from "../../src/definitions/predicate.ts";
import { compileTemplate } from "../../src/definitions/template.ts";
import { setUp } from "../definitions/support.ts";
import { attempt, editedJson, editedText, fuzz, SLIP, wordsOf } from "./support.ts";

const REFUSED = ["invalid_definition"];
const INPUT = { id: "a", n: 1, lines: [{ sku: "x" }, null], "two words": true, at: "2020-01-01T00:00:00Z" };
const read = (path) => descend(INPUT, path.keys);

const templates = editedText(
  fc.constantFrom("${input.lines[0].sku}", 'a ${input["two words"]} $${b} ${input.lines}', "${input}"),
  [...'${}[]."0', "${", "$${", "input", "lines"],
);

fuzz("a template gives JSON from the paths that it names, or is refused", 2000, templates, async (text) => {
  const paths = [];
  const template = await attempt(REFUSED, () => compileTemplate(text, "output", (path) => paths.push(path)));
  if (!template) return false;
  const value = template.value(read);
  expect(JSON.parse(JSON.stringify(value))).toEqual(value);
  for (const path of paths) {
    expect(text).toContain(`\${${path.text}}`);
    expect(parsePath(path.text, "output")).toEqual(path);
  }
  return true;
});

const PREDICATE = {
  any: [
    { not: { path: "input.id", op: "matches", value: "^(a|b){2,}[\\d]+$" } },
    { all: [{ path: "input.n", op: "lt", value: "${input.lines.length}" }] },
    { path: "input.lines[0]", op: "in", value: [{ sku: "x" }] },
    { path: "input.at", op: "exists" },
  ],
};
const predicates = editedJson(fc.constant(PREDICATE), [
  ...wordsOf(PREDICATE),
  "eq",
  "ne",
  "gte",
  "(",
  "\\",
  "*",
]);

fuzz(
  "a predicate is true or false, and its `not` the other, or it is refused",
  1000,
  predicates,
  async (given) => {
    const holds = (predicate) => compilePredicate(predicate, "when", () => {})(read);
    const result = await attempt(REFUSED, () => holds(given));
    if (result) expect([result.value, holds({ not: given })].sort()).toEqual([false, true]);
    return result;
  },
);

const DEFINITION = {
  limits: { max_steps: 50, run_timeout_ms: 100_000 },
  steps: [
    {
      id: "a",
      kind: "task",
      type: "work",
      input: { n: "${input.n}" },
      retry: { max_attempts: 2 },
      on_error: "continue",
    },
    { id: "b", kind: "foreach", over: "input.lines", body: { id: "c", kind: "sleep", ms: "${index}" } },
    {
      ...{ id: "d", kind: "parallel", when: { path: "steps.a.status", op: "ne", value: "skipped" } },
      branches: {
        left: [{ id: "e", kind: "sleep_until", at: "${input.at}" }],
        right: {
          id: "f",
          kind: "wait_event",
          event: "go",
          key: "${input.id}",
          timeout_ms: 5,
          on_timeout: "continue",
        },
      },
    },
    {
      ...{ id: "g", kind: "loop", max_iterations: 2, until: { path: "iter.index", op: "eq", value: 1 } },
      body: [{ id: "h", kind: "task", type: "work" }],
    },
  ],
  output: ["${steps.b.outputs}", "${steps.d.left}", "${run.id}"],
};
const definitions = editedJson(fc.constant(DEFINITION), [
  ...wordsOf(DEFINITION),
  "${input}",
  "${input.lines}",
  "${item}",
]);

fuzz("a definition that can be stored can be drawn", 600, definitions, async (body) => {
  const stored = await attempt(REFUSED, () => check(body));
  const drawn = await attempt(stored ? [] : REFUSED, () => drawDefinition("it", body));
  for (const render of drawn ? [renderText, renderMermaid, renderSvg] : [])
    expect(render(drawn.value)).not.toMatch(/NaN/);
  if (stored) expect((await check(JSON.parse(stored.value.text))).text).toBe(stored.value.text);
  return stored;
});

let engine: ReturnType<typeof setUp>;

fuzz("a run of a stored definition succeeds, or fails in our own words", 60, definitions, async (body) => {
  if (!(await attempt(REFUSED, () => check(body)))) return false;
  engine ??= setUp({ newDb: () => ":memory:" });
  const { run } = await engine;
  // An edit may have made a wait endless.
  await run({ ...body, limits: { run_timeout_ms: 300 } }, INPUT).catch((error) => {
    expect(error.run.error).toMatchObject({
      code: expect.any(String),
      message: expect.not.stringMatching(SLIP),
    });
  });
  return true;
});
