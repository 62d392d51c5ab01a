// An OTLP receiver on loopback, which decodes with the code generated from OpenTelemetry's own .proto files.
import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { onTestFinished, vi } from "vitest";
import { ROOT } from "../support/cli.ts";

const { opentelemetry } = createRequire(import.meta.url)(
  join(ROOT, "node_modules/otlp-definitions/build/src/generated/root.js"),
);
const { ExportTraceServiceRequest: Request, ExportTraceServiceResponse: Response } =
  opentelemetry.proto.collector.trace.v1;
const PATHS = ["/v1/traces", "/opentelemetry.proto.collector.trace.v1.TraceService/Export"];

const hex = (id) => (typeof id === "string" ? id : Buffer.from(id ?? []).toString("hex"));
const attributesOf = (list = []) =>
  Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));

function spansIn(body, headers) {
  const plain =
    (headers["content-encoding"] ?? headers["grpc-encoding"]) === "gzip" ? gunzipSync(body) : body;
  const { resourceSpans } =
    headers["content-type"] === "application/json"
      ? JSON.parse(plain)
      : Request.toObject(Request.decode(plain), { longs: Number });
  return resourceSpans.flatMap(({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        traceId: hex(span.traceId),
        spanId: hex(span.spanId),
        parentSpanId: hex(span.parentSpanId),
        attributes: attributesOf(span.attributes),
        resource: attributesOf(resource.attributes),
      })),
  );
}

/**
 * Set `status` to have it refuse requests, or `answer` to a function of a request's spans that gives some of
 * `{ status, headers, partialSuccess }`. Over gRPC a status other than 200 is gRPC's own.
 */
export async function startCollector({ grpc = false } = {}) {
  const collector = { spans: [], status: 200, requests: 0, headers: {}, url: "", answer: (_spans) => ({}) };
  const server = (grpc ? http2 : http).createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    collector.requests++;
    collector.headers = request.headers;
    if (!body || request.url !== PATHS[Number(grpc)]) return response.writeHead(404).end();
    const spans = spansIn(body.subarray(grpc ? 5 : 0), request.headers);
    const { status = collector.status, headers, partialSuccess } = (await collector.answer(spans)) ?? {};
    if (status === 200) collector.spans.push(...spans);
    const answer = Response.encode({ partialSuccess }).finish();
    if (!grpc) return response.writeHead(status, headers).end(answer);
    response.addTrailers({ "grpc-status": status === 200 ? 0 : status });
    response.end(Buffer.concat([Buffer.of(0, 0, 0, 0, answer.length), answer]));
  });
  const sockets = [];
  server.on("connection", (socket) => sockets.push(socket));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  collector.url = `http://127.0.0.1:${server.address().port}`;
  return collector;
}

/** A collector that the environment names. */
export async function collecting(env = {}) {
  const collector = await startCollector({ grpc: env.OTEL_EXPORTER_OTLP_PROTOCOL === "grpc" });
  for (const [name, value] of Object.entries({ OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, ...env }))
    vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return collector;
}
