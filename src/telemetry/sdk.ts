// All that is used of OpenTelemetry's SDK. The build bundles this file, since the packages whole weigh a hundred times more.
export { AsyncLocalStorageContextManager } from "@opentelemetry/context-async-hooks";
export {
  hrTimeToMilliseconds,
  millisToHrTime,
  parseKeyPairsIntoRecord,
  W3CTraceContextPropagator,
} from "@opentelemetry/core";
export { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
export {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from "@opentelemetry/resources";
export {
  BasicTracerProvider,
  type ReadableSpan,
  SamplingDecision,
  type SpanProcessor,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace-base";
