import { copyFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readSite } from "../../src/apps/site.ts";
import { allNodes } from "../../src/diagram/browser.ts";
import { issuePass, PASS_HEADER } from "../../src/server/apps/passes.ts";
import { cli, writeFiles } from "../support/cli.ts";
import { skippingClock, until } from "../support/engine.ts";
import { sqlite, stores, tempDir } from "../support/stores.ts";
import { openHost, visitor } from "./support.ts";

const postgres = stores.find((store) => store !== sqlite);

test.runIf(postgres)(
  "`copy` takes the apps' databases and keys along, and overwrites no others",
  async () => {
    const [cwd, to] = [tempDir(), await postgres.newDb()];
    const [db, folder] = [join(cwd, "app.db"), join(cwd, ".stepwell/apps")];
    const sql = async ({ admin, at }, body) =>
      (await admin(`${at()}/?do=sql`, { method: "POST", body })).json();
    const before = await openHost(sqlite, { db, folder: `${db}-apps` });
    await before.deploy();
    await sql(before, "create table kept as select 41 as a");
    await before.deploy({ app: "unused", flows: [] });
    await before.start("k");
    await before.reaches("k", "waiting");
    await before.server.close({ grace: 0 });
    await before.engine.close({ grace: 0 });

    const copy = () => cli(["copy", "--db", db, "--to", to], { cwd });
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "node.key"), "another node's");
    expect(await copy()).toMatchObject({ code: 2, stderr: expect.stringContaining("holds other files") });
    // What a rehearsal on a backup leaves: the same key, with databases that are out of date.
    copyFileSync(`${db}-apps/node.key`, join(folder, "node.key"));
    expect(await copy()).toMatchObject({ code: 2, stderr: expect.stringContaining("holds other files") });
    rmSync(join(folder, "node.key"));
    expect((await copy()).stdout).toContain(`databases are in ${folder}`);
    expect(readdirSync(`${db}-apps`)).not.toContain("node.key");

    const after = await openHost(postgres, { db: to, folder });
    expect(await sql(after, "select a from kept")).toEqual([{ a: 41 }]);
    expect((await after.admin(after.at("unused"))).status).toBe(200);
    await after.engine.runs.signal((await after.show("k")).run, { event: "go" });
    await after.reaches("k", "done");
  },
  60_000,
);

test("`diagram` draws an app's flows from their runs, and `runs show` keeps early tries that went wrong", async () => {
  const clock = skippingClock();
  const { deploy, start, reaches, show, db } = await openHost(sqlite, { clock });
  const source = `export default { async fetch(request) {
    const { n, attempt } = await request.json();
    if (n === 0 && attempt === 1) return new Response("busy", { status: 503 });
    return Response.json(n < 55 ? { next: "page" } : { done: true });
  } };`;
  await deploy({ flows: [{ name: "job" }, { name: "idle" }] }, { source });
  await start("k");
  await until(async () => (await show("k")).sleeping_until);
  clock.skip(10_000);
  await reaches("k", "done");
  const cwd = tempDir();
  writeFiles(cwd, { "wirl.json": JSON.stringify({ app: "probe", server: "server.js" }) });
  const run = (...args) => cli([...args, "--db", db], { cwd });
  const [all, one, shown] = await Promise.all([
    run("diagram", ".", "--json"),
    run("diagram", "--workflow", "job", "--format", "mermaid"),
    run("runs", "show", "k"),
  ]);
  const steps = (graph) => [...allNodes(graph)].flatMap(({ type, name }) => (type === "step_do" ? name : []));
  expect(all.json.workflows.map(steps)).toEqual([["start", "page"], ["start"]]);
  expect(one.stdout).toMatch(/flowchart[\s\S]*page/);
  expect(shown.stdout).toMatch(/TRY +VERSION.*\n0 +start +1 +1 +failed .*\n6 +page /);
  expect(shown.stderr).toContain("6 earlier ones are left out");
}, 60_000);

test("`fetch` asks for a page as you, and answers a preview's run but never a live one", async () => {
  const { deploy, start, reaches, db, url, apiKey, server } = await openHost();
  await deploy({ public_paths: ["/open"] });
  await deploy({}, { preview: "try" });
  for (const preview of [undefined, "try"]) await start("k", { preview });
  await Promise.all([reaches("k", "waiting"), reaches("k", "waiting", "preview=try")]);
  const email = "ada@example.test";
  const run = (...args) => cli(["fetch", ...args], { env: { STEPWELL_PERSON: email } });
  const send = JSON.stringify({ url: "https://flows.wirl/runs/k/events/go", method: "POST", body: "{}" });
  const [page, open, live] = await Promise.all([
    run("/a?b=1", "--header", "Own: 1", "--header", "x-wirl-user-email: boss@example.test", "--db", db),
    run("/open", "--url", url, "--api-key", apiKey),
    run("/?do=fetch", "--data", send, "--db", db),
    run("/?do=fetch", "--data", send, "--db", db, "--preview", "try"),
  ]);
  const { headers } = JSON.parse(page.stdout);
  expect([headers.own, headers["x-wirl-user-email"], headers["x-wirl-pass"]]).toEqual([
    "1",
    email,
    undefined,
  ]);
  expect(JSON.parse(open.stdout).headers["x-wirl-user-id"]).toBe("");
  expect(live).toMatchObject({ code: 1, stdout: expect.stringContaining("person_only") });
  expect((await reaches("k", "done", "preview=try")).output.event.from).toMatchObject({
    email,
    session: false,
  });
  await server.close({ grace: 0 });
  expect((await run("--db", db)).stderr).toContain("Check that its server is running");
}, 60_000);

test("a pass opens one site, once, for a minute", async () => {
  const clock = skippingClock();
  const { deploy, engine, at } = await openHost(sqlite, { clock });
  await deploy();
  await deploy({}, { preview: "try" });
  const caller = { project: "default", scopes: ["admin"], who: { via: "cli" } };
  const issue = async () => issuePass(engine.core, await readSite(engine.core, "try--probe"), caller);
  const [pass, late] = [await issue(), await issue()];
  const statusAt = async (scope, secret) =>
    (await visitor({ [PASS_HEADER]: secret })(at(scope), { follow: false })).status;
  expect(await statusAt("probe", pass)).toBe(303);
  expect(await statusAt("try--probe", pass)).toBe(200);
  expect(await statusAt("try--probe", pass)).toBe(303);
  clock.skip(60_000);
  expect(await statusAt("try--probe", late)).toBe(303);
});
