import { env, NonRetryableError } from "stepwell/cloudflare";
import { testWorkflow } from "stepwell/testing";
import { describe, expect, it } from "vitest";
import { bound, failing, once, reach, workflowOf } from "./support.ts";

const DAY = 86_400_000;
const test = (run, options = {}, testOptions = {}) => testWorkflow(workflowOf(run, options), testOptions);
const gaps = ({ attempts }) =>
  attempts.slice(1).map(({ startedAt }, index) => startedAt - attempts[index].endedAt);

describe("defaults and durations", () => {
  it("retries five times, from ten seconds, doubling", async () => {
    const result = await test((step) => step.do("s", failing(new Error("no"))));
    expect(gaps(result)).toEqual([10_000, 20_000, 40_000, 80_000, 160_000]);
  });

  it("puts no ceiling on a backoff", async () => {
    const result = await test((step) =>
      step.do("s", { retries: { limit: 2, delay: "1 day" } }, failing(new Error("no"))),
    );
    expect(gaps(result)).toEqual([DAY, 2 * DAY]);
  });

  it("waits 24 hours for an event", async () => {
    const { run, elapsedMs } = await test((step) => step.waitForEvent("w", { type: "t" }));
    expect(run.error).toMatchObject({
      name: "WorkflowTimeoutError",
      message: `Execution timed out after ${DAY}ms`,
    });
    expect(elapsedMs).toBe(DAY);
  });

  it.each([
    ["1 month", 30 * DAY],
    ["2 years", 730.5 * DAY],
    ["1.5 weeks", 10.5 * DAY],
    [250, 250],
  ])("sleeps for %s", async (duration, ms) => {
    expect((await test((step) => step.sleep("z", duration))).elapsedMs).toBe(ms);
  });

  it.each([
    [(step) => step.sleep("z", "5 mins"), '"5 mins", which is not a duration'],
    [(step) => step.do("s", { retry: {} }, () => 1), 'unknown key "retry"'],
    [(step) => step.do("s", { timeout: 0 }, () => 1), 'timeout of step "s" is 0'],
    [(step) => step.do("s", {}), 'callback of step "s"'],
  ])("refuses mistake %# by name", async (run, message) => {
    expect((await test(run)).run.error.message).toContain(message);
  });
});

describe("delay functions", () => {
  it("are asked after errors and timeouts, and scaled by the backoff", async () => {
    const asked = [];
    const delay = async ({ ctx, error }) => {
      asked.push([ctx.attempt, ctx.config.retries, error.name]);
      return `${ctx.attempt} minutes`;
    };
    const result = await test((step) =>
      step.do(
        "s",
        { retries: { limit: 2, delay, backoff: "linear" }, timeout: "1 second" },
        async ({ attempt }) => (attempt === 2 ? new Promise(() => {}) : Promise.reject(new RangeError("no"))),
      ),
    );
    const retries = { limit: 2, backoff: "linear" };
    expect(asked).toEqual([
      [1, retries, "RangeError"],
      [2, retries, "WorkflowTimeoutError"],
    ]);
    expect(gaps(result)).toEqual([60_000, 240_000]);
    expect(result.run.error.name).toBe("RangeError");
  });

  it.each([
    [failing(new Error("oops")), "oops"],
    [() => "soon", "not a duration"],
    [() => new Promise(() => {}), "5 seconds"],
  ])("fail the step when they go wrong (%#)", async (delay, cause) => {
    const { run, attempts } = await test((step) =>
      step.do("s", { retries: { limit: 3, delay } }, failing(new Error("no"))),
    );
    expect([attempts.length, run.error.message]).toEqual([1, expect.stringContaining(cause)]);
  });
});

it("rolls back in reverse, with each step's context and output", async () => {
  const undone = [];
  const rollback = async ({ ctx, output, error, stepName }) => {
    undone.push([stepName, ctx.attempt, output, error.message]);
    if (undone.length === 1) throw new Error("try again");
  };
  const { run } = await test(async (step) => {
    for (const n of [1, 2]) await step.do("book", async () => n, { rollback });
    await step.do("pay", once, failing(new Error("declined")), {
      rollback,
      rollbackConfig: { retries: { limit: 1, delay: 1 } },
    });
  });
  expect(undone).toEqual([
    ["pay-1", 1, undefined, "declined"],
    ["pay-1", 2, undefined, "declined"],
    ["book-2", 1, 2, "declined"],
    ["book-1", 1, 1, "declined"],
  ]);
  expect(run.error.message).toBe("declined");
});

it("hides a sensitive output from the journal and not from the code", async () => {
  const { output, journal } = await test(
    async (step) => (await step.do("s", { sensitive: "output" }, async () => "secret")).length,
  );
  expect([output, JSON.stringify(journal).includes("secret")]).toEqual([6, false]);
});

describe("env", () => {
  it.each([
    ["in a step", (step, _, { KV }) => step.do("s", once, async () => KV.get("k"))],
    ["outside one", async (_step, _, bindings) => bindings.KV.get("k")],
  ])("names a missing binding %s", async (_, run) => {
    expect((await test(run)).run.error).toMatchObject({
      code: "missing_binding",
      message: expect.stringContaining("no env.KV"),
    });
  });

  it("does not retry for a missing binding, and does after an optional variable", async () => {
    const missing = await test((step, _, bindings) => step.do("s", async () => bindings.KV.get("k")));
    const optional = await test((step, _, bindings) =>
      step.do("s", async ({ attempt }) => {
        const mode = bindings.MODE ?? "plain";
        await new Promise(setImmediate);
        return [undefined, { mode }][attempt - 1].mode;
      }),
    );
    expect([missing.attempts.length, optional.output]).toEqual([1, "plain"]);
  });

  it("is the running workflow's when imported", async () => {
    const run = (step) => step.do("s", async () => ({ ...env }));
    const results = await Promise.all(["a", "b"].map((name) => test(run, { name, env: { name } })));
    expect(results.map(({ output }) => output)).toEqual([{ name: "a" }, { name: "b" }]);
  });
});

describe("on replay", () => {
  /** What `before` gives on the first pass, and again after the run is replayed. */
  async function twice(before, options = {}) {
    const passes = [];
    const { flow } = await bound(async (step) => {
      passes.push(await before(step));
      await step.waitForEvent("go", { type: "go" });
    }, options);
    const instance = await flow.create();
    await reach(instance, "waiting");
    await instance.sendEvent({ type: "go", payload: null });
    await reach(instance, "complete");
    expect(passes.length).toBeGreaterThan(1);
    expect(passes.at(-1)).toEqual(passes[0]);
    return passes[0];
  }

  it("keeps a race's winner", async () => {
    const slow = () => new Promise((resolve) => setTimeout(resolve, 30, "slow"));
    const race = async (step) => {
      const entrants = [step.do("slow", slow), step.do("fast", async () => "fast")];
      return [await Promise.race(entrants), await Promise.all(entrants)];
    };
    expect(await twice(race)).toEqual(["fast", ["slow", "fast"]]);
  });

  it("keeps a nested name apart from a later one", async () => {
    const run = async (step) => [
      await step.do("outer", () => step.do("x", async () => "inner")),
      await step.do("x", async () => "later"),
    ];
    expect(await twice(run)).toEqual(["inner", "later"]);
  });

  it("keeps errors, and streams", async () => {
    class Declined extends Error {
      reason = "funds";
    }
    const run = async (step) => {
      const declined = await step.do("a", once, failing(new Declined("no"))).catch((error) => error);
      const final = await step
        .do("b", failing(new NonRetryableError("stop", "Custom")))
        .catch((error) => error);
      const text = await new Response(await step.do("c", async () => new Response("héllo").body)).text();
      return [
        declined instanceof Declined,
        declined.reason,
        final instanceof NonRetryableError,
        final.name,
        final.message,
        text,
      ];
    };
    expect(await twice(run, { errors: [Declined] })).toEqual([
      true,
      "funds",
      true,
      "Custom",
      "stop",
      "héllo",
    ]);
  });
});

it("gives an event to the next wait, not to one that lost a race", async () => {
  const run = async (step) => {
    await Promise.race([step.waitForEvent("lost", { type: "t" }), step.do("won", async () => 1)]);
    await step.sleep("z", "1 hour");
    return (await step.waitForEvent("next", { type: "t" })).payload;
  };
  expect((await test(run, {}, { events: [{ event: "t", payload: "mine", at: "1m" }] })).output).toBe("mine");
});

it("stops reading a stream that never ends", async () => {
  const endless = () =>
    new ReadableStream({ pull: (controller) => controller.enqueue(new Uint8Array(1 << 20)) });
  expect((await test((step) => step.do("s", async () => endless()))).run.error.code).toBe("value_too_large");
});
