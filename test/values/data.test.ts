import { describe, expect, test } from "vitest";
import { parseData } from "../../src/values/data/parse.ts";

const read = (file, text) =>
  parseData(file, text, (problem, { line, column }) => new Error(`${line}:${column}: ${problem}`));
const lines = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");

test.each([
  ["a.json", '{"a": 1,\r\n "a": 2}', /^2:2: The key "a" is given twice/],
  ["a.yaml", "1: a\r'1': b", /^2:1: The key "1" is given twice/],
  ["a.json", "[12345678901234567890]", /^1:2: .*cannot be kept exactly/],
  ["a.yaml", "id: 12345678901234567890", /^1:5: .*cannot be kept exactly/],
  ["a.yaml", "note: !important call back", /^1:7: Unresolved tag/],
  ["a.yaml", "to: {{name}}", /^1:6: A key must be text/],
  ["a.yaml", "cron: *5", /^1:7: This alias has no anchor/],
  ["a.yaml", "a: 1\n---\nb: 2", /^2:1: A second document/],
  ["a.json", "[".repeat(1e6), /deeper than the limit of 100 levels/],
  ["a.yaml", "[".repeat(1e6), /deeper than the limit of 100 levels/],
  ["a.yaml", "a: &a [*a]", /deeper than the limit of 100 levels/],
  [
    "a.yaml",
    `a: &a0 {}\n${lines(40, (n) => `a${n}: &a${n + 1} { <<: [*a${n}, *a${n}] }`)}`,
    /limit of 500000/,
  ],
])("refuses what would be lost or would not end (%s, %#)", async (file, text, message) => {
  await expect(read(file, text)).rejects.toThrow(message);
});

test.each(["a.json", "a.yaml"])("%s keeps the key __proto__, and 100 levels", async (file) => {
  const text = `{"__proto__":${'{"a":'.repeat(99)}1${"}".repeat(100)}`;
  expect(JSON.stringify(await read(file, text))).toBe(text);
});

describe("YAML", () => {
  test("takes an anchor any number of times, each alias meaning the latest", async () => {
    const text = `- &x 1\n- &y [&x 2]\n- &x 3\n- *y\n${lines(500, () => "- *x")}`;
    expect(await read("a.yml", text)).toEqual([1, [2], 3, [2], ...Array(500).fill(3)]);
  });

  test("merges keys, and ends at a closing mark", async () => {
    const text = "---\na: &a { x: 1, y: 1 }\nb: { <<: *a, y: 2 }\n---\n";
    expect(await read("a.yaml", text)).toEqual({ a: { x: 1, y: 1 }, b: { x: 1, y: 2 } });
  });
});
