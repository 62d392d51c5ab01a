import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { liveNodes } from "../../src/engine/membership.ts";
import { until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { filesOf, openHost, PROBE } from "./support.ts";

const TWO = { source: PROBE.replace('"one"', '"two"') };
const post = (body) => ({ method: "POST", body: JSON.stringify(body) });

describe.each(stores)("$name", (store) => {
  test("a run resumes on the next deploy, and a rollback names those that it answered", async () => {
    const { deploy, start, reaches, http, fetchFrom, at, admin } = await openHost(store);
    await deploy();
    await start("old");
    await reaches("old", "waiting");
    expect((await deploy({}, TWO)).waiting).toEqual([{ flow: "job", runs: 1, removed: false }]);
    const { run } = await start("new");
    await reaches("new", "waiting");
    await http("POST", "/apps/probe/share", { visibility: "public" });
    const nobody = { headers: { authorization: "" } };
    expect((await fetchFrom("https://flows.wirl/runs/old/events/go", post({}), nobody)).status).toBe(202);
    const { output, tries } = await reaches("old", "done");
    expect(output).toMatchObject({ VERSION: "two", url: `${at()}/__wirl/flow/job` });
    expect(output.event.from).toEqual({ via: "visitor", userId: null, email: null, session: false });
    expect(tries.map(({ version }) => version)).toEqual([1, 2]);
    const { lines } = (await http("GET", "/flow-runs/old/logs")).body;
    expect(lines.map(({ message }) => message)).toEqual(["at start", "at end"]);

    const { body } = await http("POST", "/apps/probe/rollback", {});
    expect(body).toEqual({ version: 1, from_version: 2, count: 1, runs: [run] });
    expect((await admin(at())).json().VERSION).toBe("one");
    expect((await http("POST", "/apps/probe/rollback", {})).body.error).toBe("version_not_found");
    expect((await http("GET", "/flows")).body.flows).toMatchObject([{ name: "job", unfinished: 1 }]);
    expect(JSON.stringify((await http("GET", "/flows/job/graph")).body)).toContain("end");

    expect((await http("DELETE", "/apps/probe")).body).toEqual({ cancelled: 1 });
    await until(async () => (await http("GET", `/runs/${run}`)).body.run.status === "cancelled");
    expect((await admin(at())).status).toBe(404);
  });

  test("a second node neither opens an app nor drives its runs", async () => {
    const first = await openHost(store);
    await first.deploy();
    await first.admin(first.at());
    const second = await openHost(store, { db: first.db });
    expect((await second.admin(second.at())).status).toBe(421);
    const held = [...(await liveNodes(second.engine.core))].filter(([, { programs }]) =>
      programs.some((name) => name.startsWith("app:")),
    );
    expect(held.map(([node]) => node)).toEqual([first.engine.core.id]);
    await second.start("k");
    await second.reaches("k", "waiting");
    expect(readdirSync(second.folder)).toEqual([]);
    expect((await second.http("GET", "/apps/probe")).body.url).toBe(first.at());
  });
});

test("flows.wirl starts, reads and refuses with the protocol's statuses", async () => {
  const { deploy, fetchFrom, reaches } = await openHost();
  await deploy({ flows: [{ name: "job" }, { name: "other" }] });
  const ask = async (path, init) => {
    const { status, json } = await fetchFrom(`https://flows.wirl${path}`, init);
    return { status, body: json() };
  };
  const started = await ask("/flows/job", post({ key: "a:1" }));
  expect(started).toEqual({ status: 201, body: { run: expect.stringMatching(/^run_/) } });
  expect(await ask("/flows/job", post({ key: "a:1" }))).toEqual({ ...started, status: 200 });
  await reaches("a:1", "waiting");
  expect((await ask("/runs/a%3A1")).body).toEqual({
    ...{ status: "waiting", step: "end", waiting: { event: "go", until: expect.any(String) } },
    ...{ output: null, outputTruncated: false, error: null, pausedUntil: null },
  });
  for (const [path, init, status, error] of [
    ["/flows/other", post({ key: "a:1" }), 409, "key_in_use"],
    ["/flows/job", post({ fast: true }), 400, "invalid_argument"],
    ["/flows/job", { method: "POST", body: "{" }, 400, "invalid_argument"],
    ["/flows/job", post({ input: "x".repeat(600_000) }), 413, "value_too_large"],
    ["/flows/none", post({}), 404, "unknown_workflow"],
    ["/runs/none", {}, 404, "run_not_found"],
    ["/runs/a:1/events/go", post([]), 400, "invalid_argument"],
    ["/runs/a:1/events/go", { method: "POST" }, 400, "invalid_argument"],
    ["/runs/a:1/events/go", post({}), 403, "person_only"],
    ["/", {}, 404, "route_not_found"],
  ])
    expect(await ask(path, init), path).toMatchObject({ status, body: { error } });
});

test("a run whose flow a deploy let go fails at its next step, and can be retried once it is back", async () => {
  const { deploy, start, reaches, http, engine } = await openHost();
  await deploy();
  const { run } = await start("k");
  await reaches("k", "waiting");
  expect((await deploy({ flows: [] })).waiting).toEqual([{ flow: "job", runs: 1, removed: true }]);
  await engine.runs.signal(run, { event: "go" });
  const { error, tries } = await reaches("k", "failed");
  expect([error, tries.length]).toEqual([expect.stringContaining("does not declare the flow job"), 1]);
  await deploy();
  await http("POST", "/flow-runs/k/retry", {});
  expect((await reaches("k", "done")).generation).toBe(1);
});

test("a preview has its own database, runs and keys, which outlast a build but not its expiry", async () => {
  const { deploy, start, reaches, http, admin, at, fetchFrom, folder } = await openHost();
  const [preview, query] = [{ preview: "try" }, "preview=try"];
  const sql = async (scope, body) => (await admin(`${at(scope)}/?do=sql`, { method: "POST", body })).json();
  await deploy();
  await deploy({}, { ...TWO, ...preview });
  await sql("probe", "create table live (a)");
  expect(await sql("try--probe", "select name from sqlite_master")).toEqual([]);
  const live = await start("k");
  expect((await start("k", preview)).run).not.toBe(live.run);
  expect((await start("f", { fast: true })).message).toContain("preview");
  expect((await fetchFrom(`https://flows.wirl/runs/${live.run}`, {}, { scope: "try--probe" })).status).toBe(
    404,
  );
  await reaches("k", "waiting", query);
  await http("POST", "/flow-runs/k/events", { ...preview, event: "go", body: { a_b: 1 } });
  expect((await reaches("k", "done", query)).output).toMatchObject({ VERSION: "two", event: { a_b: 1 } });

  await start("fast", { ...preview, fast: true });
  const { waiting, updated_at } = await reaches("fast", "waiting", query);
  expect(Date.parse(waiting.until) - Date.parse(updated_at)).toBeLessThanOrEqual(60_000);
  expect((await deploy({}, { ...preview, expires: "1s" })).cancelled).toBe(1);
  expect((await reaches("fast", "cancelled", query)).tries).toHaveLength(1);
  await until(() => !readdirSync(folder).some((file) => file.includes("preview")));
  expect((await admin(at("try--probe"))).status).toBe(404);
  await deploy({}, preview);
  expect((await start("k", preview)).created).toBe(false);
  expect(await sql("probe", "select name from sqlite_master")).toEqual([{ name: "live" }]);
});

test("an app has none of the host's secrets, and comes back after it dies or hangs", async () => {
  vi.stubEnv("STEPWELL_API_KEY", "not for apps");
  const { deploy, admin, at, start, reaches, folder } = await openHost(sqlite, { hangAfter: "4s" });
  await deploy();
  const ask = (action) => admin(`${at()}/?do=${action}`);
  const { env } = (await ask("env")).json();
  vi.unstubAllEnvs();
  expect(Object.keys(env).filter((name) => !["PATH", "TZ", "LANG"].includes(name))).toEqual([]);
  expect(await ask("fail")).toMatchObject({ status: 500, text: expect.not.stringContaining("private") });
  await start("throws", { input: "throw" });
  expect((await reaches("throws", "failed")).error).toContain("no luck");
  await start("exits", { input: "exit" });
  expect((await reaches("exits", "failed")).error).toContain("exited with code 3");
  expect((await ask("spin")).status).toBe(502);
  await until(async () => (await ask("echo")).status === 200);

  const database = join(
    folder,
    readdirSync(folder).find((file) => file.endsWith(".sqlite")),
  );
  rmSync(database);
  await deploy();
  expect([(await ask("echo")).status, existsSync(database)]).toEqual([502, false]);
}, 60_000);

test("a module that cannot load fails its steps with the reason, and its pages with 502", async () => {
  const { deploy, admin, at, start, reaches } = await openHost();
  await deploy({}, { source: "export default {};" });
  await start("k");
  expect((await admin(at())).status).toBe(502);
  expect((await reaches("k", "failed")).error).toContain("export default");
});

test("a cancelled step writes nothing more, and the module hears of the cancel", async () => {
  const { deploy, start, reaches, http, admin, at } = await openHost();
  const source = `const heard = [];
  export default { async fetch(request, { DB }) {
    if (request.method === "GET") return Response.json(heard);
    const { step } = await request.json();
    heard.push(step);
    if (step === "start") {
      await new Promise((resolve) => request.signal.addEventListener("abort", resolve));
      heard.push(await DB.exec("create table late (a)").then(() => "wrote", () => "refused"));
    }
    return Response.json({});
  } };`;
  await deploy({}, { source });
  await start("k");
  await until(async () => (await admin(at())).json().length > 0);
  await http("POST", "/flow-runs/k/cancel", {});
  await reaches("k", "cancelled");
  expect((await admin(at())).json().sort()).toEqual(["cancelled", "refused", "start"]);
});

test("a schedule starts its flow once a tick", async () => {
  const { deploy, http } = await openHost();
  await deploy({ schedules: [{ name: "often", cron: "* * * * * *", flow: "job", input: "sleep" }] });
  const [run] = await until(async () => {
    const { runs } = (await http("GET", "/flow-runs?status=sleeping")).body;
    return runs.length > 0 && runs;
  });
  expect(run.key).toMatch(/^schedule:often:.*:\d\d\.000Z$/);
  expect(run.started_by).toEqual({ via: "schedule", name: "often" });
});

test("a bad deploy is refused by name, and nothing is stored", async () => {
  const { deploy, http, as } = await openHost();
  const hosts = ["api.vendor.test"];
  for (const [manifest, named, more] of [
    [{ flow: [] }, '"flow"'],
    [{ app: "a--b" }, "app is"],
    [{ server: "missing.js" }, '"missing.js"'],
    [{ flows: [{ name: "job", retrys: 1 }] }, '"retrys"'],
    [{ connections: [{ slug: "v", hosts: ["https://v.test"] }] }, "connections[0].hosts[0]"],
    [{ connections: ["a", "b"].map((slug) => ({ slug, hosts })) }, "twice"],
    [{ schedules: [{ name: "s", cron: "soon", flow: "job" }] }, "schedules[0].cron"],
    [{ schedules: [{ name: "s", cron: "0 3 * * *", flow: "none" }] }, "schedules[0].flow"],
    [{ public_paths: ["hooks"] }, "public_paths[0]"],
    [{ quotas: { stepsADay: 0 } }, "stepsADay"],
    [{}, "Line 2", { source: "\nexport default {{" }],
    [{}, "preview's name", { preview: "A" }],
    [{}, "../out.js", { files: [...filesOf(), { path: "../out.js", content: "" }] }],
  ])
    expect((await deploy(manifest, more)).message).toContain(named);
  expect((await http("GET", "/apps")).body.apps).toEqual([]);

  await deploy();
  const other = await as("admin", "other");
  expect((await other.http("POST", "/deploys", { files: filesOf() })).body.error).toBe("name_in_use");
  const closed = await openHost(sqlite, { remoteDeploys: undefined });
  expect((await closed.deploy()).message).toContain("--remote-deploys");
});
