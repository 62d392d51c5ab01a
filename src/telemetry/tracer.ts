// Ties a node to OpenTelemetry. None of its libraries is loaded until a collector is configured or the app uses its API.
import { createRequire } from "node:module";
import type { Core } from "../engine/core.ts";
import type { Tracer } from "../engine/tracer.ts";
import { checkFlag, checkKeys, invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";

export interface TracingOptions {
  /** Whether exported spans carry inputs and outputs, redacted. Default true. */
  payloads?: boolean;
  /** More patterns to redact from exported spans. */
  redact?: readonly RegExp[];
}

const require = createRequire(import.meta.url);

let apiPath: string | undefined;
let bridge: typeof import("./bridge.ts") | undefined;

/** A step must begin in the turn that it is told to, so this loads without a promise. */
function bridgeIfUsed() {
  apiPath ??= require.resolve("@opentelemetry/api");
  if (apiPath in require.cache) bridge ??= require("#built/telemetry/bridge.js");
  return bridge;
}

/** Loads a library of ours that loads the API, which must not pass for the app's use of it: that slows every step. */
export function requireUntraced(name: string): unknown {
  apiPath ??= require.resolve("@opentelemetry/api");
  const wasUsed = apiPath in require.cache;
  const library = require(name);
  if (!wasUsed) delete require.cache[apiPath];
  return library;
}

function isExporting(): boolean {
  const {
    OTEL_SDK_DISABLED,
    OTEL_TRACES_EXPORTER,
    OTEL_EXPORTER_OTLP_ENDPOINT,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT,
  } = process.env;
  if (OTEL_SDK_DISABLED?.toLowerCase() === "true") return false;
  if (OTEL_TRACES_EXPORTER) return /\botlp\b/i.test(OTEL_TRACES_EXPORTER);
  return Boolean(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT || OTEL_EXPORTER_OTLP_ENDPOINT);
}

export async function startTracing(core: Core, options: TracingOptions = {}): Promise<Tracer> {
  checkKeys(options, "tracing", ["payloads", "redact"]);
  checkFlag(options.payloads, "tracing.payloads");
  const { redact = [] } = options;
  if (!Array.isArray(redact) || !redact.every((pattern) => pattern instanceof RegExp)) {
    throw invalid(`tracing.redact is ${quote(redact)}. Give a list of regular expressions.`);
  }
  const exporting = isExporting();
  const sends = exporting && !core.settings.passing;
  return {
    exporting,
    outbox: sends ? await (await import("./export.ts")).startExport(core, options) : undefined,
    active: () => bridgeIfUsed()?.activeTraceparent(),
    within(state, op, body) {
      const used = bridgeIfUsed();
      if (used) used.within(core, state, op, body);
      else body();
    },
  };
}
