import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

test("tracing is not set up for steps until one uses OpenTelemetry, though the server loads its API", () => {
  const source = `import { createEngine, defineWorkflow } from "stepwell";
    import "stepwell/server";
    const { trace } = await import("@opentelemetry/api");
    const run = (wf, uses) => wf.do("look", () => uses && trace.getActiveSpan().spanContext().traceId);
    const workflow = defineWorkflow({ meta: { name: "w" }, run });
    const { runs, close } = await createEngine({ db: ":memory:", workflows: [workflow] });
    await runs.wait((await runs.start({ workflow })).runId);
    const isSetUp = globalThis[Symbol.for("opentelemetry.js.api.1")] !== undefined;
    const { runId, traceId } = await runs.start({ workflow, input: true });
    console.log(isSetUp, traceId === await runs.wait(runId));
    await close();`;
  const env = { ...process.env, NO_COLOR: "1", FORCE_COLOR: undefined };
  expect(execFileSync(process.execPath, ["--input-type=module"], { input: source, env }).toString()).toBe(
    "false true\n",
  );
});
