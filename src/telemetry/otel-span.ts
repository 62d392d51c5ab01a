// A recorded span as OpenTelemetry's exporters take it.
import { type Attributes, SpanKind, SpanStatusCode, TraceFlags } from "@opentelemetry/api";
import type { RecordedSpan, SpanBatch } from "../kernel/spans.ts";
import type { Payload } from "../values/codec.ts";
import { toJson } from "../values/json.ts";
import { SENSITIVE } from "../values/run.ts";
import type { Redactor } from "./redact.ts";
import { millisToHrTime, type ReadableSpan } from "./sdk.ts";

export interface Shaping {
  resource: ReadableSpan["resource"];
  redactor: Redactor;
  payloads: boolean;
  hashOf(subject: string): string;
}

// The serialiser groups spans by the identity of their scope.
const scopes = new Map<string, { name: string }>();

function scopeOf(name: string) {
  return scopes.get(name) ?? (scopes.set(name, { name }).get(name) as { name: string });
}

function attributesOf(
  batch: SpanBatch,
  span: RecordedSpan,
  { redactor, payloads, hashOf }: Shaping,
): Attributes {
  const { runId, subject } = batch;
  const { usage, user } = span;
  if (user) return redactor.value(toJson(user.attributes), subject) as Attributes;
  const shown = (payload: Payload | undefined) =>
    payloads && payload ? redactor.payload(payload, subject) : undefined;
  const attributes: Attributes = {};
  const put = (key: string, value: Attributes[string]) => {
    if (value !== undefined) attributes[key] = value;
  };
  put("stepwell.run_id", runId);
  put("stepwell.workflow", batch.workflow);
  put("stepwell.op", span.op && redactor.text(span.op, subject));
  put("stepwell.attempt", span.attempt);
  put("stepwell.ending", span.ending);
  put("stepwell.input", shown(span.input));
  put("stepwell.output", span.sensitive ? SENSITIVE : shown(span.output));
  put("stepwell.cost_usd", span.costUsd || usage?.costUsd);
  put("error.type", span.error?.name);
  if (span.kind === "run") {
    put("stepwell.project", batch.project);
    put("stepwell.version", batch.version);
    put("user.hash", subject && hashOf(subject));
  }
  // Only model spans carry tokens, so a trace's sum counts each once.
  if (usage) {
    put("gen_ai.operation.name", "chat");
    put("gen_ai.provider.name", usage.provider);
    put("gen_ai.request.model", usage.model);
    put("gen_ai.usage.input_tokens", usage.inputTokens);
    put("gen_ai.usage.output_tokens", usage.outputTokens);
    put("gen_ai.usage.cache_read.input_tokens", usage.cacheReadTokens);
    put("gen_ai.usage.cache_creation.input_tokens", usage.cacheWriteTokens);
  }
  return attributes;
}

export function toOtelSpan(batch: SpanBatch, span: RecordedSpan, shaping: Shaping): ReadableSpan {
  const { traceId, subject } = batch;
  const { spanId, parentSpanId, kind, startedAt, endedAt = startedAt, error, user } = span;
  const { redactor, resource } = shaping;
  const own = { traceId, spanId, traceFlags: TraceFlags.SAMPLED };
  const name = redactor.text(span.name, subject);
  const failed = span.ending === "failed" || span.ending === "timed_out" || span.ending === "lost";
  return {
    name: user ? name : `${kind === "model" ? "chat" : kind} ${name}`,
    kind: user?.kind ?? (kind === "model" ? SpanKind.CLIENT : SpanKind.INTERNAL),
    spanContext: () => own,
    parentSpanContext:
      parentSpanId === undefined
        ? undefined
        : { traceId, spanId: parentSpanId, traceFlags: TraceFlags.SAMPLED },
    startTime: millisToHrTime(startedAt),
    endTime: millisToHrTime(endedAt),
    duration: millisToHrTime(endedAt - startedAt),
    status: failed
      ? { code: SpanStatusCode.ERROR, message: redactor.text(error?.message ?? "", subject) }
      : { code: SpanStatusCode.UNSET },
    attributes: attributesOf(batch, span, shaping),
    events: (user?.events ?? []).map((event) => ({
      name: redactor.text(event.name, subject),
      time: millisToHrTime(event.at),
      attributes: redactor.value(toJson(event.attributes ?? {}), subject) as Attributes,
    })),
    links: [],
    ended: true,
    resource,
    instrumentationScope: scopeOf(user?.scope ?? "stepwell"),
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}
