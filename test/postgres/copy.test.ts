import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine, defineWorkflow } from "stepwell";
import { describe, expect, test } from "vitest";
import { copyToPostgres } from "../../src/store/copy.ts";
import { open, write } from "../store/open.ts";
import { cli } from "../support/cli.ts";
import { journalOf, openEngine, runToEnd, untilPhase } from "../support/engine.ts";
import { proxyTo } from "../support/postgres.ts";
import { hasPostgres, postgres, sqlite, tempDir } from "../support/stores.ts";

let charges = 0;
const order = defineWorkflow({
  meta: { name: "order" },
  async run(wf, waits) {
    const charged = await wf.do("charge", () => ({ n: ++charges, at: new Date(1), text: "é\0😀" }));
    return waits
      ? [charged, (await wf.waitForEvent("ship", { type: "shipped", key: "o1", timeout: "1d" })).payload]
      : charged;
  },
});

async function usedFile() {
  const path = await sqlite.newDb();
  const engine = await openEngine({ db: path, workflows: [order] });
  await runToEnd(engine, order, false);
  await engine.runs.start({ workflow: order, input: true, idempotencyKey: "o1" });
  await untilPhase(engine, "o1", "waiting");
  return { path, engine, url: await postgres.newDb() };
}

async function closedFile() {
  const used = await usedFile();
  await used.engine.close();
  return used;
}

const countRuns = async (db) => (await (await openEngine({ db })).runs.list()).runs.length;

describe.runIf(hasPostgres)("stepwell copy", () => {
  test("moves finished and waiting runs, and the file then refuses to open", async () => {
    const { path, engine, url } = await usedFile();
    const journal = await journalOf(engine, "o1");
    await engine.close();
    const n = charges;
    const { json, output } = await cli(["copy", "--db", path, "--to", url, "--json"]);
    expect(json.runs).toBe(2);
    expect(output).not.toContain(`:${new URL(url).password}@`);

    const moved = await openEngine({ db: url, workflows: [order] });
    expect(await journalOf(moved, "o1")).toEqual(journal);
    await moved.events.publish({ event: "shipped", key: "o1", payload: 9 });
    expect(await moved.runs.wait("o1")).toEqual([{ n, at: new Date(1), text: "é\0😀" }, 9]);
    expect(charges).toBe(n);
    await expect(createEngine({ db: path })).rejects.toMatchObject({
      code: "store_moved",
      message: expect.stringContaining(json.to),
    });
    await expect(copyToPostgres(path, await postgres.newDb())).rejects.toMatchObject({ code: "store_moved" });
  });

  test("refuses while a process has the file open", async () => {
    const { path, engine, url } = await usedFile();
    expect(await cli(["copy", "--db", path, "--to", url])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("is in use"),
    });
    expect((await engine.runs.list()).runs).toHaveLength(2);
  });

  test("refuses a target that has runs, and leaves the file usable", async () => {
    const { path, url } = await closedFile();
    await runToEnd(await openEngine({ db: url, workflows: [order] }), order, false);
    await expect(copyToPostgres(path, url)).rejects.toMatchObject({ code: "target_not_empty" });
    expect([await countRuns(path), await countRuns(url)]).toEqual([2, 1]);
  });

  test("cut off halfway, it has moved nothing", async () => {
    const { path, url } = await closedFile();
    const proxy = await proxyTo(url);
    void proxy.dropReply(".records (space,key");
    await expect(copyToPostgres(path, proxy.url)).rejects.toMatchObject({ code: "store_unavailable" });
    expect([await countRuns(path), await countRuns(url)]).toEqual([2, 0]);
  });

  test.each(["before", "after"])(
    "cut off just %s its commit, the file refuses and a repeat finishes",
    async (when) => {
      const { path, url } = await closedFile();
      const proxy = await proxyTo(url);
      void (when === "after" ? proxy.dropReply : proxy.dropRequest)("commit\0");
      await expect(copyToPostgres(path, proxy.url)).rejects.toMatchObject({ code: "store_unavailable" });
      await expect(createEngine({ db: path })).rejects.toMatchObject({ code: "store_moved" });
      expect(await countRuns(url)).toBe(when === "after" ? 2 : 0);
      await copyToPostgres(path, proxy.url);
      expect(await countRuns(url)).toBe(2);
    },
  );

  test("goes in batches, and loses no row between them", async () => {
    const [path, url] = [await sqlite.newDb(), await postgres.newDb()];
    const source = await open(path);
    await source.commit([
      write(
        Array.from({ length: 12_000 }, (_, n) => ({ space: "s", key: `${n}`, value: `${n}`, dueAt: -n - 1 })),
      ),
    ]);
    const records = await source.scan({ space: "s", limit: 20_000 });
    await source.close();
    const progress = [];
    await copyToPostgres(path, url, (rows) => progress.push(rows));
    expect(progress).toEqual([5000, 10_000, 12_000]);
    expect(await (await open(url)).scan({ space: "s", limit: 20_000 })).toEqual(records);
  });

  test.each([
    ["some notes, and not a database at all", "not_a_store"],
    ["", "no_database"],
  ])("leaves a file that holds %j as it is", async (text, code) => {
    const path = join(tempDir(), "notes.db");
    writeFileSync(path, text);
    await expect(copyToPostgres(path, await postgres.newDb())).rejects.toMatchObject({ code });
    expect(readFileSync(path, "utf8")).toBe(text);
  });
});
