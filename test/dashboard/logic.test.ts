// The parts of the dashboard that need no browser.
import fc from "fast-check";
import { defineWorkflow, NonRetryableError } from "stepwell";
import { testWorkflow } from "stepwell/testing";
import { expect, test } from "vitest";
import { nodeStates } from "../../dashboard/src/diagram/live.ts";
import { sketchGraph } from "../../dashboard/src/diagram/sketch.ts";
import { fieldOf, jsonField, readField } from "../../dashboard/src/forms/schema.ts";
import { History } from "../../dashboard/src/run/history.ts";
import { clipped, oneLine, textOf, tokensOf } from "../../dashboard/src/ui/value-text.ts";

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
