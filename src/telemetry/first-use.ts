// Tells when the app first uses OpenTelemetry's API, since nothing can tell whether an ES module has been imported.
// Until then nothing is registered, so steps pay nothing and the app is free to register an SDK of its own.
import { createRequire } from "node:module";
import type { ProxyTracerProvider, TraceAPI, TracerProvider } from "@opentelemetry/api";

/** Where every copy of the API keeps what is registered, and looks at each call. */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");

const require = createRequire(import.meta.url);

let registry: { trace?: TracerProvider; context?: unknown; propagation?: unknown } | undefined;

export const registered = () => registry;

/** A tracer that was made before anything was registered asks its own copy of the API, and not the registry. */
function standBehind(trace: TraceAPI, onUse: () => void): void {
  if (registry?.trace) return;
  const own = trace.getTracerProvider() as ProxyTracerProvider;
  const getTracer: TracerProvider["getTracer"] = (...names) => {
    onUse();
    // Given nothing, the API makes a tracer that asks again at each span.
    return registry?.trace?.getTracer(...names) as never;
  };
  own.setDelegate({ getTracer });
}

/** Calls `onUse` at each use of the API until something is registered. Gives what to call before each step. */
export async function watchApi(onUse: () => void): Promise<() => void> {
  const { trace } = await import("@opentelemetry/api");
  registry = Reflect.get(globalThis, REGISTRY);
  standBehind(trace, onUse);
  if (!registry) {
    Object.defineProperty(globalThis, REGISTRY, {
      configurable: true,
      get() {
        if (!registry) onUse();
        return registry;
      },
      set(value) {
        registry = value;
      },
    });
  }
  // `require` may give a second copy.
  let path: string | undefined = require.resolve("@opentelemetry/api");
  return () => {
    if (path === undefined || !(path in require.cache)) return;
    standBehind(require(path).trace, onUse);
    path = undefined;
  };
}
