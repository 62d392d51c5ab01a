import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { Operations } from "../../src/kernel/operations.ts";
import { SEEDED } from "../values/arbitraries.ts";

describe("a run's open operations", () => {
  it("give the soonest timer after any series of opens, changes and closes", () => {
    const change = fc.record({
      id: fc.nat(8).map(String),
      close: fc.boolean(),
      dueAt: fc.option(fc.nat(50), { nil: undefined }),
    });
    fc.assert(
      fc.property(fc.array(change, { maxLength: 300, size: "max" }), (changes) => {
        const ops = new Operations();
        const [found, expected] = [[], []];
        for (const { id, close, dueAt } of changes) {
          const op = ops.get(id);
          if (!op) ops.add({ id, name: id, type: "sleep", openedAt: 0, dueAt });
          else if (close) ops.delete(op);
          else ops.update(op, { dueAt });
          const timers = ops.values().filter((each) => each.dueAt !== undefined);
          expected.push(timers.sort((a, b) => a.dueAt - b.dueAt || a.id - b.id)[0]?.id);
          found.push(ops.soonest()?.id);
        }
        expect(found).toEqual(expected);
      }),
      { ...SEEDED, numRuns: 100 },
    );
  });
});
