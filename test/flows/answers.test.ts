import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { START } from "../../src/flows/place.ts";
import { resultOf } from "../../src/flows/reply.ts";
import { checkFlow, checkFlows } from "../../src/flows/spec.ts";
import { ms, onVirtualTime, outcomeOf, RAVI, reply, T0 } from "./support.ts";

const nested = (levels) => (levels === 0 ? 1 : { in: nested(levels - 1) });
const wait = { event: "paid", timeout: "3d", otherwise: "expire" };
/** Gives `first` at the start, and ends at whatever step comes next. */
const once = (first) => (call) => (call.step === "start" && call.attempt === 1 ? first : { done: true });

describe("a flow's declaration", () => {
  it("defaults to five minutes and five retries", () => {
    expect(checkFlow({ name: "a-1" })).toEqual({ name: "a-1", stepTimeoutMs: ms("5m"), retries: 5 });
  });

  it.each([
    [{ name: "x".repeat(40), step_timeout: "30s", retries: 0 }],
    [{ name: "x", step_timeout: "15m", retries: 10 }],
  ])("takes the edges %j", (entry) => {
    expect(checkFlow(entry)).toMatchObject({ stepTimeoutMs: ms(entry.step_timeout), retries: entry.retries });
  });

  it.each([
    [{ name: "x", step_timout: "1m" }, /unknown key "step_timout"/],
    [{}, /name is undefined/],
    [{ name: "Order" }, /lowercase/],
    [{ name: "x".repeat(41) }, /1 to 40/],
    [{ name: "x", step_timeout: "29s" }, /step_timeout .* 30s to 15m/],
    [{ name: "x", step_timeout: "16m" }, /step_timeout .* 30s to 15m/],
    [{ name: "x", step_timeout: 60 }, /step_timeout .* whole number and a unit/],
    [{ name: "x", retries: 11 }, /retries .* 0 to 10/],
    [{ name: "x", retries: "3" }, /retries .* 0 to 10/],
  ])("refuses %j", (entry, message) => {
    expect(() => checkFlow(entry)).toThrow(message);
  });

  it("has at most 20 flows, each with a name of its own", () => {
    const flows = (length) => Array.from({ length }, (_, index) => ({ name: `f${index}` }));
    expect(checkFlows(flows(20))).toHaveLength(20);
    expect(() => checkFlows(flows(21))).toThrow("at most 20");
    expect(() => checkFlows([{ name: "a" }, { name: "a" }])).toThrow('Two flows are named "a"');
  });
});

describe("a call", () => {
  it("carries the run, step, n, attempt and input, and only the state that the last answer sent", async () => {
    const answers = [{ next: "pack", state: { box: 7 } }, { next: "ship" }, { done: true, output: [1] }];
    const { app, start, runs } = await onVirtualTime(({ n }) => answers[n]);
    const run = await start({ input: { sku: 'é\u2028"' } });
    const common = { run, attempt: 1, input: { sku: 'é\u2028"' }, event: null };
    expect(app.calls.map(({ at, headers, signal, ...body }) => body)).toEqual([
      { ...common, step: "start", n: 0, state: null },
      { ...common, step: "pack", n: 1, state: { box: 7 } },
      { ...common, step: "ship", n: 2, state: null },
    ]);
    expect(await runs.read(run)).toEqual({
      ...{ status: "done", step: "ship", waiting: null, output: [1] },
      ...{ outputTruncated: false, error: null, pausedUntil: null },
    });
  });

  it("names the app, org, flow, run, step and try in its headers, and no visitor", async () => {
    const { app, start, engine } = await onVirtualTime(once({ next: "pack" }));
    const run = await start();
    const { traceId } = (await engine.runs.get(run)).run;
    expect(app.calls[1].input).toBe(null);
    expect(app.calls[1].headers).toMatchObject({
      ...{ "x-wirl-app-id": "app_1", "x-wirl-org": "default", "x-wirl-flow": "order", "x-wirl-run": run },
      ...{ "x-wirl-step": "pack", "x-wirl-attempt": "1", "x-wirl-idempotency-key": `app_1:${run}:1` },
      "x-wirl-user-email": "",
      traceparent: expect.stringMatching(new RegExp(`^00-${traceId}-[0-9a-f]{16}-01$`)),
    });
  });
});

describe("an answer", () => {
  it.each([
    [{ sleep: "30s" }, "30s"],
    [{ sleep: "30d" }, "30d"],
    [{ until: "2027-03-02T09:00:00Z" }, "25h"],
    [{ until: "2027-03-01T12:00:00.000+02:00" }, "2h"],
    [{ until: "2027-03-31T08:00Z" }, "30d"],
    [{ until: "2027-03-01T08:00:05Z" }, "30s"],
    [{ until: "2001-01-01T00:00:00-05:00" }, "30s"],
  ])("with %j runs the next step %s later", async (delay, later) => {
    const { app, start, runs, pass } = await onVirtualTime(once({ next: "ship", state: 5, ...delay }));
    const run = await start();
    const sleepingUntil = new Date(T0 + ms(later)).toISOString();
    expect(await runs.show(run)).toMatchObject({ status: "sleeping", step: "ship", sleepingUntil });
    await pass("31d");
    expect(app.gaps()).toEqual([ms(later)]);
    expect(app.calls[1]).toMatchObject({ step: "ship", n: 1, state: 5, event: null });
  });

  it("of retry runs the step again later, with the same n and key, its new state and one more attempt", async () => {
    const answers = [{ retry: "1d", state: { days: 1 } }, reply(503), { retry: "2h" }, { done: true }];
    const { app, start, runs, pass } = await onVirtualTime(({ attempt }) => answers[attempt - 1]);
    const run = await start();
    expect((await runs.read(run)).status).toBe("sleeping");
    await pass("2d");
    expect(app.gaps()).toEqual(["1d", "10s", "2h"].map(ms));
    expect(app.calls.map(({ n, state }) => [n, state])).toEqual([
      [0, null],
      [0, { days: 1 }],
      [0, { days: 1 }],
      [0, null],
    ]);
    expect(new Set(app.calls.map(({ headers }) => headers["x-wirl-idempotency-key"])).size).toBe(1);
    expect((await runs.show(run)).tries.map(({ attempt }) => attempt)).toEqual([1, 2, 3, 4]);
  });

  it("may be retry 30 times for each step, spending no retries, and one more fails the run", async () => {
    const answer = ({ n, attempt }) => (n === 0 && attempt === 31 ? { next: "again" } : { retry: "30s" });
    const { app, start, runs, pass } = await onVirtualTime(answer, { flow: { retries: 0 } });
    const run = await start();
    await pass("1h");
    expect(app.steps()).toEqual([...Array(31).fill("start"), ...Array(31).fill("again"), "failed"]);
    expect((await runs.read(run)).error).toMatch("retry more than 30 times");
  });

  it("of fail stops the run with that reason", async () => {
    const { start, runs } = await onVirtualTime(() => ({ fail: "no such order" }));
    expect(await runs.read(await start())).toMatchObject({ status: "failed", error: "no such order" });
  });

  it.each([
    [{ next: "a", slep: "1d" }, /unknown key "slep"/],
    [{ nxt: "a" }, /unknown key "nxt"/],
    [{ done: true, state: 1 }, /unknown key "state"/],
    [{ retry: "1d", sleep: "1d" }, /unknown key "sleep"/],
    [{ fail: "x", output: 1 }, /unknown key "output"/],
    [{ next: "a", done: true }, /unknown key "done"/],
    [{ next: "a", wait: { ...wait, key: 1 } }, /wait has the unknown key "key"/],
    [{}, /none of: next, retry, done, fail/],
    [[], /is an array/],
    [reply(200, "null"), /is null/],
    ["next", /is "next"/],
    [{ done: false }, /done is false/],
    [{ fail: 5 }, /fail is 5/],
    [{ next: "a", sleep: "1d", wait }, /sleep and wait/],
    [{ next: "a", sleep: "1d", until: "2027-03-02T09:00:00Z" }, /sleep and until/],
    ...["29s", "31d", "0m", `${"9".repeat(400)}d`].map((sleep) => [
      { next: "a", sleep },
      /sleep is .* 30s to 30d/,
    ]),
    ...["1.5h", "1 day", "1w", "40000ms", "-1d", "1D", 60_000, null].map((sleep) => [
      { next: "a", sleep },
      /sleep is .* whole number and a unit/,
    ]),
    [{ retry: "29s" }, /retry is "29s"/],
    [{ retry: "721h" }, /retry is "721h"/],
    ...["2027-03-02T09:00:00", "2027-03-02", "2027-02-30T09:00:00Z", "2027-03-02T25:00:00Z", T0].map(
      (until) => [{ next: "a", until }, /until is .* with its zone/],
    ),
    [{ next: "a", until: "2027-03-31T08:00:01Z" }, /at most 30d away/],
    [{ next: "a", wait: { event: "e", timeout: "1d" } }, /no otherwise/],
    [{ next: "a", wait: { ...wait, timeout: "29s" } }, /wait.timeout is "29s"/],
    [{ next: "a", wait: { ...wait, timeout: "31d" } }, /wait.timeout is "31d"/],
    [{ next: "a", wait: { ...wait, event: "a.b" } }, /wait.event is "a.b"/],
    [{ next: "a", wait: { ...wait, otherwise: "failed" } }, /wait.otherwise is "failed"/],
    ...["", "a b", "a\n", 'a"', "é", "x".repeat(101), 4].map((next) => [
      { next },
      /next is .* 1 to 100 letters/,
    ]),
    ...["failed", "cancelled"].map((next) => [{ next }, /kept for the call that ends a run/]),
    [{ next: "a", state: nested(100) }, /deeper than 100 levels/],
    [reply(200, "[".repeat(200_000) + "]".repeat(200_000)), /is an array/],
    [{ next: "a", state: "x".repeat(2 ** 20) }, /more than 1048576 bytes/],
    [reply(200, "<h1>Hello</h1>"), /200 with "<h1>Hello<\/h1>". It is not JSON/],
    [reply(200, '{"next":"a","state":12345678901234567890}'), /cannot be kept exactly. Send it as a string/],
    [{ next: "a", until: { toString: 1 } }, /until is an object. Give a time/],
    [reply(204), /204 with an empty body. It is not JSON/],
    [reply(404, "not this flow"), /404 with "not this flow"/],
    [reply(429, "", "30"), /answered 429/],
    [reply(302), /answered 302/],
  ])("that is a mistake fails the run at once, saying what came back (%#)", async (answer, message) => {
    const { app, start, runs } = await onVirtualTime(() => answer);
    const { status, error } = await runs.read(await start());
    expect([status, error]).toEqual(["failed", expect.stringMatching(message)]);
    expect(error.length).toBeLessThan(1500);
    expect(app.steps()).toEqual(["start", "failed"]);
  });

  it.each([
    ["any 2xx", reply(201, '{"next":"a"}')],
    ["a byte order mark and CRLF", reply(200, '\ufeff{\r\n"next":"a"}\r\n')],
    ["100 levels", { next: "a", state: nested(99) }],
    ["just under 1 MiB", { next: "a", state: "x".repeat(2 ** 20 - 30) }],
    ["a name of 100 characters", { next: "A_-9".repeat(25) }],
  ])("is taken with %s", async (_, answer) => {
    const { start, runs } = await onVirtualTime(once(answer));
    expect((await runs.read(await start())).status).toBe("done");
  });

  it("hands any JSON on as the next state", async () => {
    const states = fc.sample(fc.json({ stringUnit: "binary" }), { seed: 9, numRuns: 150 });
    states.push('{"__proto__":{"a":1}}', '"~x"', '"\\ud800\\u0000"');
    const answer = ({ n }) =>
      n < states.length ? reply(200, `{"next":"a","state":${states[n]}}`) : { done: true };
    const { app, start } = await onVirtualTime(answer);
    await start();
    expect(app.calls.slice(1).map(({ state }) => JSON.stringify(state))).toEqual(states);
  });

  it("is taken or refused by name, whatever mix of keys and values it has", () => {
    const value = fc.oneof(fc.jsonValue(), fc.constantFrom(true, "a", "1d", wait, "2027-13-45T00:00Z"));
    const key = fc.constantFrom("next", "retry", "done", "fail", "sleep", "until", "wait", "state");
    const check = (answer) => {
      const result = resultOf(reply(200, JSON.stringify(answer)), START, 0, T0);
      if (result.error?.code === "invalid_answer") expect(result.error.message).toMatch(/\. (Give|Use|Name)/);
      else expect(["next", "retry", "done", "fail"].filter((kind) => kind in answer)).toHaveLength(1);
    };
    fc.assert(fc.property(fc.dictionary(key, value, { maxKeys: 3 }), check), { seed: 9, numRuns: 2000 });
  });
});

describe("limits", () => {
  it("refuses an input over 64 KiB or 100 levels", async () => {
    const { start } = await onVirtualTime(() => ({ done: true }));
    const inputs = ["x".repeat(65_534), "x".repeat(65_535), "é".repeat(40_000), nested(100), nested(101)];
    const outcomes = [];
    for (const input of inputs) outcomes.push(await outcomeOf(start({ input })));
    expect(outcomes).toEqual([
      "taken",
      "413 value_too_large",
      "413 value_too_large",
      "taken",
      "400 value_not_storable",
    ]);
  });

  it("reads an output over 64 KiB as truncated, while the engine's own API gives it whole", async () => {
    const { start, runs, engine } = await onVirtualTime(({ input }) => ({
      done: true,
      output: "x".repeat(input),
    }));
    const [fits, large] = [await start({ input: 65_534 }), await start({ input: 65_535 })];
    expect(await runs.read(fits)).toMatchObject({ output: "x".repeat(65_534), outputTruncated: false });
    expect(await runs.read(large)).toMatchObject({ status: "done", output: null, outputTruncated: true });
    expect(await engine.runs.wait(large)).toHaveLength(65_535);
  });

  it("fails a run at 9,900 steps, counting every try and wait and no sleep", async () => {
    const early = { 1: { next: "a", wait }, 2: { next: "a", sleep: "1h" } };
    const answer = ({ n, attempt }) => (n === 0 && attempt < 3 ? reply(500) : (early[n] ?? { next: "a" }));
    const { app, start, runs, pass } = await onVirtualTime(answer);
    const run = await start();
    await pass("2m");
    await runs.send(run, "paid", {}, RAVI);
    await pass("2h");
    expect(app.steps().indexOf("failed")).toBe(9899);
    expect((await runs.read(run)).error).toMatch("limit of 9900 steps");
  }, 90_000);
});
