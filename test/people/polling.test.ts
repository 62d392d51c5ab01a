import { connect } from "stepwell/client";
import { createKey, listen } from "stepwell/server";
import { expect, onTestFinished, test } from "vitest";
import { openEngine, skippingClock } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { broken } from "./support.ts";

const MINUTE_MS = 60_000;

const polling = (url, init) => fetch(url, { ...init, headers: { ...init.headers, "stepwell-polling": "1" } });

async function withPoller() {
  const clock = skippingClock();
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: [broken], clock });
  const server = await listen(engine, { port: 0 });
  onTestFinished(() => server.close({ grace: 0 }));
  const newPoller = async (project = undefined) => {
    const { apiKey } = await createKey(engine, { scopes: ["admin"], project });
    return connect({ url: server.url, apiKey, fetch: polling });
  };
  const poller = await newPoller();
  const entries = async (action) =>
    (await poller.audit.list({ action })).entries.map(({ target, outcome }) => [target, outcome]);
  return { engine, url: server.url, clock, poller, newPoller, entries };
}

test("repeats of a poll share an audit entry, and other reads, callers and commands do not", async () => {
  const { poller, newPoller, entries } = await withPoller();
  const [other, stranger] = [await newPoller(), await newPoller("elsewhere")];
  let runId = "";
  for (let round = 0; round < 3; round++) {
    ({ runId } = await poller.runs.start({ workflow: "broken", idempotencyKey: "once" }));
    await Promise.all([
      poller.runs.list(),
      poller.runs.list(),
      poller.runs.list({ limit: 1 }),
      other.runs.list(),
    ]);
    await poller.runs.get("once");
    await expect(stranger.runs.get(runId)).rejects.toMatchObject({ code: "run_not_found" });
  }
  expect(await entries("start_run")).toHaveLength(3);
  expect(await entries("list_runs")).toHaveLength(3);
  expect(await entries("get_run")).toEqual([
    [runId, "run_not_found"],
    [runId, "allowed"],
  ]);
});

test("an entry that stands for repeats says so, and never stands for a plain read", async () => {
  const { engine, url } = await withPoller();
  const { apiKey } = await createKey(engine, { scopes: ["admin"] });
  const [plain, poller] = [connect({ url, apiKey }), connect({ url, apiKey, fetch: polling })];
  for (const client of [poller, poller, plain]) await client.runs.list();
  const { entries } = await plain.audit.list({ action: "list_runs" });
  expect(entries.map(({ who }) => who.mode)).toEqual([undefined, "polling"]);
});

test("a poll has a new entry after a pause, and once a day", async () => {
  const { clock, poller, entries } = await withPoller();
  const pollAfter = (minutes) => {
    clock.skip(minutes * MINUTE_MS);
    return poller.workflows.list();
  };
  for (const minutes of [0, 3, 3]) await pollAfter(minutes);
  expect(await entries("list_workflows")).toHaveLength(1);
  await pollAfter(5);
  expect(await entries("list_workflows")).toHaveLength(2);
  for (let minutes = 0; minutes < 1440; minutes += 4) await pollAfter(4);
  expect(await entries("list_workflows")).toHaveLength(3);
});
