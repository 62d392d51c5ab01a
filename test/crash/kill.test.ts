import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { describe, expect, it } from "vitest";
import { range } from "../behaviour/app.ts";
import { journalOf, openEngine, until } from "../support/engine.ts";
import { stores, tempDir } from "../support/stores.ts";
import { cluster, MAIN } from "./cluster.ts";

describe.each(stores)("processes on $name", { timeout: 120_000 }, (store) => {
  it("lose no acknowledged start or event, and repeat no finished step, when killed under load", async () => {
    const db = await store.newDb();
    const { boot, effects } = cluster(db);
    const [started, paid] = [new Set(), new Set()];
    let orders = 0;
    const pay = (node, id) =>
      id % 2
        ? node.call("signal", `order ${id}`, { event: "paid", payload: id })
        : node.call("publish", { event: "paid", key: `order ${id}`, payload: id });
    const load = async (node) => {
      for (;;) {
        const id = orders++;
        await node.call("start", { workflow: "order", input: id, idempotencyKey: `order ${id}` });
        started.add(id);
        await pay(node, id);
        paid.add(id);
      }
    };
    // In some rounds another node is there to take over, and is killed in its turn.
    for (const [round, count] of [1, 2, 1, 2].entries()) {
      const nodes = await Promise.all(range(count).map(() => boot()));
      const loads = Promise.allSettled(nodes.flatMap((node) => range(6).map(() => load(node))));
      for (const node of nodes) {
        const target = effects().length + 60 + 23 * round;
        await until(() => effects().length >= target, 60_000);
        expect(await node.call("reported")).toEqual([]);
        await node.kill();
      }
      for (const { reason } of await loads) expect(reason.code).toBe("died");
    }

    const last = await boot();
    const reader = await openEngine({ db });
    for (const id of started)
      if (!paid.has(id)) await pay(last, id).catch(({ code }) => expect(code).toBe("run_terminal"));
    expect(await Promise.all([...started].map((id) => last.call("wait", `order ${id}`)))).toEqual([
      ...started,
    ]);
    expect(await last.call("reported")).toEqual([]);

    const all = effects();
    let lost = 0;
    for (const id of started) {
      const own = all.filter(({ of }) => of === id);
      // A stage begins only once the one before is finished, so none may come round again.
      const stages = own.map(({ name }) => name[0]);
      expect(stages).toEqual(stages.toSorted());
      expect(new Set(own.map(({ key }) => key)).size).toBe(5);
      expect(new Set(own.map(({ name, attempt }) => name + attempt)).size).toBe(own.length);
      const journal = await journalOf(reader, `order ${id}`);
      expect(journal.map(({ seq }) => seq)).toEqual(range(journal.length));
      for (const { name, attempt } of journal.filter(({ kind }) => kind === "step.completed")) {
        expect(own.findLast((effect) => effect.name === name).attempt).toBe(attempt);
      }
      lost += journal.filter(({ kind }) => kind === "step.lost").length;
    }
    expect(lost, "steps that were in flight at a kill").toBeGreaterThan(0);
  });

  it("free a killed holder's slot, and never repeat its at-most-once step", async () => {
    const { boot, effects } = cluster(await store.newDb());
    const first = await boot();
    const [holder, once] = [await first.start("endless", 1), await first.start("once")];
    await until(() => effects().length === 2);
    await first.start("endless", 2);
    await first.kill();
    const second = await boot();
    await expect(second.call("wait", once)).rejects.toThrow(/outcome is unknown/);
    expect((await second.call("get", once)).attempts).toMatchObject([{ status: "lost" }]);
    await until(() => effects().some(({ of }) => of === 2));
    expect(effects().filter(({ name }) => name === "charge")).toHaveLength(1);
    expect((await second.call("get", holder)).attempts[0].status).toBe("lost");
  });

  it("take over from one that is suspended, which then goes no further", async () => {
    const { boot, effects } = cluster(await store.newDb());
    const [first, id] = await boot({ lease: 1000 }).then(async (node) => [node, await node.start("endless")]);
    await until(() => effects().length === 1);
    // On SQLite it must not be suspended with the write lock in hand, which is between two heartbeats.
    const second = await boot({ lease: 1000 });
    await until(async () => {
      void first.kill("SIGSTOP");
      const free = await Promise.race([
        second.start("short"),
        new Promise((resolve) => setTimeout(resolve, 2000)),
      ]);
      if (!free) void first.kill("SIGCONT");
      return free;
    });
    expect(await second.call("wait", id)).toBe("done");
    void first.kill("SIGCONT");
    expect(await first.call("wait", id)).toBe("done");
    expect(
      effects()
        .filter(({ name }) => name === "endless")
        .map(({ attempt }) => attempt),
    ).toEqual([1, 2]);
  });

  it("hand back an endless step on SIGTERM, and exit by themselves", async () => {
    const db = await store.newDb();
    const { boot, effects } = cluster(db);
    const first = await boot({ lease: "1h" });
    const id = await first.start("endless");
    await until(() => effects().length === 1);
    expect(await first.kill("SIGTERM")).toEqual({ code: 0, signal: null, stderr: "" });
    expect(await (await openEngine({ db })).runs.get(id)).toMatchObject({
      run: { phase: "queued" },
      attempts: [{ status: "lost" }],
    });
  });

  it("block a run that keeps killing them, and finish the others", async () => {
    const db = await store.newDb();
    const { boot } = cluster(db);
    const { runs } = await openEngine({ db });
    await (await boot()).kill();
    const [poison, ...others] = await runs.startMany([
      { workflow: "poison" },
      ...range(10).map((input) => ({ workflow: "short", input })),
    ]);
    const isBlocked = async () => (await runs.get(poison.runId)).run.phase === "blocked";
    for (let deaths = 0; !(await isBlocked()); deaths++) {
      expect(deaths).toBeLessThan(12);
      let died = false;
      void (await boot()).exited.then(() => {
        died = true;
      });
      await until(async () => died || isBlocked());
    }
    expect(await runs.why(poison.runId)).toMatch(/died \d+ times in a row/);
    expect(await Promise.all(others.map(({ runId }) => runs.wait(runId)))).toEqual(range(10));
  });

  it("outlive a rejection that workflow code forgot, and not one of the app's own", async () => {
    const node = await cluster(await store.newDb()).boot();
    const id = await node.start("forgetful");
    await until(async () => (await node.call("reported")).length === 2);
    expect((await node.call("reported")).map(({ message }) => message).sort()).toEqual([
      expect.stringMatching(`${id}.*forgotten promise`),
      expect.stringMatching(`${id}.*forgotten step`),
    ]);
    await node.call("signal", id, { event: "end" });
    expect(await node.call("wait", id)).toBe("done");
    await node.call("rejectOutside").catch(() => {});
    expect(await node.exited).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("the app's own bug"),
    });
  });

  it("resume from a minified bundle a run that began unbundled", async () => {
    const dir = tempDir();
    const main = join(dir, "app.mjs");
    mkdirSync(join(dir, "node_modules"));
    symlinkSync(join(import.meta.dirname, "../.."), join(dir, "node_modules/stepwell"));
    await build({
      entryPoints: [MAIN],
      outfile: main,
      bundle: true,
      minify: true,
      format: "esm",
      platform: "node",
      external: ["stepwell"],
    });
    const { boot, effects } = cluster(await store.newDb());
    const plain = await boot();
    const id = await plain.start("declined");
    await until(async () => (await plain.call("get", id)).run.phase === "waiting");
    await plain.kill();
    const bundled = await boot({ main });
    await bundled.call("signal", id, { event: "end" });
    expect(await bundled.call("wait", id)).toBe(true);
    expect(effects()).toHaveLength(1);
  });
});
