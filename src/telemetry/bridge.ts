// Makes a step's span the active one for `@opentelemetry/api`. An app's own SDK then exports what the step
// makes. Where the app has none, this stands in for one, and keeps those spans with their run.
import {
  type Context,
  type ContextManager,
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

export interface Running {
  core: Core;
  state: RunState;
  op: string;
}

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

let standingIn = false;

function contextOf({ core, state, op }: Running): Context {
  const header = traceparentOf(state, op);
  const parent = w3c.extract(ROOT_CONTEXT, header, {
    keys: () => [],
    get: (_, key) => (key === "traceparent" ? header : undefined),
  });
  return parent.setValue(STEP, { core, runId: state.id, op, spans: 0 } satisfies Step);
}

/** Also gives a context to the steps that were already running when it was registered. */
function contextManager(currentStep: () => Running | undefined): ContextManager {
  const manager = new AsyncLocalStorageContextManager();
  const entered = manager.active.bind(manager);
  // The manager may have its root from another copy of the API.
  const root = entered();
  const late = new WeakMap<object, Context>();
  manager.active = () => {
    const active = entered();
    const step = active === root ? currentStep() : undefined;
    const open = step?.state.ops.get(step.op);
    if (!step || !open) return active;
    return late.get(open) ?? (late.set(open, contextOf(step)).get(open) as Context);
  };
  return manager;
}

/** Each part yields to the app's. The API reports a second registration as an error, so `taken` says which there are. */
export function install(
  taken: Partial<Record<"trace" | "context" | "propagation", unknown>>,
  currentStep: () => Running | undefined,
): void {
  const shouldSample = (parent: Context) => {
    const step = trace.getSpanContext(parent) && stepOf(parent);
    const kept = step !== undefined && step.spans++ < MAX_SPANS;
    return { decision: kept ? SamplingDecision.RECORD_AND_SAMPLED : SamplingDecision.NOT_RECORD };
  };
  const spanLimits = { attributeValueLengthLimit: MAX_ATTRIBUTE_LENGTH };
  if (!taken.context) context.setGlobalContextManager(contextManager(currentStep));
  if (!taken.propagation) propagation.setGlobalPropagator(w3c);
  standingIn =
    !taken.trace &&
    trace.setGlobalTracerProvider(
      new BasicTracerProvider({ sampler: { shouldSample }, spanProcessors: [keeper], spanLimits }),
    );
}

export function within(step: Running, body: () => void): void {
  context.with(contextOf(step), body);
}

export function activeTraceparent(): string | undefined {
  const active = trace.getSpanContext(context.active());
  // Outside steps the stand-in records nothing, so a span there belongs to no trace that anyone can see.
  const real = active && isSpanContextValid(active) && (!standingIn || stepOf(context.active()));
  return real ? `00-${active.traceId}-${active.spanId}-0${active.traceFlags % 2}` : undefined;
}
