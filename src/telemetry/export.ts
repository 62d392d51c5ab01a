// Empties the outbox into a collector. A record is deleted only once the collector has its spans.
import { createHmac } from "node:crypto";
import { ROOT_CONTEXT } from "@opentelemetry/api";
import { ExportResultCode } from "@opentelemetry/core";
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from "@opentelemetry/resources";
import {
  type ReadableSpan,
  SamplingDecision,
  type SpanExporter,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace-base";
import type { Core } from "../engine/core.ts";
import { atMost } from "../engine/runtime.ts";
import { SPACES } from "../kernel/records.ts";
import type { SpanBatch } from "../kernel/spans.ts";
import type { StoredRecord } from "../store/store.ts";
import { checkChoice } from "../values/check.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import { type Shaping, toOtelSpan } from "./otel-span.ts";
import { Redactor } from "./redact.ts";
import type { TracingOptions } from "./tracer.ts";

/** Longer than an export with its retries, so that two nodes seldom send the same spans. */
const LEASE_MS = 15_000;
const MAX_REQUEST_SPANS = 512;
const MAX_PAUSE_MS = 30_000;
const LAST_EXPORT_MS = 2000;
const SALT = { space: "secret", key: "subject-hash" };

const setting = (name: string) =>
  process.env[`OTEL_EXPORTER_OTLP_TRACES_${name}`] || process.env[`OTEL_EXPORTER_OTLP_${name}`];

/** The library reads the endpoint, headers, timeout, compression and certificates from the environment. */
async function openExporter(): Promise<SpanExporter> {
  const protocol = checkChoice(setting("PROTOCOL") ?? "http/protobuf", "OTEL_EXPORTER_OTLP_PROTOCOL", [
    "http/protobuf",
    "http/json",
  ]);
  const library =
    protocol === "http/json"
      ? import("@opentelemetry/exporter-trace-otlp-http")
      : import("@opentelemetry/exporter-trace-otlp-proto");
  return new (await library).OTLPTraceExporter();
}

function sampler(): (batch: SpanBatch) => boolean {
  const kinds = ["always_on", "always_off", "traceidratio"];
  const name = checkChoice(
    process.env.OTEL_TRACES_SAMPLER || "parentbased_always_on",
    "OTEL_TRACES_SAMPLER",
    [...kinds, ...kinds.map((kind) => `parentbased_${kind}`)],
  );
  const given = Number(process.env.OTEL_TRACES_SAMPLER_ARG || 1);
  const byRatio = new TraceIdRatioBasedSampler(name.endsWith("ratio") ? given : Number(name.endsWith("on")));
  const own = (traceId: string) =>
    byRatio.shouldSample(ROOT_CONTEXT, traceId).decision === SamplingDecision.RECORD_AND_SAMPLED;
  return ({ traceId, sampled }) => (name.startsWith("parentbased") ? sampled : undefined) ?? own(traceId);
}

/** Keyed by a secret of the store's, so that a subject cannot be found by hashing guesses. */
async function subjectHasher(core: Core): Promise<Shaping["hashOf"]> {
  await core.committer.write([{ ...SALT, value: core.ids.hex(64), expect: null }]);
  const { value } = (await core.reader.record(SALT)) as StoredRecord;
  return (subject) => createHmac("sha256", value).update(subject).digest("hex").slice(0, 32);
}

export async function startExport(
  core: Core,
  { payloads = true, redact = [] }: TracingOptions,
): Promise<void> {
  const isSampled = sampler();
  const exporter = await openExporter();
  const resource = defaultResource()
    .merge(resourceFromAttributes({ "service.name": "stepwell" }))
    .merge(detectResources({ detectors: [envDetector] }));
  const shaping: Shaping = {
    resource,
    redactor: new Redactor(redact),
    payloads,
    hashOf: await subjectHasher(core),
  };
  let failures = 0;
  let pausedUntil = 0;

  const post = (spans: ReadableSpan[]) =>
    new Promise<void>((resolve, reject) =>
      exporter.export(spans, ({ code, error }) =>
        code === ExportResultCode.SUCCESS ? resolve() : reject(error),
      ),
    );

  /** A request that the collector finds too large or malformed is halved, so that one span holds up no others. */
  async function send(spans: ReadableSpan[]): Promise<void> {
    try {
      if (spans.length <= MAX_REQUEST_SPANS) return await (spans.length > 0 ? post(spans) : undefined);
    } catch (error) {
      if (![400, 413].includes(Object(error).code)) throw error;
      if (spans.length === 1)
        return core.chores.trouble(
          new StepwellError(
            "export_failed",
            `The collector refused a span, which was dropped: ${messageOf(error)}`,
          ),
        );
    }
    await send(spans.slice(0, spans.length / 2));
    await send(spans.slice(spans.length / 2));
  }

  async function exportAll(records: StoredRecord[]): Promise<void> {
    const batches = records.map(({ value }) => JSON.parse(value) as SpanBatch).filter(isSampled);
    try {
      await send(batches.flatMap((batch) => batch.spans.map((span) => toOtelSpan(batch, span, shaping))));
    } catch (cause) {
      pausedUntil = core.clock.now() + Math.min(500 * 2 ** failures++, MAX_PAUSE_MS);
      // Due again when the pause ends, rather than when the lease does.
      await Promise.all(
        records.map((record) =>
          core.committer.write([{ ...record, dueAt: pausedUntil, expect: record.version }]),
        ),
      );
      throw new StepwellError(
        "export_failed",
        `Spans cannot be exported, and are kept until they can: ${messageOf(cause)}`,
        { cause },
      );
    }
    failures = 0;
    await core.committer.write(records.map(({ space, key }) => ({ space, key })));
  }

  const room = () => (core.clock.now() < pausedUntil ? 0 : Infinity);
  const lane = core.chores.addLane({
    spaces: [SPACES.outbox],
    leaseMs: LEASE_MS,
    room,
    handleAll: exportAll,
  });
  // A short-lived process would otherwise leave its last spans for the next one to send.
  core.onClosed.push(async () => {
    const last = async () => {
      await lane.look();
      const { records } = await core.store.take({
        spaces: [SPACES.outbox],
        now: core.clock.now() + 1000,
        leaseMs: LEASE_MS,
        limit: 1000,
      });
      if (records.length > 0) await exportAll(records);
    };
    if (room() > 0) await atMost(core.clock, LAST_EXPORT_MS, last()).catch(core.chores.trouble);
    await atMost(core.clock, 100, exporter.shutdown());
  });
}
