import { createHandler } from "stepwell/server";
import { describe, expect, test } from "vitest";
import { openServer } from "../server/support.ts";
import { journalOf, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

test("every deep link gives the page and its files, under a base path too, with a strict policy", async () => {
  const { engine } = await openServer(sqlite);
  const handler = createHandler(engine, { basePath: "/flows" });
  const get = (path) => handler(new Request(new URL(path, "http://app.test/flows/")));
  for (const path of ["/flows", "", "inbox", "runs/run_1?tab=trace", "workflows/a%2Fb"]) {
    const response = await get(path);
    expect(await response.text()).toContain('<base href="/flows/"');
    expect(response.headers.get("content-security-policy")).toMatch(
      /^default-src 'none'; script-src 'self';/,
    );
  }
  const files = [...(await (await get("")).text()).matchAll(/"(\.\/assets\/[^"]+)"/g)];
  const types = await Promise.all(
    files.map(async ([, path]) => (await get(path)).headers.get("content-type")),
  );
  expect(types.map((type) => type.split(";")[0]).sort()).toEqual([
    "image/svg+xml",
    "text/css",
    "text/javascript",
  ]);
  for (const path of ["assets/missing.js", "assets/..%2Findex.html", "elsewhere"])
    expect((await get(path)).status).toBe(404);
});

describe.each(stores)("$name", (store) => {
  test("an overview gives the journal's length and what the run awaits, within the project", async () => {
    const { engine, http, as } = await openServer(store);
    const { runId } = await engine.runs.start({ workflow: "gate", idempotencyKey: "k" });
    await untilPhase(engine, runId, "waiting");
    expect((await http("GET", "/runs/k/overview")).body).toMatchObject({
      run: { run_id: runId },
      why: expect.stringContaining('waiting at "go"'),
      awaited_events: ["go"],
      approvals: [],
    });
    await engine.runs.cancel(runId);
    expect((await http("GET", "/runs/k/overview")).body.event_count).toBe(
      (await journalOf(engine, runId)).length,
    );
    expect((await (await as("read", "other")).http("GET", `/runs/${runId}/overview`)).status).toBe(404);
  });

  test("counts are by status and workflow, and stop at their bound", async () => {
    const { engine, http } = await openServer(store);
    const runs = await engine.runs.startMany(
      ["echo", "echo", "echo", "failing"].map((workflow) => ({ workflow })),
    );
    await Promise.allSettled(runs.map(({ runId }) => engine.runs.wait(runId)));
    const counts = async (query) => (await http("GET", `/counts${query}`)).body.counts;
    expect(await counts("")).toEqual({
      running: 0,
      succeeded: 3,
      failed: 1,
      timed_out: 0,
      stopped: 0,
      cancelled: 0,
    });
    expect(await counts("?workflow=failing")).toMatchObject({ succeeded: 0, failed: 1 });
    expect(await counts("?up_to=2")).toMatchObject({ succeeded: 2, failed: 1 });
  });
});
