import { defineWorkflow } from "stepwell";
import { afterEach, describe, expect, test, vi } from "vitest";
import { openServer } from "../server/support.ts";
import { latch, openEngine, until, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { startCollector } from "./collector.ts";

afterEach(() => vi.unstubAllEnvs());

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const CALLER = "00f067aa0ba902b7";

describe.each(stores)("tracing on $name", (store) => {
  test("the traceparent header is continued, and each lease names its own attempt's span", async () => {
    const { http } = await openServer(store);
    const start = { workflow: "tasks", input: [{ type: "t", retries: { limit: 1, delay: 0 } }] };
    const { body: run } = await http("POST", "/runs", start, { traceparent: `00-${TRACE}-${CALLER}-01` });
    const leases = [];
    for (const [verb, body] of [
      ["fail", { error: { class: "retryable", message: "No." } }],
      ["complete", { output: 1 }],
    ]) {
      const claim = () => http("POST", "/steps/claim", { worker_id: "w", types: ["t"] });
      const lease = await until(async () => (await claim()).body.leases[0]);
      leases.push(lease);
      expect((await http("POST", `/steps/${lease.lease_id}/${verb}`, body)).status).toBe(200);
    }
    const { body: trace } = await http("GET", `/runs/${run.run_id}/trace`);
    const root = trace.spans.find(({ kind }) => kind === "run");
    expect([trace.trace_id, root.parent_span_id]).toEqual([TRACE, CALLER]);
    expect(leases.map(({ trace_id }) => trace_id)).toEqual([TRACE, TRACE]);
    expect(leases.map((lease) => trace.spans.find(({ span_id }) => span_id === lease.span_id))).toMatchObject(
      [
        { attempt: 1, status: "failed", parent_span_id: root.span_id },
        { attempt: 2, status: "succeeded", parent_span_id: root.span_id },
      ],
    );
  });

  test("a run recorded without tracing replays the same with it, and exports only what is new", async () => {
    const passes = [];
    const bodies = [];
    const gate = latch();
    const workflow = defineWorkflow({
      meta: { name: "branches" },
      async run(wf) {
        const order = [];
        const step = (name, body = undefined) =>
          wf
            .do(name, () => {
              bodies.push(name);
              return body;
            })
            .then(() => order.push(name));
        await step("held", gate.opened);
        const branch = async (name) => [await step(`${name}1`), await step(`${name}2`)];
        const early = wf.waitForEvent("early", { type: "early" }).then(() => order.push("early"));
        const branches = [branch("a"), branch("b"), early];
        order.push(await Promise.race(branches.map((promise, index) => promise.then(() => index))));
        await Promise.all(branches);
        passes.push([...order]);
        await wf.waitForEvent("go", { type: "go" });
        await step("last");
      },
    });
    const db = await store.newDb();
    const first = await openEngine({ db, workflows: [workflow] });
    const { runId } = await first.runs.start({ workflow });
    await first.runs.signal(runId, { event: "early" });
    gate.open();
    await until(() => passes.length === 1);
    await untilPhase(first, runId, "waiting");
    await first.close();

    const collector = await startCollector();
    vi.stubEnv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url);
    const second = await openEngine({ db, workflows: [workflow] });
    await second.runs.signal(runId, { event: "go" });
    await second.runs.wait(runId);
    expect(passes).toEqual([passes[0], passes[0]]);
    expect(bodies.sort()).toEqual(["a1", "a2", "b1", "b2", "held", "last"]);
    await until(() => collector.spans.length >= 3);
    expect(collector.spans.map(({ name }) => name).sort()).toEqual(["run branches", "step last", "wait go"]);
  });
});
