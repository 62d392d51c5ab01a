// Nests the spans that a task's handler makes under its attempt, in a worker that has registered an OpenTelemetry SDK.
import type { TaskLease } from "../engine/tasks/types.ts";

const REGISTERED = Symbol.for("opentelemetry.js.api.1");

export function inSpanOf({ traceId, spanId }: TaskLease, body: () => unknown): unknown {
  if (!Reflect.get(globalThis, REGISTERED)?.trace) return body();
  return import("@opentelemetry/api").then(({ context, trace, ROOT_CONTEXT, TraceFlags }) => {
    const attempt = { traceId, spanId, traceFlags: TraceFlags.SAMPLED, isRemote: true };
    return context.with(trace.setSpanContext(ROOT_CONTEXT, attempt), body);
  });
}
