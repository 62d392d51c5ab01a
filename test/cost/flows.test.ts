import { httpFlow } from "stepwell";
import { expect, test } from "vitest";
import { triesIn } from "../../src/flows/views.ts";
import { endpoint } from "../flows/support.ts";
import { journalOf, openEngine } from "../support/engine.ts";

const report = (fields) => JSON.stringify({ model: "m", input_tokens: 1e6, output_tokens: 0, ...fields });

async function ended(answer, options = {}) {
  const { url, requests } = await endpoint(answer);
  const workflow = httpFlow({ name: "ask", url, retries: 0, ...options });
  const engine = await openEngine({ workflows: [workflow], prices: { m: { input: 0.25, output: 1 } } });
  const { runId } = await engine.runs.start({ workflow });
  await engine.runs.wait(runId).catch(() => {});
  const steps = requests.map(({ headers }) => headers["x-wirl-step"]);
  return { engine, runId, steps, ...(await engine.runs.get(runId)) };
}

test("a flow's reports are priced and count once, on a failed try and the last call too", async () => {
  const { run, steps } = await ended(({ step }, response) => {
    response.setHeader(
      "Stepwell-Usage",
      step === "start" ? [report(), `[${report({ cost_usd: 2 })}]`] : report(),
    );
    if (step === "second") response.statusCode = 503;
    return { next: "second" };
  });
  expect([steps, run.costUsd]).toEqual([["start", "second", "failed"], 2.75]);
});

test("no step of a flow starts once its cap is spent", async () => {
  const answer = ({ step }, response) => {
    if (step !== "failed") response.setHeader("Stepwell-Usage", report());
    return { next: "again" };
  };
  const { run, steps } = await ended(answer, { limits: { maxCostUsd: 0.5 } });
  expect(steps).toEqual(["start", "again", "failed"]);
  expect(run.error).toMatchObject({
    code: "max_cost_usd",
    message: expect.stringContaining("limits.maxCostUsd"),
  });
});

test.each([
  [report({ input_tokens: -1 }), "usage.input_tokens is -1"],
  [report({ tokens: 1 }), '"tokens"'],
  ["many", "not JSON"],
])("a flow's report of %s is refused by name", async (header, named) => {
  const { run } = await ended(
    (_, response) => response.setHeader("Stepwell-Usage", header) && { done: true },
  );
  expect(run).toMatchObject({
    costUsd: 0,
    error: { code: "invalid_answer", message: expect.stringContaining(named) },
  });
});

test("a flow's sensitive answer reaches its next step and no reader, even when it is a mistake", async () => {
  // Long enough to be written to the cursor.
  const state = "hunter2".repeat(400);
  const { engine, runId, run, attempts } = await ended((call, response) => {
    response.setHeader("Stepwell-Sensitive", "true");
    return call.state === state ? { state, next: "third", unknown: 1 } : { state, next: "second" };
  });
  expect(attempts[0].output).toBe("[sensitive]");
  expect(run.error.message).toMatch(/"second" answered 200 with a sensitive body/);
  const stored = await engine.core.reader.page(runId, 0);
  const read = [
    run,
    attempts,
    await journalOf(engine, runId),
    await engine.runs.trace(runId),
    triesIn(stored),
  ];
  expect(JSON.stringify(read)).not.toContain("hunter2");
});
