import { describe, expect, test, vi } from "vitest";
import { journalOf, until, untilPhase } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { openServer, upTo } from "./support.ts";

const NO_RETRIES = { retries: { limit: 0 } };

async function openWorkers(store, options = {}) {
  const server = await openServer(store, options);
  const { http } = await server.as("worker");
  const claim = async (more = {}) =>
    (await http("POST", "/steps/claim", { worker_id: "w", wait_ms: 20_000, ...more })).body.leases;
  return {
    ...server,
    http,
    claim,
    start: async (...input) => (await server.engine.runs.start({ workflow: "tasks", input })).runId,
    report: (lease, what, body = undefined) => http("POST", `/steps/${lease.lease_id}/${what}`, body),
  };
}

const refused = (reason) => ({ status: 409, body: { reason } });

describe.each(stores)("$name", (store) => {
  test("a registered definition's tasks carry input, merged state and cost", async () => {
    const { http, engine, claim, report } = await openWorkers(store);
    const steps = [
      { id: "first", kind: "task" },
      { id: "second", kind: "task", input: "${steps.first.output.itemCount}" },
    ];
    const definitions = [{ id: "pair", body: { steps, output: "${steps.second.output}" } }];
    expect((await http("POST", "/workers/register", { worker_id: "w", definitions })).body).toEqual({
      definitions: [{ id: "pair", version: 1 }],
      lease_ttl_ms: 15_000,
      heartbeat_ms: 5000,
    });
    // It names no types, and waits before any type has been heard of.
    const waiting = claim();
    const run = await engine.runs.start({ workflow: "pair", input: { orderId: 1 } });
    const [first] = await waiting;
    expect(first).toMatchObject({
      run_id: run.runId,
      workflow: "pair",
      type: "first",
      attempt: 1,
      trace_id: run.traceId,
    });
    expect([first.input, first.state]).toEqual([{ orderId: 1 }, {}]);
    const usage = { model: "m", input_tokens: 5, output_tokens: 1, cost_usd: 0.25 };
    const result = { output: { itemCount: 2 }, state: { seenBy: "first" }, usage };
    expect((await report(first, "complete", result)).body).toEqual({ run_status: "running" });
    expect(await report(first, "complete", result)).toMatchObject(refused("already_applied"));
    const [second] = await claim({ types: ["second"] });
    expect([second.input, second.state]).toEqual([2, { seenBy: "first" }]);
    await report(second, "complete", { output: "done" });
    expect(await engine.runs.wait(run.runId)).toBe("done");
    expect(await report(second, "complete", { output: "again" })).toMatchObject(refused("already_applied"));
    expect((await engine.runs.get(run.runId)).run.costUsd).toBe(0.25);
    expect(await claim({ wait_ms: 10 })).toEqual([]);
  });

  test("an expired lease spends no retry, and its stale worker is refused", async () => {
    const { db, engine, start, claim, report } = await openWorkers(store, { workerLease: "100ms" });
    const id = await start({ type: "work", ...NO_RETRIES });
    const [stale] = await claim();
    const patient = await openWorkers(store, { db, workflows: [] });
    const [fresh] = await patient.claim({ worker_id: "next" });
    expect(fresh).toMatchObject({ attempt: 2, idempotency_key: stale.idempotency_key });
    const bodies = {
      started: {},
      heartbeat: {},
      complete: { output: "stale" },
      fail: { error: { class: "fatal", message: "" } },
    };
    for (const [what, body] of Object.entries(bodies))
      expect(await report(stale, what, body)).toMatchObject(refused("fenced"));
    // On another node than the one that granted it.
    await report(fresh, "complete", { output: "fresh" });
    expect(await engine.runs.wait(id)).toEqual(["fresh"]);
    const { attempts } = await engine.runs.get(id);
    expect(attempts.map(({ owner, status }) => `${owner} ${status}`)).toEqual(["w lost", "next succeeded"]);
  });

  test("a heartbeat moves the expiry, and tells of a run's end", async () => {
    const { engine, start, claim, report } = await openWorkers(store);
    const id = await start({ type: "work" });
    const [lease] = await claim();
    await until(async () => (await report(lease, "heartbeat")).body.expires_at > lease.expires_at);
    await engine.runs.cancel(id);
    for (const what of ["heartbeat", "complete"])
      expect(await report(lease, what)).toMatchObject(refused("run_terminal"));
    const guessed = { lease_id: lease.lease_id.replace(/.{8}\.(\d+)$/, "00000000.$1") };
    for (const unknown of [guessed, { lease_id: "nonsense" }])
      expect((await report(unknown, "complete")).body.error).toBe("lease_not_found");
  });

  test("each class of failure has its own effect", async () => {
    const { engine, start, claim, report } = await openWorkers(store);
    const id = await start({ type: "work", retries: { limit: 2, delay: "1h" } });
    const fail = async (lease, error) => report(lease, "fail", { error: { message: "Boom", ...error } });
    let [lease] = await claim();
    const tooLong = await fail(lease, { class: "retryable", retry_after_ms: 3651 * 86_400_000 });
    expect([tooLong.status, tooLong.body.message]).toEqual([
      400,
      expect.stringContaining("error.retry_after_ms"),
    ]);
    expect((await fail(lease, { class: "unservable", retry_after_ms: 3_600_000 })).body.attempts_left).toBe(
      3,
    );
    expect(await claim({ wait_ms: 0 })).toEqual([]);
    // Resuming puts the offer afresh.
    await engine.runs.pause(id);
    await engine.runs.resume(id);
    [lease] = await claim();
    const retryable = { class: "retryable", retry_after_ms: 1 };
    expect((await fail(lease, retryable)).body).toEqual({ run_status: "running", attempts_left: 2 });
    expect(await fail(lease, retryable)).toMatchObject(refused("already_applied"));
    [lease] = await claim();
    expect((await fail(lease, { class: "fatal", name: "OutOfStock" })).body.attempts_left).toBe(0);
    await expect(engine.runs.wait(id)).rejects.toMatchObject({
      cause: { name: "OutOfStock", message: "Boom", code: "fatal" },
    });
  });

  test("an at-most-once task must be started, and once started is never offered again", async () => {
    const { engine, start, claim, report } = await openWorkers(store);
    const id = await start({ type: "pay", effect: "at-most-once" });
    const handBack = { error: { class: "unservable", message: "", retry_after_ms: 0 } };
    let [lease] = await claim();
    expect(lease.effect).toBe("at_most_once");
    expect(await report(lease, "complete")).toMatchObject(refused("not_started"));
    await report(lease, "fail", handBack);
    [lease] = await claim();
    expect((await report(lease, "started")).status).toBe(200);
    await report(lease, "fail", handBack);
    await expect(engine.runs.wait(id)).rejects.toMatchObject({ cause: { code: "outcome_unknown" } });
  });

  test("a report after the task's timeout is fenced", async () => {
    const { engine, start, claim, report } = await openWorkers(store);
    const id = await start({ type: "slow", timeout: 20, retries: { limit: 1, delay: "1h" } });
    const [lease] = await claim();
    await untilPhase(engine, id, "sleeping");
    expect(await report(lease, "complete")).toMatchObject(refused("fenced"));
  });

  test("workers on two nodes that report and claim in batches get each task once", async () => {
    const first = await openWorkers(store);
    const second = await openWorkers(store, { db: first.db });
    const ids = await Promise.all(
      upTo(40).map((n) => first.start({ type: "a", input: n }, { type: "b", input: -n - 1 })),
    );
    const seen = [];
    const work = async ({ http }) => {
      for (let leases = []; seen.length < 80 || leases.length > 0; ) {
        const reports = leases.map(({ lease_id, input }) => ({ lease_id, complete: { output: input * 2 } }));
        const claim = { types: ["a", "b"], max: 7, wait_ms: 20 };
        const { body } = await http("POST", "/steps/batch", { worker_id: "w", reports, claim });
        expect(body.results.filter(({ reason }) => reason)).toEqual([]);
        leases = body.leases;
        seen.push(...leases.map(({ input }) => input));
      }
    };
    await Promise.all([first, second, first, second].map(work));
    expect(seen.sort((a, b) => a - b)).toEqual(upTo(80).map((n) => n - 40));
    for (const [n, id] of ids.entries())
      expect(await first.engine.runs.wait(id)).toEqual([2 * n, -2 * n - 2]);
  });

  test("a batch's claim takes older tasks first, then those that its reports lead to, in their commit", async () => {
    const { engine, http, claim, start } = await openWorkers(store);
    const batch = async ({ lease_id }, wanted) => {
      const reports = [{ lease_id, complete: {} }];
      return (await http("POST", "/steps/batch", { worker_id: "w", reports, claim: wanted })).body.leases;
    };
    const runId = await start(...["a", "b", "c", "d"].map((type) => ({ type })));
    const [a] = await claim();
    const older = await start({ type: "older" });
    await until(async () => (await journalOf(engine, older)).some(({ kind }) => kind === "step.scheduled"));
    expect(await batch(a, { max: 1 })).toMatchObject([{ type: "older" }]);

    const [b] = await claim({ types: ["b"] });
    const [c] = await batch(b, { max: 5 });
    const { chunks } = await engine.core.reader.journal({ runId });
    expect(chunks.at(-1).text).toMatch(new RegExp(`"step.completed".*"step.scheduled".*${c.lease_id}`));
    expect(await batch(c, { types: ["other"] })).toEqual([]);
    expect(await claim()).toMatchObject([{ type: "d", attempt: 1 }]);
  });

  test("a waiting claim is given a task in the commit that schedules it, and no offer is written", async () => {
    const { engine, server, claim, start } = await openWorkers(store);
    const commit = vi.spyOn(engine.core.store, "commit");
    const isShared = async () => {
      const waiting = claim({ types: ["a"], max: 3 });
      await until(() => server.service.holds.size === 1);
      const runId = await start({ type: "a" });
      expect(await waiting).toMatchObject([{ run_id: runId, attempt: 1 }]);
      const writes = commit.mock.calls.flat(2).filter(({ run }) => run?.runId === runId);
      const spaces = writes.flatMap(({ records }) => records.map(({ space }) => space));
      return (
        writes.length === 1 && spaces.includes("lease") && !spaces.some((space) => space.startsWith("task:"))
      );
    };
    // The task goes through the store while the claim is looking there.
    await until(isShared);
  });

  test("a task that is scheduled here goes to no claim while a more urgent one is on offer", async () => {
    const { engine, claim, start } = await openWorkers(store);
    expect(await claim({ types: ["a"], wait_ms: 0 })).toEqual([]);
    const older = await start({ type: "a" });
    await until(async () => (await journalOf(engine, older)).some(({ kind }) => kind === "step.scheduled"));
    const [[first], newer] = await Promise.all([claim({ types: ["a"] }), start({ type: "a" })]);
    expect([first, ...(await claim({ types: ["a"] }))].map(({ run_id }) => run_id)).toEqual([older, newer]);
  });

  test("a batch's claim takes no task of another project", async () => {
    const { engine, http, claim, start } = await openWorkers(store);
    await start({ type: "a" });
    const [{ lease_id }] = await claim();
    const theirs = () => engine.project("theirs").runs.start({ workflow: "tasks", input: [{ type: "a" }] });
    let answered = false;
    const body = { worker_id: "w", reports: [{ lease_id, complete: {} }], claim: { max: 5 } };
    const answer = http("POST", "/steps/batch", body).finally(() => (answered = true));
    while (!answered) await theirs();
    expect((await answer).body).toMatchObject({
      results: [{ attempts_left: expect.any(Number) }],
      leases: [],
    });
  });

  test("a report heeds what other nodes did to its run since the claim", async () => {
    const { db, claim, start, report } = await openWorkers(store);
    const other = await openWorkers(store, { db });
    await start({ type: "a", effect: "at-most-once" }, { type: "b" });
    const [a] = await claim();
    await other.report(a, "started");
    expect((await report(a, "complete")).body).toEqual({ run_status: "running" });
    const [b] = await claim();
    await other.engine.runs.cancel(b.run_id);
    expect(await report(b, "complete")).toMatchObject(refused("run_terminal"));
  });

  test("a worker that hangs up on its poll takes no task with it", async () => {
    const { url, apiKey, server, start, claim } = await openWorkers(store);
    const hangUp = new AbortController();
    const request = { method: "POST", headers: { authorization: `Bearer ${apiKey}` }, signal: hangUp.signal };
    const body = JSON.stringify({ worker_id: "gone", wait_ms: 60_000 });
    const poll = fetch(`${url}/v1/api/steps/claim`, { ...request, body }).catch(() => {});
    await until(() => server.service.holds.size === 1);
    hangUp.abort();
    await poll;
    await until(() => server.service.holds.size === 0);
    await start({ type: "work" });
    expect(await claim()).toMatchObject([{ attempt: 1 }]);
  });
});
