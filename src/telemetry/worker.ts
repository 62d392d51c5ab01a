// The thread that samples, redacts, encodes and posts spans, so that none of it holds up a run.
import { createHmac } from "node:crypto";
import { type MessagePort, parentPort, workerData } from "node:worker_threads";
import { OWN_SPANS, type SpanBatch } from "../kernel/spans.ts";
import { messageOf } from "../values/errors.ts";
import { type Shaping, toOtelSpan } from "./otel-span.ts";
import { Redactor } from "./redact.ts";
import {
  defaultResource,
  detectResources,
  envDetector,
  JsonTraceSerializer,
  ProtobufTraceSerializer,
  type ReadableSpan,
  resourceFromAttributes,
} from "./sdk.ts";
import { destination, sampler } from "./settings.ts";
import type { TracingOptions } from "./tracer.ts";
import { openTransport, Refusal } from "./transport.ts";

export interface Setup extends TracingOptions {
  /** A secret of the store's, so that a subject cannot be found by hashing guesses. */
  salt: string;
}

/** `batches` is the JSON of a list of `SpanBatch`. */
export type Request = { id: number; batches: string };
export type Reply = { id: number; error?: string; retryAfterMs?: number } | { warning: string };

const MAX_REQUEST_SPANS = 1024;
/** Collectors take 4 MiB over gRPC unless told otherwise. */
const MAX_REQUEST_BYTES = 3 << 20;

const port = parentPort as MessagePort;
const reply = (message: Reply) => port.postMessage(message);
const warn = (warning: string) => reply({ warning });

function open({ payloads = true, redact = [], salt }: Setup): (batches: SpanBatch[]) => Promise<void> {
  const target = destination();
  const post = openTransport(target);
  const serializer = target.protocol === "http/json" ? JsonTraceSerializer : ProtobufTraceSerializer;
  const isSampled = sampler(warn);
  const shaping: Shaping = {
    resource: defaultResource()
      .merge(resourceFromAttributes({ "service.name": "stepwell", [OWN_SPANS.key]: OWN_SPANS.value }))
      .merge(detectResources({ detectors: [envDetector] })),
    redactor: new Redactor(redact),
    payloads,
    hashOf: (subject) => createHmac("sha256", salt).update(subject).digest("hex").slice(0, 32),
  };

  /** Spans that a collector took and then rejected must not be sent again. */
  function heed(answer: Uint8Array): void {
    try {
      const { rejectedSpans, errorMessage } = serializer.deserializeResponse(answer).partialSuccess ?? {};
      if (Number(rejectedSpans) > 0)
        warn(`The collector rejected some spans: ${errorMessage || "no reason"}`);
      else if (errorMessage) warn(`The collector warns: ${errorMessage}`);
    } catch {
      // Some answer a success in plain words.
    }
  }

  /** A request that is too large or malformed is halved, so that one span holds up no others. */
  async function send(spans: ReadableSpan[]): Promise<void> {
    const body = serializer.serializeRequest(spans) as Uint8Array;
    try {
      if (body.length <= MAX_REQUEST_BYTES || spans.length === 1) return heed(await post(body));
    } catch (error) {
      if (!(error instanceof Refusal && error.ofContent)) throw error;
      if (spans.length === 1) return warn(`A span was refused, and is dropped. ${error.message}`);
    }
    await send(spans.slice(0, spans.length / 2));
    await send(spans.slice(spans.length / 2));
  }

  return async (batches) => {
    const spans = batches
      .filter(isSampled)
      .flatMap((batch) => batch.spans.map((span) => toOtelSpan(batch, span, shaping)));
    while (spans.length > 0) await send(spans.splice(0, MAX_REQUEST_SPANS));
  };
}

let deliver: ReturnType<typeof open> | undefined;

port.on("message", async ({ id, batches }: Request) => {
  try {
    deliver ??= open(workerData);
    await deliver(JSON.parse(batches));
    reply({ id });
  } catch (error) {
    // A host with two addresses fails with an error for each, and no message of its own.
    const cause = error instanceof AggregateError ? error.errors[0] : error;
    reply({ id, error: messageOf(cause), retryAfterMs: error instanceof Refusal ? error.retryAfterMs : 0 });
  }
});
