// Ties a node to OpenTelemetry. Its SDK is not loaded until a collector is configured or a step uses its API.
import { createRequire } from "node:module";
import type { CodeExecution } from "../code/execution.ts";
import { currentScope } from "../code/scope.ts";
import type { Core } from "../engine/core.ts";
import type { Tracer } from "../engine/tracer.ts";
import { checkFlag, checkKeys, invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import type { Running } from "./bridge.ts";
import { registered, watchApi } from "./first-use.ts";

export interface TracingOptions {
  /** Whether exported spans carry inputs and outputs, redacted. Default true. */
  payloads?: boolean;
  /** More patterns to redact from exported spans. */
  redact?: readonly RegExp[];
}

const require = createRequire(import.meta.url);

let bridge: typeof import("./bridge.ts") | undefined;
let watching: Promise<() => void> | undefined;
let installed = false;

/** A step must begin in the turn that it is told to, so this loads without a promise. */
function loadBridge() {
  bridge ??= require("#built/telemetry/bridge.js") as NonNullable<typeof bridge>;
  return bridge;
}

/** The step that the calling code is in. */
function currentStep(): Running | undefined {
  const { attempt, owner } = currentScope.getStore() ?? {};
  if (!attempt) return undefined;
  const { core, state } = (owner as CodeExecution).host;
  return { core, state, op: attempt.plan.step.op };
}

function install(): void {
  if (installed) return;
  installed = true;
  loadBridge().install(registered() ?? {}, currentStep);
}

/** Outside steps the app may be setting up its own SDK. */
function standInIfInStep(): void {
  if (currentStep()) install();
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
  if (!core.settings.passing) watching ??= watchApi(standInIfInStep);
  const beforeStep = await watching;
  return {
    exporting,
    outbox: sends ? await (await import("./export.ts")).startExport(core, options) : undefined,
    active: () => (registered()?.context ? loadBridge().activeTraceparent() : undefined),
    within(state, op, body) {
      beforeStep?.();
      if (!registered()) return body();
      install();
      loadBridge().within({ core, state, op }, body);
    },
  };
}
