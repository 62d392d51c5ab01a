// The commands that work from a second terminal, beside an app that has the database open.
import { createEngine, defineWorkflow, NonRetryableError } from "stepwell";
import { describe, expect, test } from "vitest";
import { toJson } from "../../src/values/json.ts";
import { cli, startCli } from "../support/cli.ts";
import { openEngine, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

async function app(store = sqlite) {
  const world = { broken: false, greeted: 0 };
  const order = defineWorkflow({
    meta: { name: "order" },
    async run(wf, key) {
      await wf.do("greet", ({ log }) => {
        world.greeted++;
        log("hello \x1b]0;title\x07");
        if (world.broken) throw new NonRetryableError("broken");
      });
      return (await wf.waitForEvent("pay", { type: "paid", key })).payload;
    },
  });
  const db = await store.newDb();
  const engine = await openEngine({ db, workflows: [order] });
  const start = async (key) =>
    (await engine.runs.start({ workflow: order, input: key, idempotencyKey: key })).runId;
  const waiting = async (key) => {
    const runId = await start(key);
    await untilPhase(engine, runId, "waiting");
    return runId;
  };
  const statusOf = async (id) => (await engine.runs.get(id)).run.status;
  return { world, db, engine, start, waiting, statusOf, stepwell: (...args) => cli([...args, "--db", db]) };
}

describe.each(stores)("on $name", (store) => {
  test("a command that reads makes no database", async () => {
    const db = await store.newDb();
    const { code, stderr } = await cli(["runs", "--db", db]);
    expect([code, stderr]).toEqual([2, expect.stringContaining("There is no database at")]);
    await expect(createEngine({ db, create: false })).rejects.toMatchObject({ code: "no_database" });
  });

  test("watch follows a run that send finishes", async () => {
    const { db, engine, waiting, stepwell } = await app(store);
    await waiting("a");
    const watching = startCli(["--db", db, "runs", "watch", "a", "--json"]);
    await watching.printed(/wait\.started/);
    const sent = await stepwell(
      "runs",
      "send",
      "--event-key",
      "a",
      "paid",
      "--payload",
      '{"cents":5}',
      "--json",
    );
    expect(sent.json).toEqual({ outcome: "delivered" });
    const { code, stdout } = await watching.ended;
    const events = stdout
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect([code, events]).toEqual([0, toJson((await engine.runs.journal("a")).events)]);
    expect(events.at(-1)).toMatchObject({ kind: "run.succeeded", output: { cents: 5 } });
  });
});

test("runs, show and logs print a run, with its text made harmless", async () => {
  const { engine, waiting, stepwell } = await app();
  const older = await waiting("注文");
  const newer = await waiting("b");
  const [page, json, shown, logs] = await Promise.all([
    stepwell("runs", "order", "--phase", "waiting", "--limit", "1"),
    stepwell("runs", "show", "注文", "--json"),
    stepwell("runs", "show", older),
    stepwell("logs", "--run", older),
  ]);
  expect(page.stdout).toMatch(new RegExp(`^RUN +WORKFLOW +STATE.*\\n${newer} +order +waiting .* b\\n$`));
  expect((await stepwell("runs", "--cursor", /--cursor (\S+)/.exec(page.stderr)[1])).stdout).toContain(older);
  expect(json.json).toEqual(toJson(await engine.runs.get(older)));
  expect(shown.stdout).toMatch(/^why +It is waiting at "pay"[\s\S]*^greet +1 +succeeded/m);
  expect(logs.stdout).toMatch(/^\S+Z {2}greet: hello \\u001b\]0;title\\u0007\n$/);
});

test("pause holds a run until resume, and fork keeps its results", async () => {
  const { world, engine, waiting, stepwell } = await app();
  const runId = await waiting("a");
  expect((await stepwell("runs", "pause", "a")).stdout).toBe(`${runId} paused\n`);
  await engine.runs.signal("a", { event: "paid", payload: 1 });
  expect((await stepwell("runs", "why", "a")).stdout).toMatch(/^It is paused/);
  await stepwell("runs", "resume", "a");
  expect(await engine.runs.wait("a")).toBe(1);
  const fork = (await stepwell("runs", "fork", "a", "--from", "pay", "--version", "1", "--json")).json;
  await untilPhase(engine, fork.runId, "waiting");
  expect(world.greeted).toBe(1);
});

test("cancel and retry in bulk touch only what the filter matches", async () => {
  const { world, engine, start, waiting, statusOf, stepwell } = await app();
  await waiting("a");
  world.broken = true;
  for (const key of ["b", "c"]) await engine.runs.wait(await start(key)).catch(() => {});
  world.broken = false;
  expect((await stepwell("runs", "cancel")).code).toBe(2);
  expect((await stepwell("runs", "cancel", "--phase", "waiting", "--reason", "closed")).stdout).toBe(
    "1 run cancelled\n",
  );
  expect((await engine.runs.get("a")).run.error.message).toBe("closed");
  expect((await stepwell("runs", "retry", "--workflow", "order", "--json")).json).toEqual({
    count: 2,
    refused: [],
  });
  expect(await Promise.all(["a", "b", "c"].map(statusOf))).toEqual(["cancelled", "running", "running"]);
});

test("watch shows a run whose child has been deleted", async () => {
  const part = defineWorkflow({ meta: { name: "part" }, run: () => 1 });
  const whole = defineWorkflow({ meta: { name: "whole" }, run: (wf) => wf.child("part", part) });
  const db = await sqlite.newDb();
  const engine = await openEngine({ db, workflows: [whole] });
  const { runId } = await engine.runs.start({ workflow: whole });
  await engine.runs.wait(runId);
  const [child] = (await engine.runs.list({ workflow: "part" })).runs;
  const { seq } = (await engine.core.reader.load(child.runId)).state;
  await engine.core.store.commit([
    { token: "t", run: { runId: child.runId, seq, remove: true }, records: [] },
  ]);
  await expect(engine.runs.get(child.runId)).rejects.toMatchObject({ code: "run_not_found" });
  expect((await cli(["runs", "watch", runId, "--db", db])).stdout).toMatch(
    /^done +part .*\nRun .* succeeded/m,
  );
});
