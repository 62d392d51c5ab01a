import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { allNodes } from "../../src/diagram/browser.ts";
import { cli, writeFiles } from "../support/cli.ts";
import { skippingClock, until } from "../support/engine.ts";
import { sqlite, stores, tempDir } from "../support/stores.ts";
import { openHost } from "./support.ts";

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
    await before.start("k");
    await before.reaches("k", "waiting");
    await before.server.close({ grace: 0 });
    await before.engine.close({ grace: 0 });

    const copy = () => cli(["copy", "--db", db, "--to", to], { cwd });
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "node.key"), "another node's");
    expect(await copy()).toMatchObject({ code: 2, stderr: expect.stringContaining("holds other files") });
    rmSync(join(folder, "node.key"));
    expect((await copy()).stdout).toContain(`databases are in ${folder}`);
    expect(readdirSync(`${db}-apps`)).not.toContain("node.key");

    const after = await openHost(postgres, { db: to, folder });
    expect(await sql(after, "select a from kept")).toEqual([{ a: 41 }]);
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
