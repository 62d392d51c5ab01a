import { readFileSync, writeFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { createDatabase, query } from "../../scripts/postgres.js";
import { Tasks } from "../../src/engine/tasks/tasks.ts";
import { postgresUrl, sqlite, stores } from "../support/stores.ts";
import { flowAnswer, openApp, RICH } from "./1/app.js";
import { serveFlow } from "./flow-server.js";

const kept = (name) => gunzipSync(readFileSync(new URL(`1/${name}`, import.meta.url)));

async function restore(store) {
  if (store === sqlite) {
    const path = await sqlite.newDb();
    writeFileSync(path, kept("sqlite.db.gz"));
    return path;
  }
  const url = await createDatabase(await postgresUrl());
  await query(url, kept("postgres.sql.gz").toString());
  return url;
}

describe.each(stores)("format 1 on $name", (store) => {
  test("opens whole, and its unfinished runs finish without repeating a step", async () => {
    const ran = [];
    const flow = await serveFlow(flowAnswer);
    const engine = await openApp({
      db: await restore(store),
      before: false,
      ran: (name) => ran.push(name),
      flowUrl: flow.url,
    });
    onTestFinished(() => engine.close().finally(flow.close));
    const { runs, events, approvals } = engine;

    expect((await runs.get("cancelled")).run.status).toBe("cancelled");
    expect((await runs.get("failed")).run.error).toMatchObject({
      name: "NonRetryableError",
      message: "Broken",
    });
    await runs.retry("failed");
    await runs.resume("paused");
    for (const key of ["long", "racing", "paused", "delayed", "continued", "limited", "queued", "talking"]) {
      await runs.signal(key, { event: "go", payload: 10 });
    }
    for (const payload of [10, 10]) await events.publish({ event: "go", key: "kid", payload });
    // Its wait lasts 30 days at most, so in time it has expired, which leads to the same step.
    await runs
      .signal("flow", { event: "go", payload: {} })
      .catch(({ code }) => expect(code).toMatch(/not_waiting|run_terminal/));
    await approvals.decide((await approvals.list()).approvals[0].approvalId, {
      decision: "approved",
      by: "a@example.test",
    });
    const tasks = new Tasks(engine.core, 15_000);
    const [lease] = await tasks.claim("default", {
      workerId: "w",
      max: 1,
      waitMs: 10_000,
      signal: new AbortController().signal,
    });
    await tasks.complete("default", lease.leaseId, { output: lease.input + 1 });

    const outputs = {
      ...{
        succeeded: RICH,
        failed: "mended",
        interrupted: [RICH, 2],
        uncertain: "outcome_unknown",
        sleeping: 3,
        keyed: true,
      },
      ...{
        long: [true, 10, RICH],
        parent: [11, 12],
        racing: 10,
        paused: 10,
        delayed: 10,
        continued: 11,
        limited: 10,
        queued: 10,
      },
      ...{ approved: "approved", talking: ["then", 10, "now"], json: 8, flow: [1, "end", "object"] },
    };
    for (const [key, output] of Object.entries(outputs))
      expect([key, await runs.wait(key)]).toEqual([key, output]);
    expect(ran).toEqual([]);
    expect((await engine.subjects.erase("someone")).runsErased).toBe(1);
  });
});
