// A run's trace follows from its journal: each event that ends something ends one span.
import type { Payload } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import type { OperationType, Usage } from "../values/run.ts";
import { isCancelled, isCompleted, isFailed, type JournalEvent } from "./events.ts";
import type { Operation } from "./operations.ts";
import type { RunState } from "./state.ts";

export type Attributes = Record<string, unknown>;

export interface RecordedSpan {
  spanId: string;
  parentSpanId?: string;
  /** `model` is one report of usage, and `user` a span that a step made through OpenTelemetry. */
  kind: "run" | OperationType | "model" | "user";
  name: string;
  startedAt: number;
  /** Absent while it is open. */
  endedAt?: number;
  /** How it ended, if not well. */
  ending?: string;
  op?: string;
  attempt?: number;
  input?: Payload;
  output?: Payload;
  sensitive?: boolean;
  error?: Pick<Failure, "name" | "message">;
  usage?: Usage;
  costUsd?: number;
  user?: {
    scope: string;
    kind: number;
    attributes: Attributes;
    events: { name: string; at: number; attributes?: Attributes }[];
  };
}

/** The events of a run that are numbered from `from` up to, and without, `to`. */
export type Stretch = [runId: string, from: number, to: number];

/** The value of an outbox record whose spans follow from journals. */
export interface Owed {
  since: number;
  stretches: Stretch[];
}

/** Spans of one run, with what they share. It is the value of any other outbox record. */
export interface SpanBatch {
  runId: string;
  traceId: string;
  project: string;
  workflow: string;
  version: number;
  subject?: string;
  /** Whether the caller's trace is sampled, when the run continues one. */
  sampled?: boolean;
  spans: RecordedSpan[];
}

/** The resource attribute that marks exported spans. */
export const OWN_SPANS = { key: "telemetry.distro.name", value: "stepwell" };

/** A longer value is left out of its span. The run's journal has it. */
const MAX_PAYLOAD_LENGTH = 8192;

const bounded = (payload: Payload | undefined) =>
  payload && payload.length > MAX_PAYLOAD_LENGTH ? JSON.stringify(`[${payload.length} characters]`) : payload;
const summary = ({ name, message }: Failure) => ({ name, message: message.slice(0, MAX_PAYLOAD_LENGTH) });

/** From the random end of the run's id, and the number of the event that began the span. */
export function spanIdOf(runId: string, seq: number): string {
  return runId.slice(-10) + ((seq % 0xffffff) + 1).toString(16).padStart(6, "0");
}

/** A trace that begins with a run spells out that run's id, so finding the run takes no index. */
export function traceIdOf(runId: string): string {
  // Samplers read the end of a trace id, and some fold it onto the rest, so the filler is random too.
  return runId.slice(4) + runId.slice(-11, -5);
}

export function runIdOfTrace(traceId: string): string {
  return `run_${traceId.slice(0, -6)}`;
}

/** The W3C header that puts other work under an open operation's span. */
export function traceparentOf(state: RunState, op: string): string {
  const spanId = spanIdOf(state.id, state.ops.get(op)?.seq ?? state.generationSeq);
  return `00-${state.start.traceId}-${spanId}-${state.start.sampled === false ? "00" : "01"}`;
}

export function batchOf({ id, start }: RunState, spans: RecordedSpan[]): SpanBatch {
  const { traceId, project, workflow, version, subject, sampled } = start;
  return { runId: id, traceId, project, workflow, version, subject, sampled, spans };
}

/** Each generation of a run has a root span of its own. */
export function runSpan(state: RunState): RecordedSpan {
  const { id, start, generationSeq, generationAt, costUsd } = state;
  const spanId = spanIdOf(id, generationSeq);
  return {
    spanId,
    parentSpanId: start.parentSpanId,
    kind: "run",
    name: start.workflow,
    startedAt: generationAt,
    input: bounded(start.input),
    costUsd,
  };
}

/** A step has a span only while an attempt runs. */
export function operationSpan(state: RunState, op: Operation): RecordedSpan | undefined {
  const { step, parent } = op;
  if (step && step.status !== "running") return undefined;
  return {
    spanId: spanIdOf(state.id, op.seq),
    parentSpanId: spanIdOf(state.id, state.ops.get(parent ?? "")?.seq ?? state.generationSeq),
    kind: op.type,
    name: op.name,
    startedAt: step?.since ?? op.openedAt,
    op: op.id,
    attempt: step?.attempt,
    input: bounded(step?.task?.input),
    costUsd: step?.costUsd,
  };
}

/** `state` is as it was before the event. */
export function spanEndedBy(state: RunState, event: JournalEvent): RecordedSpan | undefined {
  // What a fork takes over happened in another trace.
  if (state.seq === 0 || (state.start.fork && state.forkedSeq === 0)) return undefined;
  const { kind, at: endedAt } = event;
  if (kind === "usage") {
    const op = state.ops.get(event.op);
    const parentSpanId = spanIdOf(state.id, op?.seq ?? state.generationSeq);
    const startedAt = Math.min(op?.step?.spentAt ?? op?.step?.since ?? endedAt, endedAt);
    return {
      spanId: spanIdOf(state.id, event.seq),
      parentSpanId,
      kind: "model",
      name: event.usage.model,
      startedAt,
      endedAt,
      op: event.op,
      usage: event.usage,
    };
  }
  if (kind === "run.succeeded")
    return Object.assign(runSpan(state), { endedAt, output: bounded(event.output) });
  if (!("name" in event)) {
    return "error" in event
      ? Object.assign(runSpan(state), { endedAt, ending: kind.slice(4), error: summary(event.error) })
      : undefined;
  }
  let end: Partial<RecordedSpan>;
  if (isCompleted(event))
    end = event.sensitive ? { endedAt, sensitive: true } : { endedAt, output: bounded(event.output) };
  else if (isFailed(event) || event.kind === "step.retrying")
    end = { endedAt, ending: "failed", error: summary(event.error) };
  else if (isCancelled(event) || kind === "step.lost")
    end = { endedAt, ending: kind === "step.lost" ? "lost" : "cancelled" };
  else return undefined;
  const op = state.ops.get(event.op);
  const span = op && operationSpan(state, op);
  return span && Object.assign(span, end);
}
