import { readdirSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { cli, startCli, writeFiles } from "../support/cli.ts";
import { openEngine, until } from "../support/engine.ts";
import { tempDir } from "../support/stores.ts";
import { standIn } from "./support.ts";

const MANIFEST = {
  ...{ app: "stock", server: "server.js", flows: [{ name: "load" }] },
  connections: [{ slug: "depot", hosts: ["depot.test"] }],
};

/** With plain inserts, so that a page which was asked for twice and written twice would show. */
const SERVER = `import { TABLE } from "./lib/table.js";
export default { async fetch(request, { DB }) {
  await DB.exec(TABLE);
  const from = (await request.json()).state ?? 0;
  const skus = await (await fetch("https://depot.test/skus?from=" + from)).json();
  if (skus.length === 0) return Response.json({ done: true, output: from });
  await DB.batch(skus.map((sku) => DB.prepare("insert into items values (?)").bind(sku)));
  return Response.json({ next: "page", state: from + skus.length });
} };`;

test("an import goes on after its server is killed, every row lands once, and a backup has them", async () => {
  const cwd = tempDir();
  writeFiles(cwd, {
    "wirl.json": `\uFEFF${JSON.stringify(MANIFEST, null, 2).replaceAll("\n", "\r\n")}`,
    "server.js": SERVER,
    "lib/table.js": 'export const TABLE = "create table if not exists items (sku integer)";',
  });
  const run = (...args) => cli(args, { cwd, stdin: "key\n" });
  const depot = await standIn(({ url }, response) => {
    const from = Number(url.split("=")[1]);
    if (depot.seen.length !== 8)
      response.end(JSON.stringify(Array.from({ length: from < 5000 ? 250 : 0 }, (_, index) => from + index)));
  });
  const serve = () => startCli(["serve", "--port", "0", "--stand-in", `depot.test=${depot.url}`], { cwd });

  expect(await run("deploy")).toMatchObject({ code: 0, stderr: expect.stringContaining("depot has no key") });
  const first = serve();
  const [key, started] = await Promise.all([
    run("connections", "set", "depot"),
    run("start", "load", "--key", "k"),
  ]);
  expect(key.stdout).toMatch(/stock +depot +depot.test +bearer +set/);
  await until(() => depot.seen.length === 8, 60_000);
  await first.kill();
  serve();
  const engine = await openEngine({ db: join(cwd, ".stepwell/stepwell.db"), drive: "started" });
  expect(await engine.runs.wait(started.stdout.trim())).toBe(5000);
  expect(depot.seen).toHaveLength(22);

  const [shown] = await Promise.all([
    run("runs", "show", "k", "--app", "stock", "--json"),
    run("backup", ".copy"),
  ]);
  const again = shown.json.tries.filter(({ n }) => n === 7);
  expect(again.map(({ status, version }) => [status, version])).toEqual([
    ["lost", 1],
    ["succeeded", 1],
  ]);
  const folder = join(cwd, ".copy/stepwell.db-apps");
  const [node, database] = readdirSync(folder).sort();
  const copy = new Database(join(folder, database), { readonly: true });
  const counts = copy.prepare("select count(*), count(distinct sku) from items").raw().get();
  copy.close();
  expect([node, counts]).toEqual(["node.key", [5000, 5000]]);
}, 120_000);
