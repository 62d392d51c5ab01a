import { defineWorkflow } from "stepwell";
import { serveTasks } from "stepwell/client";
import { expect, onTestFinished, test } from "vitest";
import { openServer } from "../server/support.ts";
import { sqlite } from "../support/stores.ts";

const mint = { id: "mint", kind: "task", sensitive: true };
const inCode = defineWorkflow({
  meta: { name: "in-code" },
  run: async (wf) => (await wf.task("mint", { type: "mint", sensitive: true })).key === "hunter2",
});

test("a worker's sensitive output reaches the workflow and no reader", async () => {
  const { engine, url, apiKey, http } = await openServer(sqlite, { workflows: [inCode] });
  const when = { path: "steps.each.output.0.key", op: "eq", value: "hunter2" };
  const steps = [
    { id: "each", kind: "foreach", over: [1], body: mint },
    { id: "use", kind: "task", when },
  ];
  await engine.definitions.put({ id: "in-json", body: { steps, output: "${steps.use.output}" } });
  const usage = { model: "m", inputTokens: 9, outputTokens: 1, cacheReadTokens: 5 };
  const tasks = {
    mint(_, task) {
      task.usage(usage);
      return { key: "hunter2" };
    },
    use: () => true,
  };
  const worker = await serveTasks({ url, apiKey, tasks });
  onTestFinished(() => worker.stop());
  for (const workflow of ["in-code", "in-json"]) {
    const { runId } = await engine.runs.start({ workflow });
    expect(await engine.runs.wait(runId)).toBe(true);
    const read = await Promise.all(
      ["", "/events", "/trace"].map((path) => http("GET", `/runs/${runId}${path}`)),
    );
    expect(read.map(({ status }) => status)).toEqual([200, 200, 200]);
    expect(JSON.stringify(read.map(({ body }) => body))).not.toContain("hunter2");
    expect((await engine.runs.get(runId)).attempts[0]).toMatchObject({
      output: "[sensitive]",
      usage: [usage],
    });
  }
  await expect(engine.definitions.put({ id: "leaky", body: { steps: [mint] } })).rejects.toThrow(/sensitive/);
});
