import { allNodes } from "stepwell/diagram";
import { describe, expect, test } from "vitest";
import { draw, entrypoint, native, outline } from "./draw.ts";

// `$a` stands for a step named "a".
const expand = (code) => code.replace(/\$(\w+)/g, 'wf.do("$1", () => 1)');
const each = (cases) =>
  test.each(Object.entries(cases))("%s", async (_, [code, expected]) => {
    expect(outline(await draw(native(expand(code))))).toBe(expected);
  });

describe("loops", () => {
  each({
    "for of": ["for (const x of input) await $a; await $b", "loop[a] b"],
    "for in": ["for (const x in input) await $a", "loop[a]"],
    "for await": ["for await (const x of input) await $a", "loop[a]"],
    "counting for": ["for (let i = await $a; i < 3; i++) await $b", "a loop[b]"],
    while: [
      "while (input.more) { await $a; if (input.x) continue; if (input.y) break; }",
      "loop[a if[continue] if[break]]",
    ],
    "a step as the test": ["while (await $a) await $b", "loop[a if[break] b]"],
    "a step as the test of do": ["do await $a; while (await $b)", "loop[a block[b if[break]]]"],
    labels: ["out: for (;;) for (;;) { await $a; break out }", "loop[loop[a break:out]]"],
    map: ["await Promise.all(input.map((x) => $a))", "all[~loop[a]]"],
    "map over a step's result": ["await Promise.all((await $a).map(() => $b))", "a all[~loop[b]]"],
    forEach: ["await input.forEach(async (x) => { await $a }); await $b", "~loop[a] b"],
    "Array.from": ["await Promise.all(Array.from({ length: 3 }, () => $a))", "all[~loop[a]]"],
    "pushed promises": [
      "const all = []; for (const x of input) all.push($a); await Promise.all(all)",
      "all[loop[~a]]",
    ],
    "no steps inside": ["for (const x of input) { if (x) break; } input.map((x) => x); await $a", "a"],
  });
});

describe("branches", () => {
  each({
    "else if": ["if (input.a) await $a; else if (input.b) await $b; else await $c", "if[a][b][c]"],
    "steps in conditions": ["if (await $a) await $b; else if (await $c) await $d", "a if[b][c if[d]]"],
    switch: [
      "switch (input) { case 1: await $a; break; case 2: await $b; default: await $c }",
      "switch[a][b][c]",
    ],
    ternary: ["await (input ? $a : $b)", "if[a][b]"],
    "?? && ||": ["input.a ?? (await $a); input.b && (await $b); input.c ||= await $c", "if[a] if[b] if[c]"],
    "a default value": ["const { id = await $a } = input", "if[a]"],
    "a condition that looks constant": ["const on = true; await (on ? $a : $b)", "if[a][b]"],
    "early return and throw": [
      "if (input.a) return; if (input.b) throw new Error(); await $a; return 1",
      "if[return] if[throw] a",
    ],
    try: ["try { await $a } catch { await $b } finally { await $c }", "try[a]catch[b]finally[c]"],
    "finally alone": ["try { await $a } finally { await $b }", "try[a]finally[b]"],
    "a promise returned from try": ["try { return $a } finally { await $b }", "try[~a]finally[b]"],
    endings: [
      "if (input) return wf.stop('no'); await $a; return wf.continueAsNew(1)",
      "if[stop] a continue_as_new",
    ],
  });
});

describe("promises", () => {
  each({
    "each combinator": [
      "await Promise.race([$a, $b]); await Promise.any([$c]); await Promise.allSettled([$d])",
      "race[~a ~b] any[~c] all_settled[~d]",
    ],
    "entrants in variables": ["const a = $a, b = $b; await Promise.all([a, b])", "all[~a ~b]"],
    "entrants that were awaited already": ["await Promise.all([await $a, await $b])", "a b"],
    "then in sequence": ["await $a.then(() => $b).then(async () => { await $c }); await $d", "a b c d"],
    "catch and finally": ["await $a.catch(() => $b).finally(() => $c)", "try[a]catch[b]finally[c]"],
    "a chain beside a step": ["await Promise.all([$a.then(() => $b), $c])", "all[~block[a b] ~c]"],
    "an async block": [
      "const p = (async () => { await $a; await $b })(); await $c; await p",
      "~block[a b] c",
    ],
    "steps in a step": ["await wf.do('a', async () => { await $b; await $c })", "a[b c]"],
  });

  const ranks = (graph) =>
    Object.fromEntries(
      allNodes(graph).flatMap((node) =>
        node.type.startsWith("step") ? [[node.name, [node.starts, node.resolves]]] : [],
      ),
    );

  test("overlapping steps are ranked within their own async function", async () => {
    const graph = await draw(
      entrypoint(`
        const pack = async () => {
          const box = step.do("box", async () => 1);
          const label = step.do("label", async () => 1);
          await step.waitForEvent("weighed", { type: "scale" });
          await step.do("stamp", async () => 1);
          return Promise.all([box, label]);
        };
        const bill = async () => {
          const tax = step.do("tax", async () => 1);
          const total = step.do("total", async () => 1);
          return Promise.all([tax, total]);
        };
        await Promise.all([pack(), bill()]);
        await step.sleep("rest", 1000);`),
    );
    expect(ranks(graph)).toEqual({
      box: [1, 3],
      label: [1, 3],
      weighed: [1, 2],
      stamp: [2, 3],
      tax: [1, 2],
      total: [1, 2],
      rest: [undefined, undefined],
    });
  });

  test("an await under a condition does not end the overlap", async () => {
    const graph = await draw(
      native(expand("const p = $a; if (input) { await p; return } await $b; await p; await $c")),
    );
    expect(ranks(graph)).toEqual({ a: [1, 3], b: [2, 3], c: [undefined, undefined] });
  });

  test("a combinator points at entrants that started further up", async () => {
    const { nodes } = await draw(native(expand("const p = $a; await $b; await Promise.all([p, $c])")));
    expect(nodes[2]).toMatchObject({ type: "parallel", nodes: [{ name: "c" }], awaits: [nodes[0].id] });
  });
});

describe("functions", () => {
  each({
    "only those that reach a step are kept": [
      `const direct = () => $a; const none = async () => 1;
       async function indirect() { console.log(await direct(), await none()) }
       await indirect()`,
      "indirect()[direct()[a]]",
    ],
    "one that is never called": ["const unused = () => $a; await $b", "b"],
    "a wrapper inside itself is not recursion": [
      "const guard = (name, fn) => wf.do(name, fn); await guard('a', () => guard('b', () => 1))",
      "guard()[a[guard#2()[b]]]",
    ],
    "a generator": [
      "async function* pages() { yield await $a } for await (const p of pages()) await $b",
      "~unknown[a] loop[b]",
    ],
  });
});
