// The parts of the dashboard that need no browser.
import { fileURLToPath } from "node:url";
import fc from "fast-check";
import { defineWorkflow, NonRetryableError } from "stepwell";
import { testWorkflow } from "stepwell/testing";
import { expect, test } from "vitest";
import { nodeStates } from "../../dashboard/src/diagram/live.ts";
import { routeOf } from "../../dashboard/src/diagram/route.ts";
import { sketchGraph } from "../../dashboard/src/diagram/sketch.ts";
import { fieldOf, jsonField, readField } from "../../dashboard/src/forms/schema.ts";
import { History } from "../../dashboard/src/run/history.ts";
import { clipped, oneLine, textOf, tokensOf } from "../../dashboard/src/ui/value-text.ts";
import { allNodes, layout } from "../../src/diagram/browser.ts";
import { drawFiles } from "../../src/server/graphs/drawing.ts";

const SEEDED = { seed: 8, numRuns: 40 };

const form = (fields) => new Map(Object.entries(fields));

test("the attempts folded from a journal are the engine's own, and a fan-out counts its rounds", async () => {
  const flaky = defineWorkflow({
    meta: { name: "flaky" },
    run: (wf, failures) =>
      wf.parallel(failures, (count, index) =>
        wf.do(`item ${index}`, { retries: { limit: 2, delay: "1m" } }, ({ attempt }) => {
          if (attempt <= count) throw new Error(`Attempt ${attempt}`);
        }),
      ),
  });
  const gist = (op, number, { status, error }) => [op, number, status, error?.message].join();
  const property = fc.asyncProperty(fc.array(fc.nat(3), { minLength: 1, maxLength: 5 }), async (input) => {
    const { journal, attempts } = await testWorkflow(flaky, { input });
    const { operations } = new History(journal);
    expect(
      operations.flatMap(({ id, attempts }) => attempts.map((each) => gist(id, each.number, each))).sort(),
    ).toEqual(attempts.map((each) => gist(each.op, each.attempt, each)).sort());
    const graph = sketchGraph("flaky", operations);
    expect(nodeStates(graph, operations).get(graph.nodes[0].id).rounds).toBe(input.length);
  });
  await fc.assert(property, SEEDED);
});

test("a step that was rolled back says so", async () => {
  const saga = defineWorkflow({
    meta: { name: "saga" },
    async run(wf) {
      await wf.do("reserve", () => 1, { rollback() {} });
      await wf.do("pay", () => Promise.reject(new NonRetryableError("Declined")));
    },
  });
  const { operations } = new History((await testWorkflow(saga)).journal);
  const graph = sketchGraph("saga", operations);
  const states = nodeStates(graph, operations);
  expect(graph.nodes.map(({ id }) => states.get(id).leading.status)).toEqual(["rolled_back", "failed"]);
});

test("the branches marked as taken are those that the run took, even where they hold no step", async () => {
  const file = fileURLToPath(new URL("workflows.ts", import.meta.url));
  const [drawings] = await drawFiles([file], new AbortController().signal);
  const { graph } = drawings.find((drawing) => drawing.graph.name === "order");
  const lanes = layout(graph).boxes.filter(({ shape }) => shape === "caption");
  const waysOf = (...names) => {
    const reached = allNodes(graph).filter(({ name }) => names.includes(name));
    const route = routeOf(graph, new Map(reached.map(({ id }) => [id, { operations: [] }])));
    return lanes.map(({ lane }) => route.get(lane) ?? "-").join();
  };
  // In order: large; not approved; approved; small.
  expect(waysOf("charge card")).toBe("-,-,-,-");
  expect(waysOf("check for fraud")).toBe("skipped,skipped,skipped,taken");
  expect(waysOf("review large order")).toBe("taken,-,-,skipped");
  expect(waysOf("review large order", "book carrier")).toBe("taken,skipped,taken,skipped");
});

test("a wait that runs out is a failure only if it fails the run", async () => {
  const patient = defineWorkflow({
    meta: { name: "patient" },
    async run(wf) {
      await wf.waitForEvent("first", { type: "a", timeout: "1h" }).catch(() => {});
      await wf.waitForEvent("second", { type: "b", timeout: "1h" });
    },
  });
  const { operations } = new History((await testWorkflow(patient)).journal);
  expect(operations.map(({ status }) => status)).toEqual(["expired", "failed"]);
});

test("an agent whose attempt is lost while it asks a person is still waiting in the next", () => {
  const turn = { op: "turn", name: "turn" };
  const question = { op: "turn/q", name: "q", parent: "turn" };
  const history = new History();
  const statusAfter = (kind, fields) => {
    history.add({ seq: history.events.length, at: new Date(), kind, ...fields });
    return history.operations[0].status;
  };
  expect([
    statusAfter("step.started", turn),
    statusAfter("wait.started", { ...question, request: true }),
    statusAfter("step.lost", turn),
    statusAfter("step.started", { ...turn, attempt: 2 }),
    statusAfter("wait.completed", question),
  ]).toEqual(["running", "waiting", "retrying", "waiting", "running"]);
});

test("a JSON value is shown as JSON, and any other as what it is", () => {
  const property = fc.property(fc.jsonValue(), (value) => {
    expect(JSON.parse(textOf(tokensOf(value, "")))).toEqual(value);
  });
  fc.assert(property, SEEDED);
  expect(oneLine([1n, new Date(0), new Map([["a", undefined]]), new Uint8Array([7])])).toBe(
    '[ 1n, Date(1970-01-01T00:00:00.000Z), Map [ [ "a", undefined ] ], Uint8Array [ 7 ] ]',
  );
});

test("showing the start of a value reads no further", () => {
  const endless = {
    *[Symbol.iterator]() {
      for (;;) yield "more";
    },
  };
  const { tokens, more } = clipped(tokensOf(endless), 50);
  expect([textOf(tokens).length, more]).toEqual([50, true]);
});

test("a form gives each field its schema's type, and leaves out what is empty", () => {
  const properties = {
    name: { type: "string" },
    count: { type: "integer" },
    rush: { type: "boolean" },
    size: { enum: ["s", 2] },
    tags: { type: "array" },
    address: { type: "object", properties: { city: { type: "string" } } },
  };
  const field = fieldOf({ type: "object", properties }, "in", "Input", true);
  const typed = {
    "in.0": "007",
    "in.1": "0",
    "in.2": "1",
    "in.3": "1",
    "in.4": '\uFEFF["é"]\r\n',
    "in.5.0": "",
  };
  expect(readField(field, form(typed))).toEqual({ name: "007", count: 0, rush: false, size: 2, tags: ["é"] });
  expect(readField(field, form({}))).toEqual({});
});

test("a whole number that would be rounded is refused", () => {
  for (const [field, text] of [
    [jsonField("in", "Input"), '{"id": 9007199254740993}'],
    [fieldOf({ type: "integer" }, "in", "Input", true), "9007199254740993"],
  ])
    expect(() => readField(field, form({ in: text }))).toThrow(/cannot be kept exactly/);
});
