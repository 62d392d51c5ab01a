import { defineWorkflow } from "stepwell";
import { describe, expect, it } from "vitest";
import { journalOf, latch, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { fatal, never, setUp, task, wait } from "./support.ts";

describe.each(stores)("$name", (store) => {
  it("runs every kind of step, nested in each other", async () => {
    const double = defineWorkflow({ meta: { name: "double" }, run: (wf, n) => wf.do("double", () => n * 2) });
    const { engine, start } = await setUp(store, {}, { workflows: [double] });
    const perLine = [
      { id: "twice", kind: "subworkflow", definition: "double", input: "${item.n}" },
      {
        id: "count",
        kind: "loop",
        max_iterations: 2,
        body: task("label", "${index}.${iter.index}:${steps.twice.output}"),
      },
    ];
    const branches = {
      lines: { id: "each", kind: "foreach", over: "${input.lines}", body: perLine },
      pause: [
        { id: "nap", kind: "sleep", ms: 1 },
        { id: "past", kind: "sleep_until", at: "2020-01-01T00:00:00Z" },
        wait("paid", { key: "order-${input.order}" }),
      ],
    };
    const runId = await start(
      {
        steps: [
          { id: "ask", kind: "agent" },
          { id: "both", kind: "parallel", branches },
        ],
        output: {
          ask: "${steps.ask.output.order}",
          all: "${steps.both.output}",
          by: "${steps.both.pause.output.by}",
        },
      },
      { order: 7, lines: [{ n: 1 }, { n: 5 }] },
    );
    await engine.events.publish({ event: "paid", key: "order-7", payload: { by: "card" } });
    expect(await engine.runs.wait(runId)).toEqual({
      ask: 7,
      all: {
        lines: [
          ["0.0:2", "0.1:2"],
          ["1.0:10", "1.1:10"],
        ],
        pause: { by: "card" },
      },
      by: "card",
    });
  });

  it("gives workers and templates the state that workers merged", async () => {
    const { run, leases } = await setUp(store, {
      a: () => ({ state: { n: 1, kept: "yes" } }),
      b: (_, { state }) => ({ state: { n: state.n + 1 } }),
    });
    const body = { steps: [task("a"), task("b"), task("c", "${run.state.n}")], output: "${run.state}" };
    expect(await run(body)).toEqual({ n: 2, kept: "yes" });
    expect(leases[2]).toMatchObject({ input: 2, state: { n: 2, kept: "yes" } });
  });
});

describe("when and on_error", () => {
  it("skips a step, and gives the output of the last one that ran", async () => {
    const { run, served } = await setUp(sqlite);
    const big = { path: "input", op: "gt", value: 10 };
    const steps = [
      task("big", "big", { when: big }),
      task("small", "${steps.big.status}", { when: { not: big } }),
    ];
    expect([await run({ steps }, 50), await run({ steps }, 5)]).toEqual(["big", "skipped"]);
    expect(served()).toEqual(["big", "small"]);
  });

  it("retries up to max_attempts under one key, then fails the run", async () => {
    const { failure, leases } = await setUp(sqlite, { a: () => ({ class: "retryable", message: "busy" }) });
    const run = await failure({
      steps: [task("a", 1, { retry: { max_attempts: 3, initial_ms: 1 } }), task("b")],
    });
    expect(run).toMatchObject({ status: "failed", error: { message: "busy" } });
    expect(leases.map(({ attempt }) => attempt)).toEqual([1, 2, 3]);
    expect(new Set(leases.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(1);
  });

  it("goes on past a failure that is tolerated", async () => {
    const { run } = await setUp(sqlite, { a: () => fatal("no"), slow: never });
    const on_error = "continue";
    const steps = [task("a", 1, { on_error }), task("slow", 1, { on_error, step_timeout_ms: 5 })];
    expect(await run({ steps, output: ["${steps.a}", "${steps.slow.error.code}"] })).toMatchObject([
      { status: "failed", output: null, error: { message: "no" } },
      "step_timeout",
    ]);
  });

  it("cancels the other branches when one fails", async () => {
    const { engine, start } = await setUp(sqlite, { bad: () => fatal("no") });
    const fan = {
      id: "fan",
      kind: "parallel",
      on_error: "continue",
      branches: [[wait("w"), task("later")], task("bad")],
    };
    const runId = await start({ steps: [fan, wait("end")], output: "${steps.fan}" });
    await until(async () => (await engine.runs.get(runId)).waits.map(({ name }) => name).join() === "end");
    await engine.runs.signal(runId, { event: "end" });
    expect(await engine.runs.wait(runId)).toMatchObject({
      status: "failed",
      error: { message: "no" },
      later: null,
    });
  });

  it.each([
    [{ kind: "sleep", ms: "${input.none}" }, "invalid_duration"],
    [{ kind: "sleep_until", at: "${input.local}" }, "invalid_time"],
    [{ kind: "wait_event", event: "e", key: "${input.none}" }, "invalid_name"],
    [{ kind: "foreach", over: "input.local", body: task("b") }, "invalid_input"],
    [{ kind: "foreach", over: [1, 2, 3], max_items: 2, body: task("b") }, "max_items"],
  ])("fails %j when its values are unfit", async (step, code) => {
    const { failure, served } = await setUp(sqlite);
    const { error } = await failure({ steps: [{ id: "odd", ...step }] }, { local: "2030-01-01T10:00:00" });
    expect(error).toMatchObject({ code, message: expect.stringContaining('step "odd"') });
    expect(served()).toEqual([]);
  });
});

describe("waits", () => {
  it("fails or goes on at the timeout", async () => {
    const { run, failure } = await setUp(sqlite);
    expect((await failure({ steps: [wait("w", { timeout_ms: 1 })] })).error.code).toBe("wait_timeout");
    expect(
      await run({ steps: [wait("w", { timeout_ms: 1, on_timeout: "continue" })], output: "${steps.w}" }),
    ).toEqual({
      status: "succeeded",
      output: null,
      error: null,
      timed_out: true,
    });
  });

  it("leaves an earlier event alone without accept_parked", async () => {
    const { engine, start } = await setUp(sqlite);
    await engine.events.publish({ event: "w", key: "k", payload: "early" });
    const publishedBy = Date.now();
    await until(() => Date.now() > publishedBy);
    const runId = await start({ steps: [wait("w", { key: "k", accept_parked: false })] });
    await untilPhase(engine, runId, "waiting");
    await engine.events.publish({ event: "w", key: "k", payload: "late" });
    expect(await engine.runs.wait(runId)).toBe("late");
  });

  it.each([1e18, "+300000-01-01T00:00:00Z"])("never wakes from a sleep until %s", async (at) => {
    const { engine, start } = await setUp(sqlite);
    const runId = await start({ steps: [{ id: "z", kind: "sleep_until", at }] });
    await untilPhase(engine, runId, "sleeping");
    expect(await engine.runs.why(runId)).toContain("+275760");
  });
});

describe("foreach and loop", () => {
  it("keeps to its concurrency, and gives outputs in item order", async () => {
    const held = [latch(), latch(), latch()];
    const { engine, start, served } = await setUp(sqlite, {
      one: async (index) => ({ output: await held[index].opened }),
    });
    const runId = await start({
      steps: [{ id: "e", kind: "foreach", over: [0, 1, 2], concurrency: 2, body: task("one", "${item}") }],
    });
    await until(() => served().length === 2);
    expect((await journalOf(engine, runId)).filter(({ kind }) => kind === "step.scheduled")).toHaveLength(2);
    held[1].open("b");
    await until(() => served().length === 3);
    held[2].open("c");
    held[0].open("a");
    expect(await engine.runs.wait(runId)).toEqual(["a", "b", "c"]);
  });

  it("lets a pass read the one before, and later steps the last", async () => {
    const { run } = await setUp(sqlite, { page: (after) => ({ output: (after ?? 0) + 1 }) });
    const loop = (max_iterations) => ({
      steps: [
        {
          ...{ id: "pages", kind: "loop", max_iterations, body: task("page", "${steps.page.output}") },
          until: { path: "steps.page.output", op: "gte", value: "${input}" },
        },
      ],
      output: ["${steps.pages.outputs}", "${steps.page.output}", "${steps.pages.exhausted}"],
    });
    expect(await run(loop(9), 3)).toEqual([[1, 2, 3], 3, false]);
    expect(await run(loop(2), 3)).toEqual([[1, 2], 2, true]);
  });

  it("finishes an empty list, and thousands of items that open nothing", async () => {
    const { run } = await setUp(sqlite);
    const steps = [{ id: "e", kind: "foreach", over: "input", body: task("b", 1, { when: { any: [] } }) }];
    expect(await run({ steps }, [])).toEqual([]);
    expect(await run({ steps }, Array(12_000).fill(1))).toEqual(Array(12_000).fill(null));
  });

  it("writes bytes in proportion to its items, even when each task takes the run's input", async () => {
    const { engine, start } = await setUp(sqlite, { b: (_, { stepKey }) => ({ output: stepKey }) });
    const bytesFor = async (count) => {
      const items = Array.from({ length: count }, (_, index) => `item number ${index}`);
      const runId = await start(
        { steps: [{ id: "e", kind: "foreach", over: "input", concurrency: 50, body: task("b") }] },
        items,
      );
      expect(await engine.runs.wait(runId)).toEqual(items.map((_, index) => `e/${index}/b`));
      const { chunks } = await engine.core.reader.journal({ runId, from: 0 });
      return chunks.reduce((sum, { text }) => sum + text.length, 0);
    };
    expect((await bytesFor(600)) / (await bytesFor(100))).toBeLessThan(9);
  });
});

describe("limits", () => {
  const forever = { id: "l", kind: "loop", max_iterations: 1000, on_error: "continue", body: task("t") };

  it("ends a run at max_steps, which bounds its subworkflows too", async () => {
    const { engine, failure, served } = await setUp(sqlite);
    await engine.definitions.put({ id: "inner", body: { steps: [forever] } });
    const steps = [task("first"), { id: "sub", kind: "subworkflow", definition: "inner" }];
    expect((await failure({ limits: { max_steps: 4 }, steps })).error.code).toBe("max_steps");
    expect(served()).toHaveLength(4);
  });

  it("ends a run at max_cost_usd", async () => {
    const usage = [{ model: "m", inputTokens: 1, outputTokens: 1, costUsd: 0.4 }];
    const { failure, served } = await setUp(sqlite, { t: () => ({ usage }) });
    expect((await failure({ limits: { max_cost_usd: 1 }, steps: [forever] })).error.code).toBe(
      "max_cost_usd",
    );
    expect(served()).toHaveLength(3);
  });

  it("ends a run at run_timeout_ms", async () => {
    const { failure } = await setUp(sqlite);
    expect((await failure({ limits: { run_timeout_ms: 20 }, steps: [wait("w")] })).status).toBe("timed_out");
  });

  it("ends a run that is cancelled with rollback", async () => {
    const { engine, start } = await setUp(sqlite, {}, { maxCachedRuns: 0 });
    const runId = await start({ steps: [wait("w")] });
    await untilPhase(engine, runId, "waiting");
    await engine.runs.cancel(runId, { rollback: true });
    await expect(engine.runs.wait(runId)).rejects.toMatchObject({ run: { status: "cancelled" } });
  });

  it("ends endless recursion", async () => {
    const { failure } = await setUp(sqlite);
    const { error } = await failure({ steps: [{ id: "again", kind: "subworkflow", definition: "flow" }] });
    expect(error.code).toBe("too_deep");
  });

  it("ends loops that would spin without waiting for anything", async () => {
    const { failure } = await setUp(sqlite);
    const skipped = Array.from({ length: 50 }, (_, index) => task(`s${index}`, 1, { when: { any: [] } }));
    const spin = (id, body) => ({ id, kind: "loop", max_iterations: 1_000_000, on_error: "continue", body });
    expect((await failure({ steps: [spin("a", spin("b", skipped))] })).error.message).toContain(
      "steps at once",
    );
  });
});
