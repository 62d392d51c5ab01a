import { gzipSync } from "node:zlib";
import { context, ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider } from "@opentelemetry/sdk-trace-base";
import fc from "fast-check";
import { defineWorkflow } from "stepwell";
import { serveTasks } from "stepwell/client";
import { createKey } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { spansIn } from "../../src/telemetry/otlp-request.ts";
import { openServer } from "../server/support.ts";
import { sqlite, stores } from "../support/stores.ts";

const ENCODINGS = {
  "application/x-protobuf": ProtobufTraceSerializer,
  "application/json": JsonTraceSerializer,
};
const ATTRIBUTES = { text: "größe 语", rows: -3, share: 0.5, cached: false, tags: ["a", "b"], empty: "" };

function sdk(resource = { "service.name": "mailer" }) {
  const ended = [];
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes(resource),
    spanProcessors: [{ onStart() {}, onEnd: (span) => ended.push(span) }],
  });
  return { ended, provider, tracer: provider.getTracer("app") };
}

function spanIn(traceId, name, resource = undefined, spanId = "00f067aa0ba902b7") {
  const { tracer, ended } = sdk(resource);
  tracer.startSpan(name, {}, trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId, traceFlags: 1 })).end();
  return ended[0];
}

const post = ({ url, apiKey }, body, headers = {}) =>
  fetch(`${url}/v1/traces`, {
    method: "POST",
    body,
    headers: { authorization: `Bearer ${apiKey}`, ...headers },
  });

const userSpans = async (runs, runId) =>
  (await runs.trace(runId)).spans.filter(({ kind }) => kind === "user");

describe.each(stores)("spans from other processes on $name", (store) => {
  test.each(Object.keys(ENCODINGS))(
    "a worker's nest under its attempt, and go with the run (%s)",
    async (type) => {
      const server = await openServer(store);
      const { runs, subjects } = server.engine;
      const { ended, provider, tracer } = sdk();
      // The engine, in this process too, may have stood in for an SDK.
      for (const part of [trace, context]) part.disable();
      trace.setGlobalTracerProvider(provider);
      context.setGlobalContextManager(new AsyncLocalStorageContextManager());
      const mail = () =>
        tracer
          .startSpan("smtp", { attributes: ATTRIBUTES })
          .setStatus({ code: SpanStatusCode.ERROR, message: "Busy" })
          .end();
      const worker = await serveTasks({ url: server.url, apiKey: server.apiKey, tasks: { mail } });
      onTestFinished(() => worker.stop());
      const { runId } = await runs.start({ workflow: "tasks", input: [{ type: "mail" }], subject: "ann" });
      await runs.wait(runId);

      const body = gzipSync(
        ENCODINGS[type].serializeRequest([...ended, spanIn("1".repeat(32), "of no run")]),
      );
      for (const _ of ["sent", "sent again"])
        expect((await post(server, body, { "content-type": type, "content-encoding": "gzip" })).status).toBe(
          200,
        );
      const step = (await runs.trace(runId)).spans.find(({ kind }) => kind === "step");
      const spans = await userSpans(runs, runId);
      expect(spans).toMatchObject([
        { name: "smtp", parentSpanId: step.spanId, status: "failed", error: "Busy" },
      ]);
      expect(spans[0].attributes).toEqual({ ...ATTRIBUTES, "service.name": "mailer" });
      expect(Math.abs(spans[0].startedAt - step.startedAt)).toBeLessThan(60_000);
      await subjects.erase("ann");
      expect(await server.engine.core.store.scan({ space: "run-data", limit: 1 })).toEqual([]);
    },
  );
});

test("spans go to the run that they descend from, and only from a worker of its project", async () => {
  const server = await openServer(sqlite);
  const { engine, url } = server;
  const traceId = "2".repeat(32);
  const start = { workflow: "echo", traceparent: `00-${traceId}-00f067aa0ba902b7-01` };
  const [first, second] = await engine.runs.startMany([start, start]);
  const [root] = (await engine.runs.trace(first.runId)).spans;
  const send = async (name, key, resource = undefined) => {
    const body = ProtobufTraceSerializer.serializeRequest([spanIn(traceId, name, resource, root.spanId)]);
    return (await post({ url, apiKey: (await createKey(engine, key)).apiKey }, body)).status;
  };
  expect([
    await send("kept", { scopes: ["worker"] }),
    await send("a reader's", { scopes: ["read"] }),
    await send("a stranger's", { scopes: ["worker"], project: "other" }),
    await send("an echo", { scopes: ["worker"] }, { "telemetry.distro.name": "stepwell" }),
  ]).toEqual([200, 403, 200, 200]);
  expect(await userSpans(engine.runs, first.runId)).toMatchObject([{ name: "kept" }]);
  expect(await userSpans(engine.runs, second.runId)).toEqual([]);
  expect((await post(server, "{", { "content-type": "application/json" })).status).toBe(400);
  expect((await post(server, gzipSync(Buffer.alloc(5 << 20)), { "content-encoding": "gzip" })).status).toBe(
    413,
  );
});

test("in a trace of several subjects, no span is kept with another's run", async () => {
  const kid = defineWorkflow({ meta: { name: "kid" }, run: (wf) => wf.do("mail", () => 1) });
  const workflow = defineWorkflow({ meta: { name: "parent" }, run: (wf) => wf.child("kid", kid) });
  const server = await openServer(sqlite, { workflows: [workflow] });
  const { runs } = server.engine;
  const traceId = "3".repeat(32);
  const traceparent = `00-${traceId}-00f067aa0ba902b7-01`;
  const [ann, bob] = await runs.startMany(
    ["ann", "bob"].map((subject) => ({ workflow, traceparent, subject })),
  );
  await Promise.all([runs.wait(ann.runId), runs.wait(bob.runId)]);
  const send = (span) => post(server, ProtobufTraceSerializer.serializeRequest([span]));
  for (const [name, { runId }] of Object.entries({ ann, bob })) {
    const step = (await runs.trace(runId)).spans.find(({ kind }) => kind === "step");
    const outer = spanIn(traceId, name, undefined, step.spanId);
    await send(outer);
    await send(spanIn(traceId, `${name} again`, undefined, outer.spanContext().spanId));
  }
  await send(spanIn(traceId, "nobody's", undefined, "1".repeat(16)));
  const names = async ({ runId }) => (await userSpans(runs, runId)).map(({ name }) => name).sort();
  expect([await names(ann), await names(bob)]).toEqual([
    ["ann", "ann again"],
    ["bob", "bob again"],
  ]);
});

test("a request that is cut short is refused, never read in part", () => {
  const body = ProtobufTraceSerializer.serializeRequest([spanIn("3".repeat(32), "whole")]);
  expect(spansIn(body, false)).toMatchObject([{ span: { name: "whole" } }]);
  const cut = (length) => void expect(() => spansIn(body.slice(0, length), false)).toThrow();
  fc.assert(fc.property(fc.integer({ min: 1, max: body.length - 1 }), cut), { seed: 10 });
});
