import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { defineWorkflow, RetryAfterError } from "stepwell";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import { openEngine, runToEnd } from "../support/engine.ts";
import { sqlite, stores, tempDir } from "../support/stores.ts";
import { begin, caught, deploy, flow, range, refusal, wait } from "./app.ts";

const nothing = () => {};

describe("a workflow's definition", () => {
  it.each([
    [{ meta: undefined }, /meta is undefined/],
    [{ meta: { name: "" } }, /meta\.name/],
    [{ meta: { name: "a\0" } }, /meta\.name is "a\\u0000"/],
    [{ meta: { name: "x".repeat(257) } }, /1 to 256/],
    [{ meta: { name: "a", version: "2" } }, /meta\.version/],
    [{ run: undefined }, /run of a/],
    [{ input: "string" }, /input of a/],
    [{ errors: [Date] }, /errors of a/],
    [{ concurency: 1 }, /unknown key "concurency"/],
    [{ concurrency: 0 }, /concurrency\.limit of a is 0/],
    [{ concurrency: { limit: 1, key: "tenant" } }, /concurrency\.key of a/],
    [{ concurrency: { limit: 1, hold: "no" } }, /concurrency\.hold of a/],
    [{ rateLimit: { limit: 1.5, period: "1s" } }, /rateLimit\.limit of a/],
    [{ rateLimit: { limit: 1 } }, /rateLimit\.period of a/],
    [{ debounce: { period: "soon" } }, /debounce\.period of a/],
    [{ limits: { maxSteps: 1_000_001 } }, /limits\.maxSteps of a/],
    [{ limits: { timeout: -1 } }, /limits\.timeout of a/],
    [{ schedules: [{ cron: "* * * * *" }] }, /schedule's name/],
    [{ schedules: range(2).map(() => ({ name: "s", cron: "* * * * *" })) }, /more than one schedule "s"/],
  ])("is refused by name for %j", (mistake, text) => {
    expect(() => defineWorkflow({ meta: { name: "a" }, run: nothing, ...mistake })).toThrow(text);
  });
});

describe.each(stores)("mistakes on $name", (store) => {
  it("fails a run by name, with no retry, for a mistake in its code", async () => {
    const mistakes = [
      [(wf) => wf.sleep("nap", Number.NaN), /sleep "nap" is NaN/],
      [(wf) => wf.sleep("nap", "3651d"), /"3651d", over the limit/],
      [(wf) => wf.sleep("1h"), /duration of sleep "1h" is undefined/],
      [(wf) => wf.sleepUntil("nap", new Date("never")), /sleep "nap" is Invalid Date/],
      [(wf) => wf.do("", nothing), /step's name is ""/],
      [(wf) => wf.do("a\n", nothing), /step's name/],
      [(wf) => wf.do(nothing), /step's name is a function/],
      [(wf) => wf.do("a", Promise.resolve()), /body of step "a"/],
      [(wf) => wf.do("a", { timeout: Number.NaN }, nothing), /timeout of step "a" is NaN/],
      [(wf) => wf.do("a", { retries: 3 }, nothing), /retries of step "a" is 3/],
      [(wf) => wf.do("a", { retries: { delay: Number.NaN } }, nothing), /retries\.delay of step "a"/],
      [(wf) => wf.do("a", { retry: {} }, nothing), /unknown key "retry"/],
      [(wf) => wf.do("a", { effect: "once" }, nothing), /effect of step "a"/],
      [(wf) => wf.do("a", () => wf.sleep("nap", "soon")), /"soon"/],
      [(wf) => wf.do("a", () => Promise.reject(new RetryAfterError("busy", "soon"))), /retryAfter/],
      [(wf) => wf.waitForEvent("w"), /options of wait "w"/],
      [(wf) => wait(wf, "w", { timeout: Number.NaN }), /timeout of wait "w" is NaN/],
      [(wf) => wait(wf, "w", { key: 7 }), /key of wait "w" is 7/],
      [(wf) => wf.parallel(3, nothing), /wf\.parallel was given 3/],
      [(wf) => wf.parallel([1], nothing, { concurrency: 0 }), /concurrency of wf\.parallel/],
      [(wf) => wf.race({}), /no branches/],
      [(wf) => wf.race({ a: wf.sleep("nap", 1) }), /Branch "a"/],
      [(wf) => wf.child("c", nothing), /workflow of child "c"/],
      [(wf) => wf.child("c", "flow", 0, { detached: "no" }), /detached of child "c"/],
      [(wf) => wf.progress("x".repeat(70_000)), /64 KiB/],
    ];
    const app = await deploy(
      store,
      flow((wf, index) => mistakes[index][0](wf)),
    );
    await Promise.all(
      mistakes.map(async ([, text], index) => {
        const run = await app.start(index);
        expect.soft((await run.ended()).error).toEqual(refusal(expect.stringMatching(/^invalid_/), text));
        expect(await run.journal("step.retrying")).toEqual([]);
      }),
    );
  });

  it("refuses a bad call by name, and changes nothing", async () => {
    const run = await begin(
      store,
      flow((wf) => wait(wf, "go"), { input: z.object({ to: z.email() }) }),
      { input: { to: "a@example.test" } },
    );
    await run.reaches("waiting");
    const journal = await run.journal();
    const { runs, events } = run.app;
    const start = (more) => runs.start({ workflow: "flow", input: { to: "a@example.test" }, ...more });
    const calls = [
      [() => start({ input: { to: 1 } }), "invalid_input", /input of flow.*to: /],
      [() => start({ workflow: "flwo" }), "unknown_workflow", /"flwo".*Known: .*flow/],
      [
        () => start({ workflow: flow(nothing, { name: "unregistered" }) }),
        "unknown_workflow",
        /createEngine/,
      ],
      [() => start({ workflow: undefined }), "invalid_name", /workflow's name/],
      [() => start({ idempotencyKey: "a\0" }), "invalid_name", /idempotencyKey/],
      [() => start({ key: "k" }), "invalid_argument", /unknown key "key"/],
      [() => start({ timeout: Number.NaN }), "invalid_duration", /timeout is NaN/],
      [() => start({ delay: "tomorrow" }), "invalid_duration", /delay is "tomorrow"/],
      [() => start({ priority: 101 }), "invalid_argument", /priority/],
      [() => runs.start("flow"), "invalid_argument", /Give an object/],
      [() => runs.startMany({}), "invalid_argument", /array/],
      [() => runs.get("run_missing"), "run_not_found", /run_missing/],
      [() => runs.wait("missing"), "run_not_found", /missing/],
      [() => runs.wait("run_missing"), "run_not_found", /run_missing/],
      [() => runs.wait({ runId: run.id }), "invalid_name", /id or key is an object/],
      [() => runs.wait(run.id, { timeout: 10 }), "invalid_argument", /unknown key "timeout"/],
      [() => runs.watch(run.id, { from: 3 }).next(), "invalid_argument", /unknown key "from"/],
      [() => runs.watch("run_missing").next(), "run_not_found", /run_missing/],
      [() => runs.cancel("run_missing"), "run_not_found", /run_missing/],
      [() => runs.cancel(run.id, { rollback: "no" }), "invalid_argument", /rollback/],
      [() => runs.signal("run_\0", { event: "go" }), "invalid_name", /id or key/],
      [() => runs.signal(run.id, "go"), "invalid_argument", /Give an object/],
      [() => runs.signal(run.id, { type: "go" }), "invalid_argument", /unknown key "type"/],
      [() => events.publish({ event: "go" }), "invalid_name", /key is undefined/],
      [() => runs.list({ status: "done" }), "invalid_argument", /status is "done"/],
      [() => runs.list({ limit: 0 }), "invalid_argument", /limit/],
      [() => runs.list({ cursor: "' or 1=1" }), "invalid_argument", /cursor/],
      [() => runs.cancelMany(), "invalid_argument", /filter/],
      [() => runs.cancelMany([]), "invalid_argument", /filter/],
      [() => runs.cancelMany({ name: "other" }), "invalid_argument", /unknown key "name"/],
    ];
    for (const [call, code, text] of calls) {
      const outcome = await Promise.race([
        Promise.resolve()
          .then(call)
          .catch((error) => error),
        delay(5000, "no answer", { ref: false }),
      ]);
      expect.soft(outcome, String(call)).toEqual(refusal(code, text));
    }
    expect((await runs.list()).runs).toHaveLength(1);
    expect(await run.journal()).toEqual(journal);
  });

  it("refuses bad options of the engine by name", async () => {
    const db = await store.newDb();
    for (const [options, text] of [
      [{ workflows: [nothing] }, /defineWorkflow/],
      [{ workflows: flow(nothing) }, /workflows is an object/],
      [{ workflows: [flow(nothing), flow(nothing)] }, /Two workflows are named "flow"/],
      [{ workflow: [] }, /unknown key "workflow"/],
      [{ lease: "long" }, /lease/],
      [{ maxConcurrentSteps: 0 }, /maxConcurrentSteps/],
      [{ onError: console }, /onError/],
    ]) {
      expect.soft((await caught(openEngine({ db, ...options }))).message).toMatch(text);
    }
  });
});

describe("a SQLite file", () => {
  const withSql = (path, sql) => new Sqlite(path).exec(sql).close();

  it("is made, with its folder, for its owner alone", async () => {
    const db = join(tempDir(), "новая папка", "流れ.db");
    await runToEnd(await openEngine({ db, workflows: [flow(nothing)] }), "flow");
    expect([db, `${db}-wal`].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600]);
  });

  it.each([
    ["text", (path) => writeFileSync(path, "\uFEFFname,amount\r\n".repeat(100))],
    ["another program's database", (path) => withSql(path, "create table runs (id)")],
  ])("is refused and left as it is when it holds %s", async (_, make) => {
    const db = await sqlite.newDb();
    make(db);
    const before = readFileSync(db);
    expect(await caught(openEngine({ db }))).toEqual(
      refusal("not_a_store", /test\.db is not a Stepwell database/),
    );
    expect(readFileSync(db)).toEqual(before);
    expect(existsSync(`${db}-wal`)).toBe(false);
  });

  it("is refused when it is of a newer format", async () => {
    const db = await sqlite.newDb();
    await (await openEngine({ db })).close();
    withSql(db, "pragma user_version = 999");
    expect(await caught(openEngine({ db }))).toEqual(refusal("store_too_new", /format 999.*Upgrade/));
  });

  it("is refused when it was cut short, or is a folder", async () => {
    const [cut, folder] = [await sqlite.newDb(), await sqlite.newDb()];
    await (await openEngine({ db: cut })).close();
    writeFileSync(cut, readFileSync(cut).subarray(0, 6000));
    mkdirSync(folder);
    expect(await caught(openEngine({ db: cut }))).toEqual(refusal("store_failed", /backup/));
    expect(await caught(openEngine({ db: folder }))).toEqual(refusal("store_failed", /path is a file/));
  });
});
