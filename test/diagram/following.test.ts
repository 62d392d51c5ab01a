import { allNodes } from "stepwell/diagram";
import { describe, expect, test } from "vitest";
import { draw, drawFiles, entrypoint, native, outline, stepNames } from "./draw.ts";

const unknowns = (graph) => allNodes(graph).filter((node) => node.type === "unknown");

describe("the step object is followed", () => {
  test.each(
    Object.entries({
      "through an alias": entrypoint('const s = step as any; await s!.do("a", f)'),
      "through destructuring": entrypoint('const { do: run } = step; await run("a", f)'),
      "through bind and call": entrypoint('const run = step.do.bind(step); await run.call(null, "a", f)'),
      "through an object": entrypoint(
        "await go({ deps: { step } })",
        "",
        'const go = ({ deps }) => deps.step.do("a", f)',
      ),
      "through a field of this": entrypoint(
        "this.#s = step; await this.go()",
        '#s; go() { return this.#s.do("a", f) }',
      ),
      "through a getter": entrypoint(
        'this.s = step; await this.steps.do("a", f)',
        "get steps() { return this.s }",
      ),
      "through another class": entrypoint(
        'await new Runner(step).go("a")',
        "",
        "class Base { constructor(protected s) {} go(n) { return this.s.do(n, f) } } class Runner extends Base { go(n) { return super.go(n) } }",
      ),
      "through a static method": entrypoint(
        "await Jobs.go(step)",
        "",
        'class Jobs { static NAME = "a"; static go(s) { return s.do(this.NAME, f) } }',
      ),
      "through a closure": entrypoint(
        'await steps(step).named("a")',
        "",
        "const steps = (s) => ({ named: (n) => s.do(n, f) })",
      ),
      "through rest arguments": entrypoint('const run = (...args) => step.do(...args); await run("a", f)'),
      "through a module's variable": entrypoint(
        "current = step; await go()",
        "",
        'let current; const go = () => current.do("a", f)',
      ),
      "through a wrapper that replaces it": entrypoint(
        'step = new Traced(step); await step.do("a", () => 1)',
        "",
        `class Traced {
          constructor(private inner) {}
          do(name, config, fn) {
            if (typeof config === "function") return this.inner.do(name, config);
            return this.inner.do(name, config, fn);
          }
        }`,
      ),
      "through a static field": entrypoint(
        "Jobs.s = step; await Jobs.go()",
        "",
        'class Jobs { static go() { return Jobs.s.do("a", f) } }',
      ),
      "through a setter": entrypoint(
        "this.steps = step; await this.s.do('a', f)",
        "set steps(s) { this.s = s }",
      ),
      "through a Map": entrypoint('await new Map([["k", (s) => s.do("a", f)]]).get(event.payload)(step)'),
      "into a list that an earlier round filled": entrypoint(
        'const jobs = []; for (;;) { for (const job of jobs) await job(); jobs.push(() => step.do("a", f)) }',
      ),
      "by scope, not by name": entrypoint(
        'await step.do("a", f); { const step = other(); await step.do("b", f) } input.map((step) => step.do("c", f))',
      ),
    }),
  )("%s", async (_, source) => {
    const graph = await draw(source);
    expect(stepNames(graph)).toEqual(["a"]);
    expect(unknowns(graph)).toEqual([]);
  });

  test("into imports, re-exports and tsconfig paths", async () => {
    const graph = await draw(
      native(
        "await one(wf); await all.two(wf); await (await import('./lazy.js')).default(wf)",
        'import { one } from "@/index"; import * as all from "./lib/index.js";',
      ),
      {
        "tsconfig.json": '{ "compilerOptions": { "paths": { "@/*": ["./lib/*"] } } }',
        "lib/index.ts":
          'export * from "./one"; export { default as two } from "./two.ts"; export * from "./index";',
        "lib/one.ts": 'import { NAME } from "./two"; export const one = (s) =>\n s.do(NAME, f);',
        "lib/two.ts": 'export const NAME = "one"; export default function (s) { return s.sleep("two", 1) }',
        "lazy.ts": 'export default (s) => s.do("three", f)',
      },
    );
    expect(stepNames(graph)).toEqual(["one", "two", "three"]);
    expect(graph.functions.one.nodes[0].at).toEqual({ file: "lib/one.ts", line: 2, column: 2 });
  });

  test("into an installed package", async () => {
    const graph = await draw(native("await audit(wf)", 'import { audit } from "audit-steps";'), {
      "node_modules/audit-steps/package.json": '{ "type": "module", "exports": "./main.js" }',
      "node_modules/audit-steps/main.js": 'export const audit = (wf) => wf.do("audit", f);',
    });
    expect(stepNames(graph)).toEqual(["audit"]);
  });

  test("into a table of handlers", async () => {
    const rest = 'const handlers = { add: (s) => s.do("a", f), drop: (s) => s.do("b", f) };';
    expect(outline(await draw(native("await handlers[input.kind](wf)", rest)))).toBe(
      "if[add()[a]][drop()[b]]",
    );
  });
});

describe("where it cannot be followed, an unknown node says so", () => {
  test.each(
    Object.entries({
      "a package that is not installed": ["await lost(wf)", 'import { lost } from "nowhere";'],
      "inside an object": ["await input.run({ tools: [wf] })"],
      "a computed method": ['await wf[input.method]("a")'],
      "a template's tag": ["await tag`${wf}`"],
      "a generator's value": ['for (const s of (function* () { yield wf })()) await s.do("a", f)'],
      "a thrown value": ['try { throw wf } catch (s) { await s.do("a", f) }'],
      "a list's other methods": ['await [wf].with(1, 0)[0].do("a", f)'],
      "a list that unreadable code fills": [
        "const jobs = []; discover(jobs); for (const job of jobs) await job(wf)",
      ],
      "a global": ["globalThis.current = wf"],
      "a base class that cannot be read": [
        "await new Job(wf).go()",
        'import { Base } from "nowhere"; class Job extends Base {}',
      ],
      "a table that is filled elsewhere": [
        "await table[input.kind](wf)",
        "const table = { a() {} }; export const add = (k, f) => { table[k] = f };",
      ],
      "a list that is filled elsewhere": [
        "for (const job of jobs) await job(wf)",
        "const jobs = []; jobs.push((s) => s.do('a', f));",
      ],
      "a function that is replaced elsewhere": [
        "await hook(wf)",
        "let hook = () => {}; export const use = (f) => { hook = f };",
      ],
    }),
  )("%s", async (_, [body, rest]) => {
    expect(unknowns(await draw(native(body, rest))).at(-1)).toMatchObject({ open: true, at: { line: 2 } });
  });

  test("a callback's steps are kept inside it", async () => {
    const graph = await draw(
      native('await retry(() => wf.do("a", f)); await retry(() => 1)', 'import retry from "nowhere";'),
    );
    expect(graph.nodes).toMatchObject([
      { type: "unknown", reason: "run by retry", open: false, nodes: [{ name: "a" }] },
    ]);
  });

  test("steps on what an unreadable wrapper returns are still drawn", async () => {
    expect(
      outline(await draw(native('const s = trace(wf); await s.do("a", f); await s.sleep("b", 1)'))),
    ).toBe("unknown a b");
  });

  test("logging it is no escape", async () => {
    expect((await draw(native("console.log(wf); report(wf.runId, wf.log)"))).nodes).toEqual([]);
  });
});

describe("names", () => {
  test.each([
    ["NAME", "charge"],
    ["NAMES.ship", "ship it"],
    ["Stage.Pack", "pack"],
    ["`${NAME} ${input.id} of ${2 * 3}`", "charge ${...} of 6"],
    ['"page " + input.n', "page ${...}"],
    ['label("x")', "job: x"],
    ['[NAME, input.id].join("/")', "charge/${...}"],
    ["input.name", "${...}"],
    ["changing", "${...}"],
  ])("%s is %s", async (expression, name) => {
    const rest = `const NAME = "charge"; const NAMES = Object.freeze({ ship: "ship it" } as const); enum Stage { Pack = "pack" }
      const label = (s) => "job: " + s; let changing = "a"; export const set = (s) => { changing = s };`;
    expect(stepNames(await draw(native(`await wf.do(${expression}, f)`, rest)))).toEqual([name]);
  });

  test("a counter is a hole, in a variable or in a field", async () => {
    const body =
      "const s = { n: 0 }; for (let i = 0; i < 3; i++) { await wf.do(`a${i}`, f); await wf.do(`b${s.n}`, f); s.n++ }";
    expect(stepNames(await draw(native(body)))).toEqual(["a${...}", "b${...}"]);
  });

  test("a written list of steps gives the choices", async () => {
    const { nodes } = await draw(
      native('for (const { name } of [{ name: "a" }, { name: "b" }]) await wf.do(`run ${name}`, f)'),
    );
    expect(nodes[0].nodes[0]).toMatchObject({ name: "run ${...}", names: ["run a", "run b"] });
  });
});

describe("workflows", () => {
  test("all of a file's are found, in order, whatever their form", async () => {
    const { workflows } = await drawFiles({
      "main.ts": `import { defineWorkflow as define } from "stepwell";
        import * as cf from "cloudflare:workers";
        import { AgentWorkflow, Command } from "nowhere";
        const make = (name) => define({ meta: { name }, run: (wf) => wf.do(name, f) });
        export const first = make("first"), second = make("second");
        class Base extends cf.WorkflowEntrypoint { run(event, step) { return this.work(step) } }
        class Hidden extends Base { work(step) { return step.do("third", f) } }
        export { Hidden as Third };
        export class Fourth extends AgentWorkflow { run = (event, step) => step.do("fourth", f) }
        export class NotOne extends Command { run(args, flags) { return print(flags) } }
        const spec = { meta: { name: "fifth" }, run: ({ sleep }) => sleep("fifth", 1) };
        async function main() { await createEngine({ workflows: [define(spec)] }) }
        export { Sixth } from "./sixth";`,
      "sixth.ts": entrypoint('await step.do("sixth", f)').replace("class W", "class Sixth"),
    });
    expect(workflows.map((graph) => [graph.name, ...stepNames(graph)].join())).toEqual([
      "first,first",
      "second,second",
      "Third,third",
      "Fourth,fourth",
      "fifth,fifth",
      "Sixth,sixth",
    ]);
  });

  test("the source is never run", async () => {
    const graph = await draw(
      native('await wf.do("a", f)', "globalThis.diagramRanIt = true; throw new Error();"),
    );
    expect([stepNames(graph), globalThis.diagramRanIt]).toEqual([["a"], undefined]);
  });
});
