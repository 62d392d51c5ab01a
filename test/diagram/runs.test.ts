import { join } from "node:path";
import Database from "better-sqlite3";
import { transform } from "esbuild";
import { defineWorkflow } from "stepwell";
import { allNodes, diagram, matchOperations } from "stepwell/diagram";
import { answer, noAnswer, testWorkflow } from "stepwell/testing";
import { expect, test } from "vitest";
import { isOpened, typeOf } from "../../src/kernel/events.ts";
import { serve } from "../definitions/support.ts";
import { journalOf, openEngine } from "../support/engine.ts";
import { allows } from "./allows.ts";
import { folderOf, native } from "./draw.ts";
import { generate, randomOf } from "./generate.ts";

const WORKFLOWS = Number(process.env.DIAGRAM_WORKFLOWS ?? 30);
const leaf = defineWorkflow({ meta: { name: "leaf" }, run: () => 1 });

async function drawAndLoad(source) {
  const { workflows } = await diagram(join(folderOf({ "main.js": source }), "main.js"));
  const [graph] = workflows;
  const { code } = await transform(source, { format: "cjs" });
  const module = { exports: {} };
  new Function("module", "require", code)(module, () => ({ defineWorkflow, Database }));
  return { graph, workflow: module.exports.default };
}

/** Draws a module, runs it once for each input, and gives each run's operations with their nodes. */
async function drawAndRun(source, inputs) {
  const { graph, workflow } = await drawAndLoad(source);
  const engine = await openEngine({ db: ":memory:", workflows: [workflow, leaf] });
  serve(engine);
  const traces = inputs.map(async (input) => {
    const { runId } = await engine.runs.start({ workflow, input });
    await engine.runs.wait(runId).catch((error) => expect(error.name).toBe("RunFailedError"));
    const operations = new Map();
    for (const event of await journalOf(engine, runId)) {
      const { op: id, seq, kind } = event;
      if (isOpened(event)) operations.set(id, { ...event, id, kind: typeOf(event), opened: seq });
      else if (id && /completed|failed/.test(kind))
        Object.assign(operations.get(id), { ended: seq, failed: /failed/.test(kind) });
    }
    const nodes = matchOperations(graph, operations.values());
    return [...operations.values()].map((operation) => ({ ...operation, node: nodes.get(operation.id) }));
  });
  return { graph, traces: await Promise.all(traces).finally(() => engine.close()) };
}

test(
  "every step of a generated workflow has a node, and runs in an order that the graph allows",
  async () => {
    const seen = { operations: 0, refused: 0, types: new Set() };
    for (let seed = 1; seed <= WORKFLOWS; seed++) {
      const random = randomOf(seed);
      const plain = generate(random);
      const { code: minified } = await transform(plain, { minify: true, format: "esm" });
      const inputs = [1, 2].map(() => ({
        items: [0, 1],
        bits: Array.from({ length: 13 }, () => random() < 0.5),
      }));
      for (const [form, source] of Object.entries({ plain, minified })) {
        const { graph, traces } = await drawAndRun(source, inputs);
        for (const trace of traces) {
          const about = `Seed ${seed}, ${form}: ${trace.map(({ name }) => name)}\n${source}`;
          expect(
            trace.filter(({ node }) => !node),
            about,
          ).toEqual([]);
          expect(allows(graph, trace), about).toBe(true);
          seen.operations += trace.length;
          if (!allows(graph, trace.toReversed())) seen.refused++;
        }
        for (const node of allNodes(graph)) seen.types.add(node.type);
      }
    }
    // The runs were rich, and the check tells orders apart.
    expect(seen.operations).toBeGreaterThan(20 * WORKFLOWS);
    expect(seen.refused).toBeGreaterThan(2 * WORKFLOWS);
    expect([...seen.types].sort().join(" ")).toBe(
      "block break child continue function_call group if loop parallel step_do step_sleep step_wait_for_event switch task throw try",
    );
  },
  6_000 * WORKFLOWS,
);

test("the check refuses a graph that hides an overlap or swaps two steps", async () => {
  const [a, b] = ["a", "b"].map((name) => `wf.sleep("${name}", 1)`);
  const run = (body) => drawAndRun(native(body), [{}]);
  const together = await run(`await Promise.all([${a}, ${b}])`);
  const inTurn = await run(`await ${a}; await ${b}`);
  const swapped = await run(`await ${b}; await ${a}`);
  expect(allows(inTurn.graph, inTurn.traces[0])).toBe(true);
  expect(allows(inTurn.graph, together.traces[0])).toBe(false);
  expect(allows(inTurn.graph, swapped.traces[0])).toBe(false);
});

test("races, waits and rollbacks of a real run find their nodes", async () => {
  const body = `await wf.do("book", () => 1, { rollback: () => 2 });
    await wf.race({ soon: () => wf.sleep("nap", 1), never: () => wf.waitForEvent("reply", { type: "reply" }) });
    throw new Error("undo it");`;
  const { traces } = await drawAndRun(native(body), [{}]);
  expect(traces[0].map(({ node }) => node)).toEqual([
    "step_do:book",
    "group:race",
    "step_sleep:nap",
    "step_wait_for_event:reply",
    "step_do:book",
  ]);
});

test("transactions, tasks, children, approvals and an agent's turns and questions find their nodes", async () => {
  const body = `await wf.transaction("debit", db, () => 1);
    await wf.transaction("credit", db, { timeout: "5s" }, () => 1, { rollback: () => 2 });
    await wf.task("resize", { type: "image" });
    await wf.child("invoice", "billing");
    await wf.approval("sign-off", { timeout: "1d" });
    const agent = await wf.agents.open({ key: "critic", runtime: "any" });
    await agent.run({ prompt: "Read it." });
    await agent.run({ prompt: "Judge it.", label: "verdict" });`;
  const { graph, workflow } = await drawAndLoad(
    native(body, 'import { Database } from "sql"; const db = new Database(":memory:");'),
  );
  const { journal } = await testWorkflow(workflow, {
    steps: { resize: 1 },
    children: { billing: 1 },
    agents: {
      critic: [answer("read"), answer(({ kind }) => (kind === "reply" ? "fine" : noAnswer.asks("Why?")))],
    },
    events: [{ event: "answer:critic", payload: "because" }],
  });
  const operations = journal
    .filter(isOpened)
    .map((event) => ({ ...event, id: event.op, kind: typeOf(event) }));
  const nodes = matchOperations(graph, operations);
  expect([...new Set(operations.map(({ id, name }) => `${name} on ${nodes.get(id)}`))]).toEqual([
    "debit on step_do:debit",
    "credit on step_do:credit",
    "resize on task:resize",
    "invoice on child:invoice",
    "sign-off on approval:sign-off",
    "critic on agent_turn:critic",
    "verdict on agent_turn:verdict",
    "question 1 on agent_turn:verdict",
  ]);
  expect(graph.nodes[1]).toMatchObject({ config: { timeout: "5s" }, rollback: { nodes: [] } });
});
