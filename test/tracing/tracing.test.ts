import fc from "fast-check";
import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { Redactor } from "../../src/telemetry/redact.ts";
import { encode } from "../../src/values/codec.ts";
import { toJson } from "../../src/values/json.ts";
import { project, startProcess } from "../support/cli.ts";
import { openEngine, runToEnd, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { collecting } from "./collector.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER = "00f067aa0ba902b7";
const kid = defineWorkflow({ meta: { name: "kid" }, run: (wf) => wf.do("play", () => 1) });
const family = defineWorkflow({
  meta: { name: "family" },
  async run(wf, input) {
    await wf.do("ask", { retries: { delay: 1 } }, ({ attempt, usage }) => {
      usage({ model: "gpt-4o", provider: "openai", inputTokens: 100, outputTokens: attempt });
      if (attempt === 1) throw new Error("no mail for someone@example.test");
      return input;
    });
    await wf.do("key", { sensitive: true }, () => "hunter2");
    await wf.sleep("nap", 1);
    await wf.waitForEvent("knock", { type: "knock", timeout: 1 }).catch(() => {});
    await wf.parallel([0], () => wf.child("call", kid), { label: "calls" });
  },
});
const TREE = [
  "run family",
  "run family > group calls",
  "run family > group calls > child call",
  "run family > group calls > child call > run kid",
  "run family > group calls > child call > run kid > step play",
  "run family > sleep nap",
  "run family > step ask",
  "run family > step ask",
  "run family > step ask > chat gpt-4o",
  "run family > step ask > chat gpt-4o",
  "run family > step key",
  "run family > wait knock",
];

function pathsOf(spans, nameOf = (span) => span.name) {
  const pathOf = (span) => {
    const parent = spans.find(({ spanId }) => spanId === span.parentSpanId);
    return parent ? `${pathOf(parent)} > ${nameOf(span)}` : nameOf(span);
  };
  return spans.map(pathOf).sort();
}

describe.each(stores)("traces on $name", (store) => {
  test("a tree is exported once under its caller's span, redacted, though every wake replays it", async () => {
    const collector = await collecting({
      OTEL_SERVICE_NAME: "billing",
      OTEL_EXPORTER_OTLP_HEADERS: "x-team=ops",
    });
    const engine = await openEngine({ db: await store.newDb(), workflows: [family], maxCachedRuns: 0 });
    const input = { user: "user-41", password: "hunter2", plan: "gold" };
    const { runId } = await engine.runs.start({
      workflow: family,
      input,
      subject: "user-41",
      traceparent: `00-${TRACE}-${CALLER}-01`,
    });
    await engine.runs.wait(runId);
    await until(() => collector.spans.some(({ name }) => name === "run family"));
    const { run, attempts } = await engine.runs.get(runId);
    expect([run.input, attempts[1].output]).toEqual([input, input]);
    expect((await engine.runs.list({ traceId: TRACE })).runs).toMatchObject([{ runId }]);
    await engine.close();

    const { spans, headers } = collector;
    const named = (name) => spans.filter((span) => span.name === name);
    expect(pathsOf(spans)).toEqual(TREE);
    expect(new Set(spans.map(({ traceId }) => traceId))).toEqual(new Set([TRACE]));
    expect(named("run family")[0]).toMatchObject({
      parentSpanId: CALLER,
      resource: { "service.name": "billing" },
      attributes: {
        "user.hash": expect.stringMatching(/^\w{32}$/),
        "stepwell.input": expect.stringContaining("gold"),
      },
    });
    expect(
      named("step ask")
        .map(({ status }) => status.code ?? 0)
        .sort(),
    ).toEqual([0, 2]);
    expect(
      spans.reduce((sum, { attributes }) => sum + (attributes["gen_ai.usage.output_tokens"] ?? 0), 0),
    ).toBe(3);
    expect(JSON.stringify(spans)).not.toMatch(/hunter2|user-41|someone@/);
    expect(headers["x-team"]).toBe("ops");
  });

  test("with no collector the trace is read from the store, and found by its id in its own project only", async () => {
    const engine = await openEngine({ db: await store.newDb(), workflows: [family] });
    const { runId, traceId } = await engine.runs.start({ workflow: family });
    await engine.runs.wait(runId);
    const { spans } = await engine.runs.trace(runId);
    expect(pathsOf(spans, ({ kind, name }) => `${kind === "model" ? "chat" : kind} ${name}`)).toEqual(TREE);
    expect((await engine.runs.list({ traceId })).runs).toMatchObject([{ runId }]);
    expect((await engine.project("other").runs.list({ traceId })).runs).toEqual([]);
    expect(await engine.core.store.scan({ space: "outbox", limit: 1 })).toEqual([]);
  });

  test("runs finish while the collector is down, and their spans follow when it is back", async () => {
    const collector = await collecting();
    collector.status = 500;
    const reported = [];
    const engine = await openEngine({
      db: await store.newDb(),
      workflows: [kid],
      onError: (error) => reported.push(error.code),
    });
    await Promise.all(Array.from({ length: 20 }, () => runToEnd(engine, kid)));
    await until(() => reported.length > 0);
    collector.status = 200;
    await until(() => collector.spans.length >= 40);
    expect(new Set(collector.spans.map(({ spanId }) => spanId)).size).toBe(40);
    expect(reported).toEqual(["export_failed"]);
  });

  test("a process that is killed while exporting loses no span", async () => {
    const [collector, db] = [await collecting(), await store.newDb()];
    collector.answer = () => new Promise(() => {});
    const app = `import { createEngine, defineWorkflow } from "stepwell";
      const kid = defineWorkflow({ meta: { name: "kid" }, run: (wf) => wf.do("play", () => 1) });
      const { runs } = await createEngine({ db: process.argv[2], workflows: [kid] });
      const started = await runs.startMany(Array(30).fill({ workflow: kid }));
      await Promise.all(started.map(({ runId }) => runs.wait(runId)));
      console.log("done");`;
    const running = startProcess(process.execPath, ["app.js", db], { cwd: project({ "app.js": app }) });
    await running.printed(/done/);
    await until(() => collector.requests > 0);
    await running.kill();
    collector.answer = () => ({});
    await openEngine({ db, clock: skippingClock(Date.now() + 60_000) });
    await until(() => new Set(collector.spans.map(({ spanId }) => spanId)).size === 60);
    expect(pathsOf(collector.spans)).toEqual([
      ...Array(30).fill("run kid"),
      ...Array(30).fill("run kid > step play"),
    ]);
  });
});

test("sampling follows the caller, and else the ratio, a whole trace at a time", async () => {
  const collector = await collecting({
    OTEL_TRACES_SAMPLER: "parentbased_traceidratio",
    OTEL_TRACES_SAMPLER_ARG: "0.5",
  });
  const engine = await openEngine({ db: await stores[0].newDb(), workflows: [kid] });
  const declined = { workflow: kid, traceparent: `00-${TRACE}-${CALLER}-00` };
  const runs = await engine.runs.startMany([declined, ...Array(200).fill({ workflow: kid })]);
  await Promise.all(runs.map(({ runId }) => engine.runs.wait(runId)));
  await until(async () => (await engine.core.store.scan({ space: "outbox", limit: 1 })).length === 0);
  const traces = new Set(collector.spans.map(({ traceId }) => traceId));
  expect(traces.has(TRACE)).toBe(false);
  expect(Math.abs(traces.size - 100)).toBeLessThan(45);
  expect(collector.spans).toHaveLength(2 * traces.size);
});

const SPANNING = `
  import { trace } from "@opentelemetry/api";
  import { createEngine, defineWorkflow } from "stepwell";
  const tracer = trace.getTracer("app");
  const workflow = defineWorkflow({ meta: { name: "w" }, run: (wf) => wf.do("s", () =>
    tracer.startActiveSpan("outer", async (outer) => {
      await new Promise((resolve) => setTimeout(resolve, 2));
      tracer.startSpan("inner", { attributes: { rows: 3 } }).end();
      outer.end();
    })) });
  const engine = await createEngine({ workflows: [workflow] });
  const { runId } = await tracer.startActiveSpan("request", (span) => engine.runs.start({ workflow }).finally(() => span.end()));
  await engine.runs.wait(runId);
  export const { spans } = await engine.runs.trace(runId);
  await engine.close();`;

async function spansOf(main) {
  const { json } = await startProcess(process.execPath, ["main.js"], {
    cwd: project({ "app.js": SPANNING, "main.js": main }),
  }).ended;
  return json;
}

test("spans that a step makes nest under it, and are kept and exported with the run", async () => {
  const collector = await collecting();
  const spans = await spansOf(`console.log(JSON.stringify((await import("./app.js")).spans))`);
  expect(pathsOf(spans)).toEqual(["w", "w > s", "w > s > outer", "w > s > outer > inner"]);
  expect(spans.find(({ name }) => name === "inner").attributes).toEqual({ rows: 3 });
  expect(pathsOf(collector.spans).at(-1)).toBe("run w > step s > outer > inner");
});

test("an app's own SDK keeps its spans, which join the run's trace", async () => {
  const spans = await spansOf(`
    import { context, trace } from "@opentelemetry/api";
    import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
    import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
    const own = [];
    const onEnd = (span) => own.push({ name: span.name, spanId: span.spanContext().spanId, parentSpanId: span.parentSpanContext?.spanId });
    context.setGlobalContextManager(new AsyncLocalStorageContextManager());
    trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [{ onStart() {}, onEnd }] }));
    console.log(JSON.stringify([...(await import("./app.js")).spans, ...own]));`);
  expect(pathsOf(spans).at(-1)).toBe("request > w > s > outer > inner");
  expect(spans).toHaveLength(5);
});

test("a secret is redacted wherever in a value it stands", () => {
  const secrets = [
    "a.b@example.test",
    "sk-abcdefghijklmnop",
    "Bearer abcdefghij",
    "4242 4242 4242 4242",
    "user-41",
    "ACME-77",
  ];
  const redactor = new Redactor([/ACME-\d+/]);
  const wrap = fc.constantFrom(
    (value) => [1, value, 2],
    (value) => ({ note: value }),
    (value) => ({ [JSON.stringify(value)]: 1 }),
  );
  fc.assert(
    fc.property(
      fc.constantFrom(...secrets),
      fc.lorem(),
      fc.array(wrap, { maxLength: 4 }),
      (secret, text, wraps) => {
        const shown = JSON.stringify(
          redactor.value(
            wraps.reduce((value, around) => around(value), `${text} ${secret} kept`),
            "user-41",
          ),
        );
        expect([shown.includes(secret), shown.includes("kept")]).toEqual([false, true]);
      },
    ),
    { seed: 10 },
  );
});

test("a stored value is redacted just as it would be piece by piece", () => {
  const redactor = new Redactor([]);
  const words = [
    "token",
    "pin",
    "spin",
    "api_key",
    "a@b.test",
    "\nsk-abcdefghijklmnop",
    "password=x",
    "41",
    "x",
  ];
  const word = fc.constantFrom(...words);
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      word,
      fc.constantFrom(41, 4242424242424242, 7n, null),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(word, tie("value"), { maxKeys: 2, noNullPrototype: true }),
    ),
  }));
  const property = fc.property(value, fc.constantFrom("41", undefined), (given, subject) => {
    expect(redactor.payload(encode(given, "It"), subject)).toBe(
      JSON.stringify(redactor.value(toJson(given), subject)),
    );
  });
  fc.assert(property, { seed: 10, numRuns: 1000 });
});
