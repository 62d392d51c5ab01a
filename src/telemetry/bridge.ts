// Makes a step's span the active one for `@opentelemetry/api`. An app's own SDK then exports what the step
// makes. Where the app has none, this stands in for one, and keeps those spans with their run.
import {
  type Context,
  context,
  createContextKey,
  type HrTime,
  isSpanContextValid,
  propagation,
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import type { Core } from "../engine/core.ts";
import { type RecordedSpan, traceparentOf } from "../kernel/spans.ts";
import type { RunState } from "../kernel/state.ts";
import {
  AsyncLocalStorageContextManager,
  BasicTracerProvider,
  hrTimeToMilliseconds,
  type ReadableSpan,
  SamplingDecision,
  type SpanProcessor,
  W3CTraceContextPropagator,
} from "./sdk.ts";

/** For one attempt. */
const MAX_SPANS = 1000;
const MAX_ATTRIBUTE_LENGTH = 8192;

interface Step {
  core: Core;
  runId: string;
  op: string;
  spans: number;
}

const STEP = createContextKey("stepwell step");
const w3c = new W3CTraceContextPropagator();
const stepOf = (within: Context) => within.getValue(STEP) as Step | undefined;

function toRecorded(span: ReadableSpan, { core, op }: Step): RecordedSpan {
  const at = (time: HrTime) => hrTimeToMilliseconds(time) + core.store.clockOffsetMs;
  const failed = span.status.code === SpanStatusCode.ERROR;
  return {
    ...{
      spanId: span.spanContext().spanId,
      parentSpanId: span.parentSpanContext?.spanId,
      kind: "user",
      name: span.name,
      op,
    },
    ...{ startedAt: at(span.startTime), endedAt: at(span.endTime) },
    ...(failed && { ending: "failed", error: { name: "Error", message: span.status.message ?? "" } }),
    user: {
      scope: span.instrumentationScope.name,
      kind: span.kind,
      attributes: span.attributes,
      events: span.events.map(({ name, time, attributes }) => ({ name, at: at(time), attributes })),
    },
  };
}

const steps = new WeakMap<object, Step>();

const keeper: SpanProcessor = {
  onStart(span, parent) {
    const step = stepOf(parent);
    if (step) steps.set(span, step);
  },
  onEnd(span) {
    const step = steps.get(span);
    if (!step || step.core.outage.abandoned) return;
    step.core.residents.visit(step.runId).submit({ command: "keepSpan", args: toRecorded(span, step) });
  },
  forceFlush: async () => {},
  shutdown: async () => {},
};

let installed = false;
let standingIn = false;

/** At the first step, which gives an app the longest time to register its own. Each part yields to the app's. */
function install(): void {
  installed = true;
  const shouldSample = (parent: Context) => {
    const step = trace.getSpanContext(parent) && stepOf(parent);
    const kept = step !== undefined && step.spans++ < MAX_SPANS;
    return { decision: kept ? SamplingDecision.RECORD_AND_SAMPLED : SamplingDecision.NOT_RECORD };
  };
  const spanLimits = { attributeValueLengthLimit: MAX_ATTRIBUTE_LENGTH };
  // The API reports a second registration as an error, so look first.
  const taken = Object(Reflect.get(globalThis, Symbol.for("opentelemetry.js.api.1")));
  if (!taken.context) context.setGlobalContextManager(new AsyncLocalStorageContextManager());
  if (!taken.propagation) propagation.setGlobalPropagator(w3c);
  standingIn =
    !taken.trace &&
    trace.setGlobalTracerProvider(
      new BasicTracerProvider({ sampler: { shouldSample }, spanProcessors: [keeper], spanLimits }),
    );
}

export function within(core: Core, state: RunState, op: string, body: () => void): void {
  if (!installed) install();
  const header = traceparentOf(state, op);
  const parent = w3c.extract(ROOT_CONTEXT, header, {
    keys: () => [],
    get: (_, key) => (key === "traceparent" ? header : undefined),
  });
  context.with(parent.setValue(STEP, { core, runId: state.id, op, spans: 0 } satisfies Step), body);
}

export function activeTraceparent(): string | undefined {
  const active = trace.getSpanContext(context.active());
  // Outside steps the stand-in records nothing, so a span there belongs to no trace that anyone can see.
  const real = active && isSpanContextValid(active) && (!standingIn || stepOf(context.active()));
  return real ? `00-${active.traceId}-${active.spanId}-0${active.traceFlags % 2}` : undefined;
}
