import { connect } from "stepwell/client";
import { describe, expect, test } from "vitest";
import { cli, project, startCli } from "../support/cli.ts";
import { until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { collect, openServer, upTo } from "./support.ts";

const FILES = {
  "flows/hold.js": `import { defineWorkflow } from "stepwell";
    export default defineWorkflow({
      meta: { name: "hold" },
      run: async (wf) => (await wf.waitForEvent("go", { type: "go" })).payload,
    });`,
};

describe.each(stores)("$name", (store) => {
  test("serve tells how to get a key, and a client outlasts its being killed", async () => {
    const options = { cwd: project(FILES), env: { STEPWELL_DB: await store.newDb() } };
    const first = startCli(["serve", "flows", "--port", "0"], options);
    const [, url, port] = await first.printed(/Listening on (http:\/\/127\.0\.0\.1:(\d+))\n/);
    const [, advice] = await first.printed(/Make one with: stepwell (.*)\n/);
    const { apiKey } = (await cli([...advice.split(" "), "--json"], options)).json;
    const { runs } = connect({ url, apiKey });
    const { runId } = await runs.start({ workflow: "hold", input: "private" });
    const [output, events] = [runs.wait(runId), collect(runs.watch(runId))];
    await until(async () =>
      (await (await fetch(`${url}/metrics`)).text()).includes("stepwell_open_streams 2"),
    );
    await first.kill();

    const second = startCli(["serve", "flows", "--port", port, "--log-level", "debug"], options);
    await second.printed(/Listening/);
    await runs.signal(runId, { event: "go", payload: "private" });
    expect(await output).toBe("private");
    expect((await events).map(({ seq }) => seq)).toEqual(upTo((await runs.journal(runId)).events.length));
    const { code, stderr } = await second.kill("SIGTERM");
    const logged = stderr
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
    expect(logged).toContainEqual(
      expect.objectContaining({ level: "debug", operation: "signal_run", outcome: "ok" }),
    );
    expect([code, stderr.includes("private"), stderr.includes(apiKey)]).toEqual([0, false, false]);
  });
});

test("commands work through a server with --url", async () => {
  const { url, apiKey, keyId, engine } = await openServer(sqlite);
  const remote = (...args) => cli([...args, "--url", url], { env: { STEPWELL_API_KEY: apiKey } });
  const { runId } = (await remote("start", "gate", "--key", "k", "--json")).json;
  const watching = remote("runs", "watch", "k");
  await remote("runs", "send", "k", "go");
  expect((await watching).code).toBe(0);
  const [shown, listed, failed, local, busy] = await Promise.all([
    remote("runs", "show", "k", "--json"),
    remote("workflows"),
    remote("start", "failing", "--wait"),
    remote("serve"),
    cli(["serve", "--port", new URL(url).port]),
  ]);
  expect(shown.json.run).toMatchObject({ runId, status: "succeeded" });
  expect(listed.stdout).toMatch(/echo +1 +code +yes +Gives its input back/);
  expect([failed.code, failed.stderr]).toEqual([1, expect.stringContaining("No stock")]);
  expect([local.code, local.stderr]).toEqual([2, expect.stringContaining("needs the database itself")]);
  expect([busy.code, busy.stderr]).toEqual([2, expect.stringContaining("[listen_failed]")]);
  expect((await remote("audit", "--action", "signal_run")).stdout).toMatch(
    new RegExp(`${keyId} +signal_run +${runId} +allowed`),
  );
  expect((await engine.runs.list()).runs).toHaveLength(2);
});
