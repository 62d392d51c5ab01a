import { expect, test } from "vitest";
import { canCrash } from "../support/postgres.ts";
import { faultsOf } from "./check.js";
import { soak } from "./soak.js";

test.runIf(canCrash)(
  "nothing is lost or repeated while nodes die and freeze, Postgres crashes and commits are cut",
  async () => {
    const result = await soak({ runs: 500, inFlight: 40, seed: 1, leaseMs: 900, calmMs: 300, log() {} });
    expect(result.faults).toEqual([]);
    expect(result.runs).toBeGreaterThan(500);
    expect(Object.values(result.harms)).not.toContain(0);
  },
  240_000,
);

const step = (name, attempt = 1) => [
  { kind: "step.started", name, attempt },
  { kind: "step.completed", name, output: `"${name}${attempt}"` },
];
const body = (name, attempt = 1, saw = "first1") => ({ name, attempt, mark: `${name}${attempt}`, saw });

function judge({ more = [], bodies = [], value = 7, skip = 0 }) {
  const ending = { kind: "run.succeeded", output: JSON.stringify({ value, last: "last1" }) };
  const events = [{ kind: "run.started", input: "7" }, ...step("first"), ...more, ...step("last"), ending];
  const chunks = events
    .map((_, index) => index + (index > 2 ? skip : 0))
    .map((seq, index) => [seq, [{ ...events[index], seq }]]);
  return [
    ...faultsOf({ standing: "succeeded", owner: null, chunks }, [body("first"), body("last"), ...bodies]),
  ];
}

test("the checker passes a sound run", () => expect(judge({})).toEqual([]));

test.each([
  ["has a gap", { skip: 1 }],
  ["repeated the finished step", { more: step("first", 2), bodies: [body("first", 2)] }],
  ["ran one attempt of last twice", { bodies: [body("last")] }],
  ["ran last with no record", { bodies: [body("last", 2)] }],
  [
    "at-most-once step twice",
    { more: [step("once")[0], ...step("once", 2)], bodies: [body("once"), body("once", 2)] },
  ],
  ["that the journal does not hold", { more: step("left"), bodies: [body("left", 1, "other")] }],
  ["for 7", { value: 8 }],
])("the checker finds a run that %s", (fault, run) => expect(judge(run).join()).toContain(fault));
