import { defineWorkflow } from "stepwell";
import { expect, test } from "vitest";
import { openEngine } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

const LARGE = { text: "x".repeat(5000) };
const swap = defineWorkflow({
  meta: { name: "swap" },
  run: (_, input) => (input.text ? new Date(5) : LARGE),
});

test("a brief list marks large values, and keeps small ones whole", async () => {
  const { runs } = await openEngine({ db: await sqlite.newDb(), workflows: [swap] });
  const started = await runs.startMany([LARGE, { n: 1n }].map((input) => ({ workflow: swap, input })));
  await Promise.all(started.map(({ runId }) => runs.wait(runId)));
  const valuesIn = async (options) =>
    new Set((await runs.list(options)).runs.map(({ input, output }) => [input, output]));
  expect(await valuesIn({ brief: true })).toEqual(
    new Set([
      ["[large]", new Date(5)],
      [{ n: 1n }, "[large]"],
    ]),
  );
  expect(await valuesIn({})).toEqual(
    new Set([
      [LARGE, new Date(5)],
      [{ n: 1n }, LARGE],
    ]),
  );
});
