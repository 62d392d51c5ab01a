// Replaces the compiled list of what is used of OpenTelemetry's SDK with that code itself, so that users install none of the rest.
import { copyFileSync } from "node:fs";
import { build } from "esbuild";

await build({
  entryPoints: ["src/telemetry/sdk.ts"],
  outfile: "dist/telemetry/sdk.js",
  bundle: true,
  platform: "node",
  format: "esm",
  mainFields: ["module", "main"],
  conditions: ["module"],
  // The app and Stepwell must share one copy of it.
  external: ["@opentelemetry/api"],
  banner: {
    js: `// Parts of OpenTelemetry JS. Copyright The OpenTelemetry Authors, under the Apache License 2.0: see sdk.LICENSE.
import { createRequire as sdkRequire } from "node:module";
const require = sdkRequire(import.meta.url);`,
  },
});
copyFileSync("node_modules/@opentelemetry/core/LICENSE", "dist/telemetry/sdk.LICENSE");
