import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stores } from "../support/stores.ts";
import { Model } from "./model.ts";
import { open } from "./open.ts";

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const few = (arbitrary, selector = undefined) => fc.uniqueArray(arbitrary, { maxLength: 4, selector });
const small = fc.nat(12);
const text = fc.constantFrom("", "x", "NULL", `{"a\\b",'c'}`, "😀😀😀", "é\n$1");
const runId = fc.constantFrom("a", "B", "é", "😀", "\uffff", "a,b");
const space = fc.constantFrom("s", "S:é");
const key = fc.constantFrom("", "a", "a/", "a/b", "a%", "B", "\uffff", "😀", "a/😀");
const standing = fc.constantFrom("working", "failed", "queued");
const owner = fc.constantFrom("n1", "n2", null);
const time = fc.oneof(small, fc.constantFrom(-1759218604441601, 2.5, Number.MAX_SAFE_INTEGER));
const guard = fc.constantFrom(undefined, undefined, undefined, "current", "current", "old", null);
const record = fc.record({ space, key, value: maybe(text), dueAt: maybe(time), guard });
const run = fc.record({
  runId,
  ahead: fc.constantFrom(0, 1, 1, 1, 3),
  text: fc.option(text, { nil: undefined }),
  row: fc.record({ standing, updatedAt: small, owner }),
  listed: fc.boolean(),
  remove: fc.constantFrom(false, false, true),
  snapshot: fc.option(text, { nil: undefined, freq: 2 }),
});
const call = (method, argument) => fc.tuple(fc.constant(method), argument);
const commit = call(
  "commit",
  fc.array(fc.record({ run: maybe(run), records: few(record, (r) => r.space + r.key) }), { maxLength: 5 }),
);
const limit = fc.integer({ min: 1, max: 5 });
const calls = fc.oneof(
  { arbitrary: commit, weight: 4 },
  call(
    "journals",
    few(fc.oneof(fc.record({ runId }), fc.record({ runId, from: small, maxLength: maybe(small) }))),
  ),
  call("heads", few(runId)),
  call(
    "runs",
    fc.record({
      project: fc.constant("p"),
      standings: fc.uniqueArray(standing, { minLength: 1 }),
      workflow: maybe(fc.constantFrom("w1", "w2")),
      after: maybe(fc.record({ updatedAt: small, runId })),
      limit,
    }),
  ),
  call("projects", fc.constant(undefined)),
  call("owners", fc.constant(undefined)),
  call("ownedBy", fc.constantFrom("n1", "n2")),
  call("get", few(fc.record({ space, key }))),
  call("scan", fc.record({ space, prefix: maybe(key), after: maybe(key), limit })),
  call("scans", few(fc.record({ space, prefix: maybe(key), after: maybe(key), limit }))),
  call("take", fc.record({ spaces: few(space), prefix: maybe(key), now: small, leaseMs: small, limit })),
);

/** Fits a random batch to the model's state, and to what a batch may hold. */
function batchOf(model, sketches, prefix) {
  const named = new Map();
  const runIds = new Set();
  const admits = ({ space, key, guard }) => {
    const guarded = named.get(space + key);
    if (guarded || (guarded === false && guard !== undefined)) return false;
    return named.set(space + key, guard !== undefined);
  };
  const toRun = ({ runId, ahead, text, row, listed, remove, snapshot }) => {
    runIds.add(runId);
    const seq = Math.max(0, model.heads([runId])[0] + ahead);
    if (text === undefined) return { runId, seq, remove };
    const fixed = { runId, project: runId === "B" ? "q" : "p", workflow: `w${runId.length}` };
    return {
      runId,
      seq,
      text,
      row: listed || seq === 0 ? { ...row, ...fixed } : undefined,
      snapshot: (snapshot && { seq: seq + 1, text: snapshot }) || undefined,
    };
  };
  return sketches.map(({ run, records }, index) => ({
    token: `${prefix}.${index}`,
    run: run && !runIds.has(run.runId) ? toRun(run) : undefined,
    records: records.filter(admits).map(({ guard, ...record }) => ({
      ...record,
      expect: guard === "current" ? (model.get([record])[0]?.version ?? null) : guard,
    })),
  }));
}

describe.each(stores)("$name", ({ newDb }) => {
  test.each([1, 2, 3])("answers as the model does through random calls, seed %i", async (seed) => {
    const store = await open(await newDb());
    const model = new Model();
    const outcomes = new Set();
    for (const [index, [method, sketch]] of fc.sample(calls, { seed, numRuns: 500 }).entries()) {
      const argument = method === "commit" ? batchOf(model, sketch, index) : sketch;
      const actual = await store[method](argument);
      const wanted = model[method](argument, actual.records);
      if (/^(own|projects)/.test(method)) for (const list of [actual, wanted]) list.sort();
      expect(actual, `call ${index}: ${method} ${JSON.stringify(argument)}`).toEqual(wanted);
      if ((actual.records ?? actual).length > 0) outcomes.add(method);
      if (method === "commit") for (const landed of actual) outcomes.add(landed);
    }
    // Each of the eleven methods gave something, and writes both landed and missed.
    expect(outcomes.size).toBe(13);
  });
});
