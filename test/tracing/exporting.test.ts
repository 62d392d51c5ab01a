import fc from "fast-check";
import { defineWorkflow } from "stepwell";
import { expect, test } from "vitest";
import { OwedSpans } from "../../src/telemetry/owed.ts";
import { journalOf, openEngine, runToEnd, skippingClock, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { collecting } from "./collector.ts";

const steps = defineWorkflow({
  meta: { name: "steps" },
  async run(wf, names) {
    for (const name of names) await wf.do(name, () => name);
  },
});

async function exporter(options = {}) {
  const reported = [];
  const onError = (error) => reported.push(error.message);
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: [steps], onError, ...options });
  const outbox = () => engine.core.store.scan({ space: "outbox", limit: 1000 });
  return { engine, reported, outbox, emptied: () => until(async () => (await outbox()).length === 0) };
}

const namesIn = ({ spans }) => spans.map(({ name }) => name).sort();

test.each([
  ["http/protobuf", 413],
  ["http/json", 400],
  ["grpc", 3],
])("over %s, with gzip and headers, a span that is refused holds up no other", async (protocol, status) => {
  const collector = await collecting({
    OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
    OTEL_EXPORTER_OTLP_COMPRESSION: "GZIP",
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=all, Authorization=Basic%20YQ==",
    OTEL_EXPORTER_OTLP_TRACES_HEADERS: "X-Team=ops",
  });
  collector.answer = (spans) => (spans.some(({ name }) => name === "step bad") ? { status } : {});
  const { engine, reported, emptied } = await exporter();
  await runToEnd(engine, steps, ["a", "bad", "c"]);
  await emptied();
  expect(namesIn(collector)).toEqual(["run steps", "step a", "step c"]);
  expect(reported).toEqual([expect.stringContaining("dropped")]);
  const encoding = protocol === "grpc" ? "grpc-encoding" : "content-encoding";
  expect(collector.headers).toMatchObject({
    "x-team": "ops",
    authorization: "Basic YQ==",
    [encoding]: "gzip",
  });
});

test("nothing is sent until Retry-After has passed", async () => {
  const collector = await collecting();
  collector.answer = () => ({ status: 429, headers: { "retry-after": "600" } });
  const clock = skippingClock();
  const { engine, reported, outbox, emptied } = await exporter({ clock });
  await runToEnd(engine, steps, ["a"]);
  await until(() => reported.length > 0);
  await runToEnd(engine, steps, ["b"]);
  await until(async () => (await outbox()).every(({ dueAt }) => dueAt > clock.now() + 500_000));
  expect([reported[0], collector.spans]).toEqual([expect.stringContaining("429"), []]);
  collector.answer = () => ({});
  clock.skip(600_000);
  await emptied();
  expect(namesIn(collector)).toEqual(["run steps", "run steps", "step a", "step b"]);
});

test("spans that the collector took and rejected are reported, and not sent again", async () => {
  const collector = await collecting();
  collector.answer = () => ({ partialSuccess: { rejectedSpans: 1, errorMessage: "too old" } });
  const { engine, reported, emptied } = await exporter();
  await runToEnd(engine, steps, ["a"]);
  await emptied();
  expect([reported, namesIn(collector)]).toEqual([
    [expect.stringContaining("too old")],
    ["run steps", "step a"],
  ]);
});

test("a sampler that is not known is warned of, and everything is exported", async () => {
  const collector = await collecting({ OTEL_TRACES_SAMPLER: "jaeger_remote" });
  const { engine, reported, emptied } = await exporter();
  await runToEnd(engine, steps, []);
  await emptied();
  expect([reported, namesIn(collector)]).toEqual([
    [expect.stringContaining("OTEL_TRACES_SAMPLER")],
    ["run steps"],
  ]);
});

test.each([
  ["OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318"],
  ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "thrift"],
  ["OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer hunter2"],
  ["OTEL_EXPORTER_OTLP_CERTIFICATE", "missing.pem"],
])("%s of %s is refused by name", async (name, value) => {
  await collecting({ [name]: value });
  const { message } = await exporter().catch((error) => error);
  expect([message.includes(name), message.includes("hunter2")]).toEqual([true, false]);
});

test("any stretches of a journal, in any order, give the spans that ended in them", async () => {
  const { engine } = await exporter();
  const input = Array.from({ length: 120 }, (_, index) => `s${index}`);
  const { runId } = await engine.runs.start({ workflow: steps, input });
  await engine.runs.wait(runId);
  const events = await journalOf(engine, runId);
  const owed = new OwedSpans(engine.core);
  const stretch = fc.tuple(fc.nat(events.length - 10), fc.integer({ min: 1, max: 8 }));
  const property = fc.asyncProperty(fc.array(stretch, { maxLength: 4 }), async (picked) => {
    const names = [];
    for await (const batches of owed.of(picked.map(([from, count]) => [runId, from, from + count])))
      names.push(...batches.flatMap(namesIn));
    const isOwed = ({ kind, seq }) =>
      kind === "step.completed" && picked.some(([from, count]) => seq >= from && seq < from + count);
    expect(names).toEqual(namesIn({ spans: events.filter(isOwed) }));
  });
  await fc.assert(property, { seed: 10, numRuns: 60 });
});
