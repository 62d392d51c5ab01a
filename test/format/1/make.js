// Made this folder's stores, and is kept to show how. Running it with a later format would defeat their purpose.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import Sqlite from "better-sqlite3";
import { query, startPostgres } from "../../../scripts/postgres.js";
import { serveFlow } from "../flow-server.js";
import { DEFINITION, flowAnswer, openApp, RICH } from "./app.js";

async function fillAndDie(db) {
  const engine = await openApp({ db, before: true, ran() {}, flowUrl: (await serveFlow(flowAnswer)).url });
  const start = (workflow, idempotencyKey = workflow, more = {}) =>
    engine.runs.start({ workflow, idempotencyKey, ...more });
  await engine.definitions.put({ id: "json", body: DEFINITION });
  for (const { name } of engine.core.catalog.latest()) await start(name);
  await start("json");
  await start("limited", "queued");
  await start("racing", "paused");
  await start("racing", "cancelled");
  await start("racing", "delayed", { delay: "8s", subject: "someone" });
  await engine.runs.signal("long", { event: "early", payload: RICH });
  await sleep(2000);
  await engine.events.publish({ event: "go", key: "json", payload: 7 });
  await engine.runs.pause("paused");
  await engine.runs.cancel("cancelled");
  await sleep(500);
  process.kill(process.pid, "SIGKILL");
}

const keep = (name, bytes) => writeFileSync(join(import.meta.dirname, name), gzipSync(bytes));
const fill = (db) => spawnSync(process.execPath, [import.meta.filename, db], { stdio: "inherit" });

if (process.argv[2]) await fillAndDie(process.argv[2]);

// The dead node's record says which machine it was on, and nothing needs it.
const folder = mkdtempSync(join(tmpdir(), "stepwell-"));
fill(join(folder, "store.db"));
new Sqlite(join(folder, "store.db")).exec("delete from records where space = 'node'; vacuum").close();
keep("sqlite.db.gz", readFileSync(join(folder, "store.db")));
rmSync(folder, { recursive: true });

const cluster = await startPostgres();
fill(cluster.url);
await query(cluster.url, "delete from stepwell.records where space = 'node'");
const dump = execFileSync("pg_dump", ["--no-owner", "--no-privileges", "--inserts", cluster.url], {
  encoding: "utf8",
});
keep("postgres.sql.gz", dump.replace(/^\\.*$/gm, ""));
await cluster.stop();
