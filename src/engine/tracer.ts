import type { SpanBatch, Stretch } from "../kernel/spans.ts";
import type { RunState } from "../kernel/state.ts";
import type { Write } from "../store/store.ts";
import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";

/** Sends spans from this node's memory, with one record for each transaction to stand for them. */
export interface Outbox {
  /** `batch` is exported if `write` lands. */
  add(write: Write, stretch: Stretch, batch: SpanBatch): void;
}

/** What ties a node to OpenTelemetry. */
export interface Tracer {
  /** Spans are being sent to a collector. */
  readonly exporting: boolean;
  /** Absent in a process that leaves the sending to others. */
  readonly outbox?: Outbox;
  /** The W3C header of the span that the calling code is in, if any. */
  active(): string | undefined;
  /** Calls `body` so that the spans that it makes nest under the operation's. */
  within(state: RunState, op: string, body: () => void): void;
}

/** Gives nothing for a header that is not valid. */
export function parseTraceparent(header: string) {
  const [, traceId, parentSpanId, flags] =
    /^(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(?:$|-)/.exec(header) ??
    [];
  return traceId && flags
    ? { traceId, parentSpanId, sampled: Number.parseInt(flags, 16) % 2 === 1 }
    : undefined;
}

export function checkTraceparent(header: unknown) {
  const parsed = typeof header === "string" ? parseTraceparent(header) : undefined;
  if (!parsed)
    throw invalid(`traceparent is ${quote(header)}. Give a W3C traceparent header, or leave it out.`);
  return parsed;
}
