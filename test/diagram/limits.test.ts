import { allNodes, diagram, renderMermaid, renderSvg, renderText } from "stepwell/diagram";
import { describe, expect, test } from "vitest";
import { draw, drawFiles, native, outline, stepNames } from "./draw.ts";

const hasUnknown = (graph) => allNodes(graph).some((node) => node.type === "unknown");
const times = (count, line) => Array.from({ length: count }, (_, index) => line(index)).join("\n");

describe("recursion is drawn finitely", () => {
  test("of a function, with names that fit every level", async () => {
    const rest =
      "async function walk(wf, n) { if (n > 3) return; await wf.do(`level ${n}`, f); await walk(wf, n + 1) }";
    expect(outline(await draw(native("await walk(wf, 1)", rest)))).toBe(
      "walk()[if[return] level ${...} again(walk)]",
    );
  });

  test("of two functions, across files, with a computed name and an unreadable helper", async () => {
    const graph = await draw(native("await ping(wf, input)", 'import { ping } from "./ping";'), {
      "ping.ts":
        'import { pong } from "./pong"; export async function ping(wf, x) { await wf.do(x.name, f); await pong(wf, x) }',
      "pong.ts":
        'import { ping } from "./ping"; import { lost } from "nowhere"; export const pong = (wf, x) => x.more ? ping(wf, x.more) : lost(wf)',
    });
    expect(outline(graph)).toBe("ping()[${...} pong()[if[again(ping)][unknown]]]");
    for (const render of [renderText, renderMermaid, renderSvg]) expect(render(graph)).toContain("recurse");
  });

  test("of the workflow itself", async () => {
    const source =
      'export default defineWorkflow({ meta: { name: "w" }, async run(wf) { await wf.child("c", self); await this.run(wf) } }); import self from "./main";';
    const graph = await draw(source);
    expect(outline(graph)).toBe("run()[c again(run)]");
    expect(graph.functions.run.nodes[0].workflow).toBe("w");
  });

  test("and not at all when it takes no step", async () => {
    const rest =
      "const even = (wf, n) => n === 0 || odd(wf, n - 1), odd = (wf, n) => even(wf, n - 1); const a = b, b = a;";
    expect(outline(await draw(native('even(wf, 4); await wf.do("x" + a.b, f)', rest)))).toBe("x${...}");
  });
});

describe("code past what can be followed", () => {
  const doubling = (leaf) =>
    `${times(40, (n) => `async function f${n}(wf) { await f${n + 1}(wf); await f${n + 1}(wf) }`)} function f40(wf) { ${leaf} }`;

  test("calls that double at each level end in unknown nodes", async () => {
    const graph = await draw(
      native('await f0(wf); await wf.do("last", f)', doubling('return wf.do("a", f)')),
    );
    expect(hasUnknown(graph)).toBe(true);
    expect(stepNames(graph).at(-1)).toBe("last");
  });

  test("such calls leave no mark when they never get the step object", async () => {
    expect(outline(await draw(native('await f0(1); await wf.do("a", f)', doubling(""))))).toBe("a");
  });

  test("a very long chain of calls", async () => {
    const graph = await draw(
      native(
        "await f0(wf)",
        times(5000, (n) => `const f${n} = (wf) => f${n + 1}(wf);`),
      ),
    );
    expect(hasUnknown(graph)).toBe(true);
  });

  test("a very deep expression", async () => {
    const graph = await draw(
      native(`await wf.do("a", () => input${" + 1".repeat(9000)}); await wf.do("b", f)`),
    );
    expect(stepNames(graph)).toEqual(["a", "b"]);
  });

  test("a very deep constant", async () => {
    const graph = await draw(native('await wf.do("a", f)', `export const sum = 1${" + 1".repeat(9000)};`));
    expect(stepNames(graph)).toEqual(["a"]);
  });

  test("a definition that contains itself", async () => {
    const drawn = drawFiles({ "a.yaml": "steps:\n  - &self { id: a, kind: loop, body: *self }" });
    await expect(drawn).rejects.toThrow("nests deeper than the limit");
  });

  test("thousands of steps", async () => {
    const graph = await draw(native(times(5000, (n) => `await wf.do("s${n}", f);`)));
    expect(renderSvg(graph).match(/data-node="step_do/g)).toHaveLength(5000);
  });
});

describe("files", () => {
  test("a syntax error gives file, line and column", async () => {
    const drawn = drawFiles({
      "src/broken.ts": '\ufeff// 注文 🎉\r\nconst ok = 1;\r\nconst é = "日本" +;\r\n',
    });
    await expect(drawn).rejects.toMatchObject({
      code: "syntax_error",
      file: "src/broken.ts",
      line: 3,
      column: 17,
    });
    await expect(drawn).rejects.toThrow(/^src\/broken\.ts:3:17: /);
  });

  test("one in an import is a warning, and its steps are unknown", async () => {
    const graph = await draw(native("await go(wf)", 'import { go } from "./go";'), {
      "go.ts": "export const go = (;",
    });
    expect(outline(graph)).toBe("unknown");
    expect(graph.warnings).toMatchObject([
      { code: "unreadable_import", line: 4, message: expect.stringContaining("go.ts:1:") },
    ]);
  });

  test("a missing one is named", async () => {
    await expect(diagram("no-such-workflow.ts")).rejects.toThrow("Cannot read no-such-workflow.ts");
  });

  test("one without workflows gives none", async () => {
    expect(await drawFiles({ "empty.js": "" })).toEqual({ workflows: [], warnings: [] });
  });
});
