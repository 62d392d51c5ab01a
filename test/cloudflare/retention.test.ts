import { join } from "node:path";
import { binding } from "stepwell/cloudflare";
import { describe, expect, test } from "vitest";
import { readWrangler } from "#built/cli/load/wrangler.js";
import { project } from "../support/cli.ts";
import { openEngine, skippingClock, until } from "../support/engine.ts";
import { stores } from "../support/stores.ts";
import { bound, reach, workflowOf } from "./support.ts";

const DAY_MS = 86_400_000;

describe.each(stores)("retention on $name", (store) => {
  test("deletes an instance when its own, or else its workflow's, is up since it last ended", async () => {
    const clock = skippingClock();
    const end = async (_, { payload }) => (payload.fails ? Promise.reject(new Error("No.")) : "done");
    const workflow = workflowOf(end, { retention: { successRetention: "1 day", errorRetention: "3 days" } });
    const db = await store.newDb();
    const engine = await openEngine({ db, clock, workflows: [workflow] });
    // Created where the code is not, so the workflow's own terms are set later.
    const flow = binding(await openEngine({ db, clock }), "Flow");
    const retention = { successRetention: "5 days" };
    const plans = {
      usual: {},
      restarted: { params: { fails: true } },
      failed: { params: { fails: true }, retention },
      longer: { retention },
    };
    for (const [id, plan] of Object.entries(plans))
      await reach(await flow.create({ id, ...plan }), plan.params ? "errored" : "complete");
    const leftAfter = async (days, ids) => {
      clock.skip(days * DAY_MS);
      const left = async () => (await engine.runs.list()).runs.map((run) => run.idempotencyKey.split("/")[1]);
      await until(async () => (await left()).length <= ids.length);
      expect((await left()).sort()).toEqual(ids);
    };
    await leftAfter(1, ["failed", "longer", "restarted"]);
    const restarted = await flow.get("restarted");
    await restarted.restart();
    await reach(restarted, "errored");
    await leftAfter(2, ["longer", "restarted"]);
    await leftAfter(1, ["longer"]);
    await leftAfter(1, []);
    await expect(flow.get("longer")).rejects.toMatchObject({ code: "instance.not_found" });
  });
});

test("a retention that cannot be read is refused before any of its batch starts", async () => {
  const { engine, flow } = await bound(async () => {});
  const instances = [{}, { retention: { errorRetention: "soon" } }];
  await expect(flow.createBatch({ instances })).rejects.toThrow(/retention\.errorRetention/);
  expect((await engine.runs.list()).runs).toEqual([]);
});

test("default_retention is read from Wrangler's configuration", async () => {
  const kept = { success_retention: "2 days", error_retention: 5000 };
  const config = { workflows: [{ binding: "A", name: "a", class_name: "A", default_retention: kept }] };
  const { workflows } = await readWrangler(
    join(project({ "wrangler.json": JSON.stringify(config) }), "wrangler.json"),
  );
  expect(workflows[0].options.retention).toEqual({ successRetention: "2 days", errorRetention: 5000 });
});
