// Counts taken from outside the contender: by strace, by a proxy, and by Postgres itself.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { query } from "../../scripts/postgres.js";
import { IN_FLIGHT, until } from "../lib/measure.js";
import { CONTENDERS } from "../lib/names.js";
import { STEPS_PER_RUN } from "../lib/workloads.js";

export const description = "Syncs, round trips and WAL bytes for 3-step runs";

const COUNTED = ["stepwell-sqlite", "floor-sqlite", "stepwell-postgres", "dbos", "floor-postgres"];

const COSTS = {
  syncs: { name: "Syncs per run", unit: "syncs", perRun: 1 },
  roundTrips: { name: "Round trips per step", unit: "trips", perRun: STEPS_PER_RUN },
  walBytes: { name: "WAL per step", unit: "bytes", perRun: STEPS_PER_RUN },
};

export default async function (bench) {
  const loads = [
    { label: "one run at a time", inFlight: 1, count: bench.size(300, 20) },
    { label: `${IN_FLIGHT} in flight`, inFlight: IN_FLIGHT, count: bench.size(4000, 400) },
  ];
  const rows = [];
  for (const contender of COUNTED.filter((name) => bench.wants(name))) {
    const countCosts = CONTENDERS[contender].store === "postgres" ? onPostgres : onSqlite;
    const measure = (load) =>
      countCosts(bench, async (options) => {
        const opened = await bench.open(contender, options);
        await opened.call("shortRuns", load);
        await opened.close();
      });
    // What opening and closing a store costs is taken off.
    const base = await measure({ inFlight: 1, count: 0 });
    for (const load of loads) {
      for (const [cost, total] of Object.entries(await measure(load))) {
        const { name, unit, perRun } = COSTS[cost];
        rows.push({
          name: `${name}, ${load.label}`,
          contender,
          unit,
          samples: (total - base[cost]) / load.count / perRun,
        });
      }
    }
  }
  return rows.sort((a, b) => a.name.localeCompare(b.name));
}

async function onSqlite(bench, work) {
  const log = join(bench.folder(), "syncs");
  const strace = ["-f", "--seccomp-bpf", "-e", "trace=fsync,fdatasync", "-o", log];
  if (spawnSync("strace", [...strace, "true"]).status !== 0) {
    bench.skipped.add("Syncs on SQLite, because strace is missing or may not trace here.");
    return {};
  }
  await work({ wrapper: ["strace", ...strace] });
  return { syncs: [...readFileSync(log, "utf8").matchAll(/ f(data)?sync\(/g)].length };
}

async function onPostgres(bench, work) {
  const db = await bench.postgres();
  const before = await walTotals(db);
  const proxy = await countingProxy(db);
  await work({ db: proxy.url }).finally(proxy.close);
  const after = await walTotals(db);
  const costs = { roundTrips: proxy.roundTrips(), walBytes: after.bytes - before.bytes };
  if (after.syncs !== null) return { ...costs, syncs: after.syncs - before.syncs };
  bench.skipped.add("Syncs on Postgres, because this version's pg_stat_wal does not count them.");
  return costs;
}

async function walTotals(db) {
  // A backend may hold back its statistics until it exits.
  const others =
    "SELECT FROM pg_stat_activity WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()";
  await until(async () => (await query(db, others)).length === 0);
  const [totals] = await query(
    db,
    `SELECT (pg_current_wal_insert_lsn() - '0/0')::float8 AS bytes, (to_jsonb(wal) ->> 'wal_sync')::float8 AS syncs
     FROM pg_stat_wal wal`,
  );
  return totals;
}

/** Stands before the database, and counts each time that the server answers a client. */
async function countingProxy(db) {
  const url = new URL(db);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  let roundTrips = 0;
  const proxy = createServer({ noDelay: true }, (client) => {
    const server = connect(target);
    let isAsking = false;
    client.on("data", () => {
      isAsking = true;
    });
    server.on("data", () => {
      if (isAsking) roundTrips++;
      isAsking = false;
    });
    // A broken connection is the contender's to report.
    pipeline(client, server, client, () => {});
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  url.port = proxy.address().port;
  return { url: url.href, roundTrips: () => roundTrips, close: () => void proxy.close() };
}
