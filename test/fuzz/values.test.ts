import fc from "fast-check";
import { expect } from "vitest";
import { stringify } from "yaml";
import { decode, encode } from "../../src/values/codec.ts";
import { parseData } from "../../src/values/data/parse.ts";
import { formatMs, toMs } from "../../src/values/duration.ts";
import { StepwellError } from "../../src/values/errors.ts";
import { toErrorData, toFailure, toThrown } from "../../src/values/failure.ts";
import { toJson } from "../../src/values/json.ts";
import { refuseRounding } from "../../src/values/rounding.ts";
import { validate } from "../../src/values/schema.ts";
import { attempt, editedJson, editedText, fuzz, INHERITED, textOf, wordsOf } from "./support.ts";

const durations = editedText(fc.constantFrom("30s", "1.5 hours", "3650d", "0ms"), [
  ..."019.-e smhdw",
  "ms",
  "day",
]);

fuzz(
  "a duration is whole milliseconds within the limit, or is refused",
  1000,
  fc.oneof(durations, fc.anything()),
  async (given) => {
    const ms = await attempt(["invalid_duration"], () => toMs(given, "It"));
    if (!ms) return false;
    expect(Number.isInteger(ms.value) && ms.value >= 0 && ms.value <= toMs("3650d", "")).toBe(true);
    expect(toMs(`${ms.value}ms`, "It")).toBe(Math.abs(ms.value));
    expect(formatMs(ms.value)).toMatch(/^[\d.]+[a-z]+( \d+[a-z])?$/);
    return true;
  },
);

const key = fc.oneof(fc.constantFrom(...INHERITED, "toJSON", "cause", "stack", "code", "0"), fc.string());
const { anything } = fc.letrec((tie) => ({
  anything: fc.oneof(
    { maxDepth: 3 },
    fc.anything({
      ...{ key, maxDepth: 2, maxKeys: 3, withBigInt: true, withDate: true, withMap: true, withSet: true },
      ...{ withNullPrototype: true, withSparseArray: true, withTypedArray: true, withBoxedValues: true },
    }),
    fc.constantFrom(
      /a/gu,
      new URL("https://example.test/"),
      new DataView(new ArrayBuffer(4), 1),
      Symbol(),
      () => {},
    ),
    fc.dictionary(key, tie("anything"), { maxKeys: 3 }),
    fc.array(tie("anything"), { maxLength: 3 }),
    fc
      .dictionary(key, tie("anything"), { maxKeys: 2 })
      .map((fields) =>
        Object.defineProperties(new TypeError("no"), Object.getOwnPropertyDescriptors(fields)),
      ),
  ),
}));

fuzz("a value that is stored comes back with the same JSON form", 600, anything, async (value) => {
  const payload = await attempt(["value_not_storable"], () => encode(value, "It"));
  if (!payload) return false;
  expect(payload.value.isWellFormed() && !payload.value.includes("\0")).toBe(true);
  expect(JSON.stringify(toJson(decode(payload.value)))).toBe(JSON.stringify(toJson(value)));
  return true;
});

fuzz("anything that is thrown can be recorded, thrown again and shown", 400, anything, (thrown) => {
  const failure = JSON.parse(JSON.stringify(toFailure(thrown)));
  toThrown(failure);
  const { name, message } = toJson(toErrorData(failure));
  expect([typeof name, typeof message]).toEqual(["string", "string"]);
  return failure.thrown !== undefined;
});

fuzz(
  "a whole number in JSON is refused only if it would change",
  500,
  fc.bigInt(-(10n ** 18n), 10n ** 18n),
  async (number) => {
    const taken = await attempt(["invalid_argument"], () =>
      refuseRounding(`{"a": "${number}", "b": ${number}}`, "it"),
    );
    expect(taken !== undefined).toBe(JSON.stringify(Number(number)) === `${number}`);
    return taken;
  },
);

const MARKS = [
  ..."{}[]:,-#&*!|>?%",
  "&a ",
  "*a",
  "<<: ",
  "---\n",
  "\n  ",
  ": ",
  "//",
  "/*",
  "1e999",
  "!!set ",
  "!!binary ",
];
const read = (file, text) =>
  attempt(["invalid_syntax"], () =>
    parseData(file, text, (problem, { line, column }) => {
      expect(line >= 1 && column >= 1 && line <= text.split(/\r\n?|\n/).length).toBe(true);
      return new StepwellError("invalid_syntax", problem);
    }),
  );
const { data } = fc.letrec((tie) => ({
  data: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(fc.integer(), fc.constantFrom(null, true, 0.5, 1e21), textOf(["a", "no", "1", ": ", "#"], 3)),
    fc.array(tie("data"), { maxLength: 3 }),
    fc.dictionary(key, tie("data"), { maxKeys: 3, noNullPrototype: true }),
  ),
}));

fuzz(
  "a JSON file is read as JSON.parse reads it",
  1000,
  editedText(
    data.map((value) => JSON.stringify(value, null, 1)),
    MARKS,
  ),
  async (text) => {
    const parsed = await read("a.json", text);
    const strict = await Promise.resolve(text)
      .then((json) => JSON.stringify(JSON.parse(json)))
      .catch(() => undefined);
    if (parsed && strict) expect(JSON.stringify(parsed.value)).toBe(strict);
    return parsed;
  },
);

const yamlOf = (value) => stringify({ a: value, b: [value] }, { merge: true });

fuzz(
  "a YAML file gives back what was written, and after edits is read or refused at a place",
  400,
  data.chain((value) => fc.tuple(fc.constant(value), editedText(fc.constant(yamlOf(value)), MARKS))),
  async ([value, edited]) => {
    expect(JSON.stringify((await read("a.yaml", yamlOf(value))).value)).toBe(
      JSON.stringify({ a: value, b: [value] }),
    );
    return read("a.yaml", edited);
  },
);

const SCHEMA = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  type: "object",
  required: ["id"],
  properties: { id: { type: "integer", minimum: 1 }, next: { $ref: "#" }, tags: { $ref: "#/$defs/tags" } },
  additionalProperties: false,
  $defs: {
    tags: { uniqueItems: true, items: { anyOf: [{ format: "url" }, { pattern: "^a" }, { enum: [1, {}] }] } },
  },
};
const INPUT = { id: 1, next: { id: 2 }, tags: ["a", "https://example.test/"] };
const KEYWORDS = [...wordsOf(SCHEMA), "$id", "$dynamicRef", "allOf", "not", "const", "unevaluatedProperties"];
const schemasAndInputs = fc.tuple(
  editedJson(fc.constant(SCHEMA), KEYWORDS),
  editedJson(fc.constant(INPUT), wordsOf(INPUT)),
);

fuzz(
  "a JSON Schema takes a value, refuses it, or is refused itself",
  40,
  schemasAndInputs,
  ([schema, input]) => attempt(["invalid_schema", "invalid_input"], () => validate(schema, input, "It")),
);
