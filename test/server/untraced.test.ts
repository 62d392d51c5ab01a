import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

test("the server does not set up tracing for steps until the app itself loads OpenTelemetry", () => {
  const source = `import { createEngine, defineWorkflow } from "stepwell";
    import "stepwell/server";
    const isSetUp = () => Symbol.for("opentelemetry.js.api.1") in globalThis;
    const workflow = defineWorkflow({ meta: { name: "w" }, run: (wf) => wf.do("look", isSetUp) });
    const engine = await createEngine({ db: ":memory:", workflows: [workflow] });
    const run = async () => engine.runs.wait((await engine.runs.start({ workflow })).runId);
    const before = await run();
    await import("@opentelemetry/api");
    console.log(before, await run());
    await engine.close();`;
  const env = { ...process.env, NO_COLOR: "1", FORCE_COLOR: undefined };
  expect(execFileSync(process.execPath, ["--input-type=module"], { input: source, env }).toString()).toBe(
    "false true\n",
  );
});
