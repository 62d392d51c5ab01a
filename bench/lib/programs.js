// The workflows that every contender runs, written once against `{ step, all, waitForSignal }`.
// Each output depends on the run's id and on every step's result, and `expected` says what it must be.
import { randomBytes } from "node:crypto";
import { sum } from "./measure.js";

// Random, so that no store can compress it away.
const PADDING = randomBytes(150_000).toString("base64");

export const PROGRAMS = {
  /** Steps in a row. With `bytes`, each result carries that much text. */
  chain: {
    async run(flow, { id, steps, bytes }) {
      let total = id;
      for (let index = 0; index < steps; index++) {
        const n = total + 1;
        const result = await flow.step(`step-${index}`, async () =>
          bytes ? { n, text: PADDING.slice(0, bytes) } : { n },
        );
        total = result.n + (result.text?.length ?? 0);
      }
      return total;
    },
    expected: ({ id, steps, bytes = 0 }) => id + steps * (1 + bytes),
  },

  /** Steps all at once. */
  fan: {
    async run(flow, { id, steps }) {
      const results = await flow.all(
        Array.from({ length: steps }, (_, index) => flow.step(`step-${index}`, async () => ({ n: index }))),
      );
      return id + sum(results.map(({ n }, index) => (n === index ? 1 : 0)));
    },
    expected: ({ id, steps }) => id + steps,
  },

  /** A step, a wait for a signal that carries the run's id, and a step. */
  gate: {
    async run(flow, { id }) {
      const before = await flow.step("before", async () => ({ n: id }));
      const payload = await flow.waitForSignal(id);
      const after = await flow.step("after", async () => ({ n: before.n + payload.n }));
      return after.n;
    },
    expected: ({ id }) => id * 2,
  },
};

/** An object with `define(name, run)` for each program. */
export const definePrograms = (define) =>
  Object.fromEntries(Object.entries(PROGRAMS).map(([name, { run }]) => [name, define(name, run)]));

export function check(program, input, output) {
  const expected = PROGRAMS[program].expected(input);
  if (output !== expected)
    throw new Error(`${program} ${JSON.stringify(input)} gave ${output}, not ${expected}.`);
}
