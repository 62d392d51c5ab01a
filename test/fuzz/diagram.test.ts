// Programs that are valid and senseless, so that the analysis meets every value in every place.
import fc from "fast-check";
import { allNodes, layout, matchOperations, renderMermaid, renderSvg, renderText } from "stepwell/diagram";
import { expect } from "vitest";
import { drawSource } from "../../src/diagram/source/discover.ts";
import { entrypoint, native } from "../diagram/draw.ts";
import { attempt, editedText, fuzz, INHERITED } from "./support.ts";

const NAMES = [..."abcfK", "wf", "input", "this", "Promise", "Object", "Array", "Math", "Date", "undefined"];
const MEMBERS = [
  ...[
    "do",
    "sleep",
    "sleepUntil",
    "waitForEvent",
    "child",
    "task",
    "approval",
    "parallel",
    "race",
    "transaction",
  ],
  ...[
    "agents",
    "open",
    "run",
    "stop",
    "continueAsNew",
    "all",
    "any",
    "allSettled",
    "resolve",
    "catch",
    "finally",
  ],
  ...[
    "map",
    "forEach",
    "reduce",
    "push",
    "concat",
    "join",
    "from",
    "entries",
    "values",
    "assign",
    "bind",
    "call",
  ],
  ...["apply", "now", "random", "timeout", "retries", "rollback", "label", "type", "a", "f", ...INHERITED],
];
const LITERALS = [
  '"a"',
  '""',
  '"__proto__"',
  '"<\\0\\ud800>"',
  "0",
  "1e999",
  "1n",
  "null",
  "/a/",
  "[]",
  "({})",
];
// In a form, E is an expression, S a statement, M a member's name and V a variable.
const EXPRESSIONS = [
  ...[
    "wf.M(E, E)",
    "wf.M(E, E, E)",
    'wf.do("s", E, E)',
    "wf.M(...E)",
    "Promise.M(E)",
    "Promise.M([E, E])",
    "(E).M",
  ],
  ...[
    "(E).M(E)",
    "(E)?.M(E, E)",
    "(E)[E]",
    "(E)(E)",
    "V(E, E)",
    "V.M(E)",
    "new (E)(E)",
    "(await E)",
    "(E ? E : E)",
  ],
  ...[
    "(E && E)",
    "(E ?? E)",
    "(E + E)",
    "(E === E)",
    "(!E)",
    "(-E)",
    "(E, E)",
    "(V = E)",
    "(V += E)",
    "(V ||= E)",
  ],
  ...[
    "(V.M = E)",
    "(V++)",
    "([V, ...V] = E)",
    "({ M: V = E } = E)",
    "[E, , ...E]",
    "({ M: E, ...E })",
    "({ [E]: E })",
  ],
  ...[
    "({ async M(V) { S } })",
    "(async (V) => E)",
    "(async (V = E) => { S })",
    "(async function* (...V) { S })",
  ],
  ...[
    "(class extends (E) { async M(V) { S } })",
    "`a${E}`",
    "(E)`a${E}`",
    "(E as any)",
    "import(E)",
    "(void E)",
  ],
];
const STATEMENTS = [
  ...[
    "E;",
    "await E;",
    "await E; S",
    "return E;",
    "throw E;",
    "{ const V = E; S }",
    "{ const { M: V } = E; S }",
  ],
  ...[
    "{ S S }",
    "if (E) { S } else { S }",
    "for (V of E) { S continue; }",
    "for await (const [V] of E) { S }",
  ],
  ...[
    "for (V in E) { S }",
    "for (; E; E) { S break; }",
    "do { S } while (E);",
    "{ async function V() { S } S }",
  ],
  ...[
    "switch (E) { default: S case E: S break; }",
    "try { S } catch (V) { S } finally { S }",
    "try { S } finally { S }",
  ],
];

const LEAVES = {
  E: [...NAMES, ...LITERALS, "wf", 'wf.do("t", f)', 'wf.sleep("n", 1)'],
  S: ['await wf.do("u", f);'],
  M: MEMBERS,
  V: [..."abcfK"],
};
const FORMS = { E: EXPRESSIONS, S: STATEMENTS };
const REST = "let a, b = [], c = { f }; async function f(wf, a) { S } class K { async f(wf) { S } }";

/** Each number makes one choice, so a shorter list is a smaller program. */
function program(numbers) {
  const left = [...numbers];
  const pick = (options) => options[(left.pop() ?? 0) % options.length];
  const fill = (form, depth) =>
    form.replace(/\b[ESMV]\b/g, (hole) =>
      FORMS[hole] && pick([5, 4, 3, 2, 1, 0]) > depth && left.length > 0
        ? fill(pick(FORMS[hole]), depth + 1)
        : pick(LEAVES[hole]),
    );
  const [body, rest] = [fill("S await E; S", -1), fill(REST, 0)];
  return pick([native(body, rest), entrypoint(`const wf = step; ${body}`, "", rest)]);
}

const programs = fc.array(fc.noBias(fc.nat(9999)), { maxLength: 300, size: "max" }).map(program);
const sources = fc.oneof({ weight: 5, arbitrary: programs }, editedText(programs, [..."(){}[],.", ...NAMES]));

fuzz(
  "any program is drawn with one id for each node, or has its syntax error named",
  150,
  sources,
  async (source) => {
    const drawn = await attempt(["syntax_error"], () => drawSource("/fuzz/main.ts", source, "/fuzz"));
    for (const graph of drawn?.value.workflows ?? []) {
      const ids = allNodes(graph).map(({ id }) => id);
      expect(new Set(ids).size).toBe(ids.length);
      const sent = JSON.parse(JSON.stringify(graph));
      for (const render of [renderText, renderMermaid, renderSvg]) expect(render(sent)).toBe(render(graph));
      expect(renderSvg(graph)).not.toMatch(/="[^"]*NaN[ ,]|[\0\p{Cs}]/u);
      expect(layout(graph).height).toBeGreaterThan(0);
      const operations = ["s", "t", "other", "t"].map((name, id) => ({ id: `${id}`, kind: "step", name }));
      for (const id of matchOperations(graph, operations).values()) expect(ids).toContain(id);
    }
    return drawn;
  },
);
