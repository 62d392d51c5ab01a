import { describe, expect, test } from "vitest";
import { PAUSE_SPACE } from "../../src/flows/daily.ts";
import { cli } from "../support/cli.ts";
import { until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { openHost, standIn } from "./support.ts";

async function listening() {
  const { url, seen } = await standIn();
  const webhook = { url, secret: `whsec_${Buffer.alloc(32, 1).toString("base64")}` };
  return { notices: { webhook }, heard: () => seen.map(({ body }) => JSON.parse(body)) };
}

const isDrained = async ({ core }, space) => (await core.reader.scan({ space, limit: 1 })).length === 0;

describe.each(stores)("on $name", (store) => {
  test("the owner is told once of a day's pause, even one on a node that stopped without telling", async () => {
    const first = await openHost(store);
    const paused = async ({ start, show }, key) => {
      await start(key, { input: "sleep" });
      return until(async () => (await show(key)).paused_until);
    };
    await first.deploy({ quotas: { stepsADay: 1 } });
    await first.signIn("owner@example.test");
    await first.signIn("operator@example.test", "operator");
    await first.http("POST", "/apps/probe/share", { owner: "owner@example.test" });
    await first.start("a", { input: "sleep" });
    await first.reaches("a", "sleeping");
    const midnight = await paused(first, "b");
    const { run, paused: why } = await first.show("b");
    expect(why).toBe(
      `the app's live runs used today's 1 flow steps, so this run's next step waits until ${midnight}`,
    );
    await first.server.close({ grace: 0 });
    await first.engine.close({ grace: 0 });

    const { notices, heard } = await listening();
    const second = await openHost(store, { db: first.db, folder: first.folder, notices });
    await until(() => heard().length > 0);
    await paused(second, "c");
    await until(() => isDrained(second.engine, PAUSE_SPACE));
    await until(() => isDrained(second.engine, "notice:webhook"));
    expect(heard()).toMatchObject([
      { type: "flow.paused", data: { workflow: "probe/job", run_id: run, to: ["owner@example.test"] } },
    ]);
  });
});

test("a live run's failure goes to the app's owner, or to the operators while it has none", async () => {
  const { notices, heard } = await listening();
  const { deploy, start, signIn, http, db } = await openHost(sqlite, { notices });
  await deploy({ flows: ["job", "other"].map((name) => ({ name, retries: 0 })) });
  await signIn("owner@example.test");
  await signIn("operator@example.test", "operator");
  await signIn("outsider@example.test", "admin", "other");
  await start("a", { input: "throw" });
  await until(() => heard().length === 1);
  expect((await http("POST", "/apps/probe/share", { owner: "outsider@example.test" })).body.error).toBe(
    "person_not_found",
  );
  expect((await cli(["share", "--owner", "Owner@example.test", "--db", db])).stdout).toContain(
    "Its owner is owner@example.test",
  );
  await http("POST", "/flows/other/runs", { input: "throw" });
  await until(() => heard().length === 2);
  expect(heard().map(({ data }) => [data.workflow, data.to])).toEqual([
    ["probe/job", ["operator@example.test"]],
    ["probe/other", ["owner@example.test"]],
  ]);
});
