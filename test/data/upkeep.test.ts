import { execFileSync } from "node:child_process";
import { chmodSync, closeSync, openSync, readFileSync, statSync, writeFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { createDatabase } from "../../scripts/postgres.js";
import { cli, project, startProcess } from "../support/cli.ts";
import { openEngine, runToEnd, until, untilPhase } from "../support/engine.ts";
import { postgresUrl, sqlite, stores, tempDir } from "../support/stores.ts";

const counting = defineWorkflow({
  meta: { name: "counting" },
  async run(wf, steps) {
    let total = 0;
    for (let n = 0; n < steps; n++) total += await wf.do("add", () => 1);
    return total;
  },
});
const asking = (name) =>
  defineWorkflow({ meta: { name: "asking" }, run: (wf) => wf.waitForEvent(name, { type: "go" }) });

async function restored(store, db, folder) {
  if (store === sqlite) return join(folder, "test.db");
  const empty = await createDatabase(await postgresUrl());
  execFileSync("pg_restore", ["--no-owner", "--dbname", empty, join(folder, "stepwell.dump")]);
  return empty + new URL(db).search;
}

const problemsIn = async (db) => {
  const { json, code } = await cli(["doctor", "--db", db, "--json"]);
  const problems = json.findings.filter(({ remedy }) => remedy).map(({ check }) => check);
  expect(code).toBe(Number(problems.length > 0));
  // The temporary folder may be in memory.
  return problems.filter((check) => check !== "durability");
};

describe.each(stores)("upkeep on $name", (store) => {
  test("a backup taken under load restores, and its unfinished runs finish", async () => {
    const [db, folder] = [await store.newDb(), join(tempDir(), "backup")];
    const waiting = asking("go");
    const engine = await openEngine({ db, workflows: [counting, waiting], lease: 600 });
    await engine.runs.start({ workflow: waiting, idempotencyKey: "parked" });
    let busy = true;
    const load = Array.from({ length: 4 }, async () => {
      while (busy) await runToEnd(engine, counting, 50);
    });
    const { code, stderr } = await cli(["backup", folder, "--db", db]);
    busy = false;
    await Promise.all(load);
    expect([code, stderr, statSync(folder).mode & 0o077]).toEqual([0, "", 0]);
    expect((await cli(["backup", folder, "--db", db])).code).toBe(2);

    const copy = await openEngine({
      db: await restored(store, db, folder),
      workflows: [counting, waiting],
      lease: 600,
    });
    const { runs } = await copy.runs.list({ workflow: "counting", limit: 1000 });
    expect(new Set(await Promise.all(runs.map(({ runId }) => copy.runs.wait(runId))))).toEqual(new Set([50]));
    await copy.runs.signal("parked", { event: "go", payload: 7 });
    expect((await copy.runs.wait("parked")).payload).toBe(7);
  });

  test("doctor is content with a healthy store, and names blocked and unserved runs", async () => {
    const db = await store.newDb();
    const first = await openEngine({ db, workflows: [asking("go")] });
    const [{ runId }] = await first.runs.startMany([{ workflow: "asking" }, { workflow: "asking" }]);
    await untilPhase(first, runId, "waiting");
    expect(await problemsIn(db)).toEqual([]);
    await first.close();
    const second = await openEngine({ db, workflows: [asking("renamed")] });
    await second.runs.signal(runId, { event: "go" });
    await untilPhase(second, runId, "blocked");
    await second.close();
    expect(await problemsIn(db)).toEqual(["blocked", "unserved"]);
  });

  test("doctor weighs growth against the free disk that it sees, or is told", async () => {
    const db = await store.newDb();
    await runToEnd(await openEngine({ db, workflows: [counting] }), counting, 1);
    const growth = async (...args) =>
      (await cli(["doctor", "--db", db, "--json", ...args])).json.findings.find(
        ({ check }) => check === "growth",
      );
    expect(await Promise.all([growth(), growth("--free-disk-gb", "0.0001")])).toMatchObject([
      { detail: expect.stringContaining("of disk is free"), remedy: null },
      { remedy: expect.stringContaining("Add disk") },
    ]);
  });

  test.each(["erasure", "retention"])(
    "%s that is killed halfway leaves no part of a tree out of reach",
    async (kind) => {
      const db = await store.newDb();
      const tree = defineWorkflow({
        meta: { name: "tree" },
        run: (wf) => wf.parallel([1, 1, 1], (n) => wf.child("c", counting, n)),
      });
      const engine = await openEngine({ db, workflows: [tree, counting] });
      const runs = await engine.runs.startMany(Array(60).fill({ workflow: tree, subject: "u" }));
      await Promise.all(runs.map(({ runId }) => engine.runs.wait(runId)));
      // It dies as soon as its first removal is on disk.
      const app = `import { createEngine } from "stepwell";
      const engine = await createEngine({ db: process.argv[2], retention: ${kind === "retention" && 1} });
      const { store } = engine.core, commit = store.commit.bind(store);
      store.commit = (writes) => commit(writes).finally(() => writes.some(({ run }) => run?.remove) && process.kill(process.pid, "SIGKILL"));
      ${kind === "erasure" ? 'await engine.subjects.erase("u");' : ""}`;
      expect(
        (await startProcess(process.execPath, ["app.js", db], { cwd: project({ "app.js": app }) }).ended)
          .signal,
      ).toBe("SIGKILL");
      const left = async () => (await engine.runs.list({ limit: 1000 })).runs.length;
      const halfway = await left();
      expect([halfway > 0, halfway < 240]).toEqual([true, true]);
      if (kind === "erasure")
        expect((await cli(["erase", "u", "--db", db, "--json"])).json.runsErased).toBe(halfway);
      else await openEngine({ db, retention: 1 });
      await until(async () => (await left()) === 0);
    },
  );
});

test("doctor finds a SQLite file that others may read, and one that is damaged", async () => {
  const db = await sqlite.newDb();
  const engine = await openEngine({ db, workflows: [counting] });
  await runToEnd(engine, counting, 300);
  await engine.close();
  chmodSync(db, 0o644);
  expect(await problemsIn(db)).toEqual(["permissions"]);
  const file = openSync(db, "r+");
  writeSync(file, Buffer.alloc(4096, 7), 0, 4096, 4096);
  closeSync(file);
  expect(await problemsIn(db)).toContain("integrity");
});

test("a file of one byte is refused and left as it is", async () => {
  const db = await sqlite.newDb();
  writeFileSync(db, "\n");
  await expect(openEngine({ db })).rejects.toMatchObject({ code: "not_a_store" });
  expect(readFileSync(db, "utf8")).toBe("\n");
});

test("a debounced run is erased with any subject whose input it holds", async () => {
  const workflow = defineWorkflow({ meta: { name: "debounced" }, debounce: { period: "1h" }, run: () => 1 });
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: [workflow] });
  await engine.runs.start({ workflow, subject: "first" });
  const { runId, subject } = await engine.runs.start({ workflow, subject: "second" });
  await engine.runs.cancel(runId);
  expect([subject, (await engine.subjects.erase("first")).runsErased]).toEqual(["second", 1]);
  expect(await engine.core.store.scan({ space: "subject", limit: 1 })).toEqual([]);
});
