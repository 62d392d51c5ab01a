import { fileURLToPath } from "node:url";
import { createEngine, defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { query } from "../../scripts/postgres.js";
import { MemoryStore } from "../../src/store/sqlite/memory-store.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { startProcess } from "../support/cli.ts";
import { journalOf, latch, openEngine, until } from "../support/engine.ts";
import { appDb, canCrash, ownCluster, proxyTo } from "../support/postgres.ts";
import { hasPostgres, postgres } from "../support/stores.ts";

const NODE = fileURLToPath(new URL("node.js", import.meta.url));

async function startNode(name, options, appUrl = "") {
  const node = startProcess(process.execPath, [NODE, name, JSON.stringify(options), appUrl]);
  await node.printed(/^ready$/m);
  return Object.assign(node, { said: (word) => node.stdout.match(new RegExp(`^${word} .*`, "gm")) ?? [] });
}

const onError = (error) => expect(error.code).toBe("store_unavailable");

test.each([0, 250, 499])(
  "by default a vanished node's run moves within 10 s, %i ms after a poll",
  async (ms) => {
    const [clock, db] = [new VirtualClock(), new MemoryStore()];
    const node = (body) => {
      const workflow = defineWorkflow({ meta: { name: "job" }, run: (wf) => wf.do("work", body) });
      return createEngine({ db, clock, workflows: [workflow] });
    };
    const [vanished, heir] = [await node(() => new Promise(() => {})), await node(() => "heir")];
    const { runId } = await clock.finish(vanished.runs.start({ workflow: "job" }));
    await clock.advance(ms);
    const [beat] = await db.get([{ space: "node", key: vanished.core.id }]);
    await db.commit([
      { token: "last", records: [{ ...beat, dueAt: clock.now() + vanished.core.settings.leaseMs }] },
    ]);
    vanished.core.chores.stop();
    const output = async () => (await clock.finish(heir.runs.get(runId))).run.output;
    await clock.advance(6000);
    expect(await output()).not.toBe("heir");
    await clock.advance(4000);
    expect(await output()).toBe("heir");
  },
);

describe.runIf(hasPostgres)("on Postgres", { timeout: 90_000 }, () => {
  test("a node that was frozen past its lease is refused, aborts its steps and starts no more", async () => {
    const [db, app] = [await postgres.newDb(), await appDb()];
    await query(app, "create table books (n int primary key, node text)");
    const doomed = await startNode("doomed", { db, lease: 900 }, app);
    const engine = await openEngine({ db });
    const started = await engine.runs.startMany(
      ["plain", "plain", "books"].map((workflow, input) => ({ workflow, input })),
    );
    await until(() => doomed.said("a").length === 3);
    doomed.child.kill("SIGSTOP");
    await startNode("heir", { db, lease: 900 }, app);
    for (const { runId } of started) expect(await engine.runs.wait(runId)).toEqual(["heir", "heir"]);

    const journals = () => Promise.all(started.map(({ runId }) => journalOf(engine, runId)));
    const before = await journals();
    doomed.child.kill("SIGCONT");
    await until(() => doomed.said("aborted").length >= 2);
    expect(await journals()).toEqual(before);
    expect(doomed.said("b")).toEqual([]);
    expect(await query(app, "select * from books")).toEqual([{ n: 2, node: "heir" }]);
  });

  test("a step that holds the event loop for several leases runs once, unless its node hangs", async () => {
    const db = await postgres.newDb();
    const doomed = await startNode("doomed", { db, lease: 1200, maxStall: 5000 });
    const { runs } = await openEngine({ db });
    const { runId } = await runs.start({ workflow: "busy", input: 3_600_000 });
    await doomed.printed(/^a /m);
    await startNode("heir", { db, lease: 1200 });
    expect(await runs.wait(runId)).toEqual(["heir", "heir"]);
    const [held, taken] = (await runs.get(runId)).attempts.filter(({ name }) => name === "a");
    expect(taken.startedAt - held.startedAt).toBeGreaterThan(4 * 1200);
  });
});

describe.runIf(canCrash)("when Postgres is away", () => {
  test("a dead node's runs are taken over through a crash and a lost reply, and no finished step repeats", async () => {
    const cluster = await ownCluster();
    const proxy = await proxyTo(cluster.url);
    const doomed = await startNode("doomed", { db: cluster.url });
    const { runs } = await openEngine({ db: cluster.url, onError });
    const started = await runs.startMany(
      Array.from({ length: 250 }, (_, input) => ({ workflow: "plain", input })),
    );
    await until(() => doomed.said("a").length === 250);
    const heir = await startNode("heir", { db: proxy.url });
    const takingOver = proxy.dropReply("run.released");
    // On a busy machine, the heir may finish before the crash.
    const finishing = proxy.dropReply("step.completed");
    await doomed.kill();
    await takingOver;
    await cluster.crash();
    await cluster.start();
    await finishing;
    for (const output of await Promise.all(started.map(({ runId }) => runs.wait(runId))))
      expect(output).toEqual(["heir", "heir"]);
    await until(() => heir.said("b").length >= 250);
    expect(["before", "a", "b"].map((word) => heir.said(word).length)).toEqual([0, 250, 250]);
    expect(heir.child.exitCode).toBe(null);
  }, 90_000);

  test("results are kept, no retry or lease is lost, and schedules catch up as they say", async () => {
    const cluster = await ownCluster();
    const [held, ticks] = [latch(), { all: [], latest: [] }];
    let bodies = 0;
    const slow = defineWorkflow({
      meta: { name: "slow" },
      run: (wf) => wf.do("work", { retries: { limit: 0 } }, () => ++bodies && held.opened),
    });
    const ticker = defineWorkflow({
      meta: { name: "ticker" },
      schedules: ["all", "latest"].map((missed) => ({
        name: missed,
        missed,
        cron: "* * * * * *",
        input: (tick) => [missed, tick.getTime()],
      })),
      run: (wf, [missed, at]) => wf.do("note", () => ticks[missed].push(at)),
    });
    const open = () => openEngine({ db: cluster.url, workflows: [slow, ticker], lease: 3000, onError });
    const [engine] = [await open(), await open()];
    const { runId } = await engine.runs.start({ workflow: slow });
    await until(() => bodies === 1 && ticks.all.length > 0 && ticks.latest.length > 0);

    await cluster.crash();
    const crashedAt = Date.now();
    held.open("kept");
    await until(() => engine.core.outage.current && Date.now() > crashedAt + 3500);
    await cluster.start();
    const backAt = Date.now();
    expect(await engine.runs.wait(runId)).toBe("kept");
    expect(bodies).toBe(1);

    const missed = (list) => list.filter((at) => at > crashedAt && at < crashedAt + 3000).length;
    await until(
      () =>
        ticks.latest.some((at) => at > backAt) &&
        ticks.all.some((at) => at > backAt) &&
        missed(ticks.all) >= 2,
    );
    expect(missed(ticks.latest)).toBeLessThanOrEqual(1);
    for (const list of Object.values(ticks)) expect(new Set(list).size).toBe(list.length);
    await until(() => !engine.core.outage.current);
  }, 90_000);
});
