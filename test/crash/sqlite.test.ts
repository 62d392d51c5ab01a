import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { describe, expect, it } from "vitest";
import { range } from "../behaviour/app.ts";
import { until } from "../support/engine.ts";
import { sqlite, tempDir } from "../support/stores.ts";
import { cluster } from "./cluster.ts";

/** Runs a command where `dir` is a disk of 8 MB that no other process sees. */
const onSmallDisk = (dir) => [
  "unshare",
  "-rm",
  "sh",
  "-c",
  'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"',
  dir,
];
const canMount = spawnSync("unshare", [...onSmallDisk(import.meta.dirname).slice(1), "true"]).status === 0;

describe("a SQLite file", { timeout: 120_000 }, () => {
  it("serves two processes that make it together, while a third holds its write lock for 6 s", async () => {
    const db = await sqlite.newDb();
    const { boot, effects } = cluster(db);
    const nodes = await Promise.all([boot(), boot()]);
    const run = async (n) => nodes[n % 2].call("wait", await nodes[n % 2].start("short", n));
    const early = range(250).map(run);
    await until(() => effects().length > 0);
    const holder = new Sqlite(db, { timeout: 30_000 }).exec("begin immediate");
    const late = range(250).map((n) => run(250 + n));
    await delay(6000);
    // The lock is still held, so a process that waited for it on its main thread could not answer.
    for (const node of nodes) await node.call("reported");
    holder.exec("commit").close();
    expect(await Promise.all([...early, ...late])).toEqual(range(500));
    expect(effects().map(({ attempt }) => attempt)).toEqual(range(500).fill(1));
  });

  it.skipIf(!canMount)(
    "loses nothing on a full disk, says so, and carries on once there is room",
    async () => {
      const dir = tempDir();
      const { boot, effects } = cluster(join(dir, "test.db"));
      const node = await boot({ wrapper: onSmallDisk(dir) });
      const started = [];
      async function order(id) {
        await node.call("publish", { event: "paid", key: `order ${id}`, payload: id });
        started.push([id, await node.start("order", id)]);
      }
      await Promise.all(range(20).map(order));
      await expect(node.call("fill", join(dir, "ballast"))).rejects.toMatchObject({ code: "ENOSPC" });
      let refusal: Error;
      for (let id = 20; !refusal; id++) refusal = await order(id).catch((error) => error);
      expect(refusal).toMatchObject({ code: "store_full", message: expect.stringMatching(/disk is full/) });
      await until(async () => (await node.call("reported")).length > 0);
      await delay(500);
      expect((await node.call("list", { workflow: "order", limit: 1000 })).runs).toHaveLength(started.length);

      await node.call("remove", join(dir, "ballast"));
      for (const [id, runId] of started) expect(await node.call("wait", runId)).toBe(id);
      expect(effects()).toHaveLength(5 * started.length);
      const reported = await node.call("reported");
      expect(new Set(reported.map(({ code }) => code))).toEqual(new Set(["store_full"]));
      expect(reported.length, "reports of one full disk").toBeLessThan(5);
    },
  );
});
