import fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { project, startProcess } from "../support/cli.ts";
import { journalOf, openEngine, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { definitions, evaluate, hash } from "./generate.ts";
import { fatal, never, serve, setUp, task, wait } from "./support.ts";

const handlers = { hash: (input) => ({ output: hash(input) }), fail: () => fatal("no") };
const small = definitions.filter((body) => evaluate(body).tasks.length <= 25);

describe("generated definitions", () => {
  it.each([1000, 0])(
    "run each task once and give the right output, with %i runs cached",
    async (maxCachedRuns) => {
      const { engine, leases } = await setUp(sqlite, handlers, { maxCachedRuns });
      const runs = fc.sample(small, { seed: 3, numRuns: 60 }).map(async (body, index) => {
        const { id } = await engine.definitions.put({ id: `d${index}`, body });
        const { runId } = await engine.runs.start({ workflow: id });
        const output = await engine.runs.wait(runId);
        const tasks = leases.filter((lease) => lease.runId === runId).map(({ stepKey }) => stepKey);
        expect({ output, tasks: tasks.sort() }).toEqual(evaluate(body));
      });
      await Promise.all(runs);
    },
  );

  it("give the same output when retried or forked from any task, again and again", async () => {
    const { engine, leases } = await setUp(sqlite, handlers);
    const cases = fc.sample(fc.tuple(small, fc.array(fc.nat(), { minLength: 3, maxLength: 3 })), {
      seed: 4,
      numRuns: 30,
    });
    const runs = cases.map(async ([body, picks], index) => {
      const { output, tasks } = evaluate(body);
      if (tasks.length === 0) return;
      await engine.definitions.put({ id: `d${index}`, body });
      let { runId } = await engine.runs.start({ workflow: `d${index}` });
      await engine.runs.wait(runId);
      for (const pick of picks) {
        const [from, before] = [tasks[pick % tasks.length], leases.length];
        ({ runId } = await engine.runs[pick % 2 ? "retry" : "fork"](runId, { from }));
        expect(await engine.runs.wait(runId)).toEqual(output);
        const again = leases.slice(before).flatMap((lease) => (lease.runId === runId ? lease.stepKey : []));
        expect(again[0]).toBe(from);
        expect(new Set(again).size).toBe(again.length);
      }
    });
    await Promise.all(runs);
  });
});

describe("retry and fork", () => {
  const each = (body) => ({ id: "e", kind: "foreach", over: [0, 1, 2], concurrency: 1, body });

  it("takes up only what failed or was cut off, under the same keys", async () => {
    let broken = true;
    const { engine, failure, leases, served } = await setUp(sqlite, {
      b: (n) => (broken && n === 1 ? fatal("down") : { output: n }),
    });
    const { runId } = await failure({ steps: [task("first"), each([task("a"), task("b", "${item}")])] });
    const failedKey = leases.splice(0).at(-1).idempotencyKey;
    broken = false;
    await engine.runs.retry(runId);
    expect(await engine.runs.wait(runId)).toEqual([0, 1, 2]);
    expect(served()).toEqual(["e/1/b", "e/2/a", "e/2/b"]);
    expect(leases[0].idempotencyKey).toBe(failedKey);
  });

  it("redoes the named step and those after it, and takes back their state", async () => {
    const count = (_, { state }) => ({ state: { n: (state.n ?? 0) + 1 } });
    const { engine, start, leases, served } = await setUp(sqlite, { first: count, last: count });
    const runId = await start({
      steps: [task("first"), each([task("a"), task("b")]), task("last")],
      output: "${run.state.n}",
    });
    await engine.runs.wait(runId);
    for (const how of ["fork", "retry"]) {
      leases.length = 0;
      expect(await engine.runs.wait((await engine.runs[how](runId, { from: "b#2" })).runId)).toBe(2);
      expect(served()).toEqual(["e/1/b", "last"]);
    }
    await expect(engine.runs.retry(runId, { from: "typo" })).rejects.toMatchObject({
      code: "step_not_found",
    });
  });

  it("keeps a result that came while the run was paused", async () => {
    const { engine, start } = await setUp(sqlite);
    const runId = await start({ steps: [wait("w"), task("t", "${steps.w.output}")] });
    await untilPhase(engine, runId, "waiting");
    await engine.runs.pause(runId);
    await engine.runs.signal(runId, { event: "w", payload: "kept" });
    await engine.runs.cancel(runId);
    await engine.runs.retry(runId);
    expect(await engine.runs.wait(runId)).toBe("kept");
  });

  it("repeats an at-most-once step of unknown outcome only when it is named", async () => {
    const { engine, start, served } = await setUp(sqlite, {
      pay: (_, lease) => (served().length > 1 ? { output: lease.name } : never()),
    });
    const runId = await start({ steps: [task("pay", 1, { effect: "at_most_once" })] });
    await until(async () => (await journalOf(engine, runId)).some(({ kind }) => kind === "step.begun"));
    await engine.runs.cancel(runId);
    await expect(engine.runs.retry(runId)).rejects.toMatchObject({ code: "outcome_unknown" });
    await engine.runs.retry(runId, { from: "pay" });
    expect(await engine.runs.wait(runId)).toBe("pay");
  });

  it("forks onto another version, keeping results by id", async () => {
    const { engine, failure, served } = await setUp(sqlite, { old: () => fatal("gone") });
    const { runId } = await failure({ steps: [task("a", "done"), task("old")] });
    const { version } = await engine.definitions.put({
      id: "flow",
      body: { steps: [task("a"), task("new", "${steps.a.output}")] },
    });
    expect(await engine.runs.wait((await engine.runs.fork(runId, { version })).runId)).toBe("done");
    expect(served()).toEqual(["a", "old", "new"]);
  });
});

describe.each(stores)("$name", (store) => {
  it("goes on from where another node left the cursor", async () => {
    const db = await store.newDb();
    const engines = [await openEngine({ db }), await openEngine({ db })];
    const body = { steps: [{ id: "l", kind: "loop", max_iterations: 6, body: wait("w") }] };
    await engines[0].definitions.put({ id: "d", body });
    const { runId } = await engines[0].runs.start({ workflow: "d" });
    for (const [payload, index] of [1, 1, 0, 1, 0, 0].entries()) {
      await untilPhase(engines[index], runId, "waiting");
      await engines[index].runs.signal(runId, { event: "w", payload });
    }
    expect(await engines[0].runs.wait(runId)).toEqual([0, 1, 2, 3, 4, 5]);
    const journal = await journalOf(engines[0], runId);
    expect(journal.filter(({ kind }) => kind === "wait.started")).toHaveLength(6);
    expect(new Set(journal.flatMap(({ node }) => node ?? [])).size).toBe(2);
  });

  it("reads only the tail of a parked run when the store may have changed", async () => {
    const { engine, start } = await setUp(store);
    const runId = await start({ steps: [{ id: "e", kind: "foreach", over: [1, 2, 3], body: wait("w") }] });
    await untilPhase(engine, runId, "waiting");
    const load = vi.spyOn(engine.core.reader, "load");
    for (const payload of "abc") {
      engine.core.chores.poll();
      await engine.runs.signal(runId, { event: "w", payload });
    }
    expect(load).not.toHaveBeenCalled();
    expect(await engine.runs.wait(runId)).toEqual(["a", "b", "c"]);
  });

  it("survives its node being killed in mid-run, and opens no step twice", async () => {
    const db = await store.newDb();
    const observer = await openEngine({ db, drive: "started" });
    const served = serve(observer);
    const body = [{ id: "nap", kind: "sleep", ms: 5 }, task("t", "${item}")];
    await observer.definitions.put({
      id: "d",
      body: { steps: [{ id: "e", kind: "foreach", over: "input", concurrency: 4, body }] },
    });
    const input = Array.from({ length: 120 }, (_, index) => index);
    const cwd = project({
      "node.js": `import { createEngine } from "stepwell";
        const engine = await createEngine({ db: process.argv[2] });
        await engine.runs.start({ workflow: "d", input: ${JSON.stringify(input)}, idempotencyKey: "k" });`,
    });
    const startNode = () => startProcess(process.execPath, ["node.js", db], { cwd });
    for (let kills = 0; kills < 3; kills++) {
      const [node, goal] = [startNode(), Math.min(served.length + 15, input.length)];
      await until(() => served.length >= goal);
      await node.kill();
    }
    startNode();
    expect(await observer.runs.wait("k")).toEqual(input);
    const opened = (await journalOf(observer, "k")).filter(({ kind }) =>
      /^(step.scheduled|sleep.started)/.test(kind),
    );
    expect([opened.length, new Set(opened.map(({ op }) => op)).size, served.length]).toEqual([240, 240, 120]);
  }, 60_000);
});
