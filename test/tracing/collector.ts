// An OTLP receiver on loopback, which decodes with the code generated from OpenTelemetry's own .proto files.
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { ROOT } from "../support/cli.ts";

const { opentelemetry } = createRequire(import.meta.url)(
  join(ROOT, "node_modules/otlp-definitions/build/src/generated/root.js"),
);
const Request = opentelemetry.proto.collector.trace.v1.ExportTraceServiceRequest;

const hex = (bytes) => Buffer.from(bytes ?? []).toString("hex");
const attributesOf = (list = []) =>
  Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));

/** Set `status` to have it refuse requests. */
export async function startCollector() {
  const collector = { spans: [], status: 200, requests: 0, headers: {}, url: "" };
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => undefined);
    collector.requests++;
    collector.headers = request.headers;
    if (!body || collector.status !== 200 || request.url !== "/v1/traces")
      return response.writeHead(collector.status === 200 ? 404 : collector.status).end();
    for (const { resource, scopeSpans } of Request.toObject(Request.decode(body), { longs: Number })
      .resourceSpans) {
      for (const span of scopeSpans.flatMap(({ spans }) => spans)) {
        const ids = {
          traceId: hex(span.traceId),
          spanId: hex(span.spanId),
          parentSpanId: hex(span.parentSpanId),
        };
        collector.spans.push({
          ...span,
          ...ids,
          attributes: attributesOf(span.attributes),
          resource: attributesOf(resource.attributes),
        });
      }
    }
    response.writeHead(200).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  collector.url = `http://127.0.0.1:${server.address().port}`;
  return collector;
}
