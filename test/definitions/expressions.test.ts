import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { descend } from "../../src/definitions/path.ts";
import { compilePredicate } from "../../src/definitions/predicate.ts";
import { compileTemplate } from "../../src/definitions/template.ts";

const reading = (input) => (path) => descend(input, path.keys);
const render = (template, input) => compileTemplate(template, "", () => {})(reading(input));
const holds = (predicate, input) => compilePredicate(predicate, "", () => {})(reading(input));
const compare = (a, op, b) => holds({ path: "input.a", op, value: "${input.b}" }, { a, b });
const always = (...parts) => fc.assert(fc.property(...parts), { seed: 11, numRuns: 400 });

const json = fc.jsonValue({ maxDepth: 2 }).map((value) => JSON.parse(JSON.stringify(value)));
const tricky = fc.string({
  unit: fc.constantFrom("$", "{", "}", "${input}", "$${", "a", "é", "\\", '"', "]", "."),
});

describe("templates", () => {
  it("give the value itself for a lone path, and its text otherwise", () => {
    always(json, (value) => {
      const text = typeof value === "string" ? value : JSON.stringify(value);
      expect(render({ lone: ["${input}"], text: "<${input}>" }, value)).toEqual({
        lone: [value],
        text: `<${text}>`,
      });
    });
  });

  it("give back any text whose openings are escaped", () => {
    always(tricky, (text) => void expect(render(text.split("${").join("$${"), null)).toBe(text));
  });

  it("never expand what was substituted", () => {
    always(tricky, (text) => void expect(render("${input}|${input}", text)).toBe(`${text}|${text}`));
  });

  it("reach any key in brackets", () => {
    always(fc.oneof(tricky, fc.string({ unit: "binary" }), fc.constant("__proto__")), json, (key, value) => {
      expect(render(`\${input[0][${JSON.stringify(key)}]}`, [{ [key]: value }])).toEqual(value);
    });
  });

  it("render any text or refuse it by name", () => {
    always(tricky, tricky, (before, inside) => {
      let outcome: string;
      try {
        outcome = typeof render(`.${before}\${${inside}`, "x");
      } catch (error) {
        outcome = error.code;
      }
      expect(["string", "invalid_definition"]).toContain(outcome);
    });
  });

  it.each(["constructor", "__proto__", "list.map", "text.length", "none.deeper", "list[2]"])(
    "find null at %s",
    (path) => {
      expect(render(`\${input.${path}}`, { list: [1], text: "abc" })).toBe(null);
    },
  );

  it("keep a key named __proto__ as data", () => {
    const rendered = render(JSON.parse('{"__proto__": {"x": "${input}"}}'), 1);
    expect(JSON.stringify(rendered)).toBe('{"__proto__":{"x":1}}');
  });

  it("stop at the size limit", () => {
    expect(() => render(Array(5000).fill("x${input}"), "y".repeat(1 << 20))).toThrow("more than 16 MiB");
  });
});

describe("predicates", () => {
  const typeOf = (value) => Object.prototype.toString.call(value);

  it("are false for unlike types", () => {
    always(json, json, fc.constantFrom("eq", "ne", "lt", "lte", "gt", "gte"), (a, b, op) => {
      fc.pre(typeOf(a) !== typeOf(b));
      expect(compare(a, op, b)).toBe(false);
    });
  });

  it("order numbers, and text", () => {
    const small = fc.integer({ min: -3, max: 3 });
    always(fc.oneof(fc.tuple(small, small), fc.tuple(fc.string(), fc.string())), ([a, b]) => {
      const found = ["eq", "ne", "lt", "lte", "gt", "gte"].map((op) => compare(a, op, b));
      expect(found).toEqual([a === b, a !== b, a < b, a <= b, a > b, a >= b]);
    });
  });

  it("compare by content", () => {
    always(json, json, (a, b) => {
      expect(compare({ a, b }, "eq", structuredClone({ b, a }))).toBe(true);
      expect(compare([a], "ne", [a, b])).toBe(true);
      expect(compare(a, "in", [b, structuredClone(a)])).toBe(true);
      expect(compare(a, "in", [[a]])).toBe(false);
      expect(holds({ path: "input", op: "exists" }, a)).toBe(a !== null);
    });
  });

  it("combine as logic does", () => {
    always(fc.array(fc.boolean()), (flags) => {
      const parts = flags.map((_, index) => ({ path: `input[${index}]`, op: "eq", value: true }));
      expect(holds({ all: parts }, flags)).toBe(flags.every(Boolean));
      expect(holds({ not: { any: parts } }, flags)).toBe(!flags.some(Boolean));
    });
  });

  it("match as JavaScript does, and end where backtracking would not", () => {
    const matches = (value, text) => holds({ path: "input", op: "matches", value }, text);
    const patterns = fc.constantFrom("^a+b$", "a|bb", "b{2}", "^(ab)*$", "[^a]");
    always(patterns, fc.string({ unit: fc.constantFrom("a", "b") }), (pattern, text) => {
      expect(matches(pattern, text)).toBe(new RegExp(pattern).test(text));
    });
    expect(matches("^(a+)+$", `${"a".repeat(50_000)}!`)).toBe(false);
    expect(matches("1", 1)).toBe(false);
  });
});
