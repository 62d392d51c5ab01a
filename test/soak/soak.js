import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import pg from "pg";
import { query } from "../../scripts/postgres.js";
import { check } from "./check.js";
import { startFleet } from "./fleet.js";
import { openLoad } from "./load.js";

/** Speed has returned when it is at least this share of what it was. */
const RECOVERED = 0.6;

/** Runs go on until there have been `runs` of them and every kind of harm has been done. */
async function underHarm(fleet, load, { runs, inFlight, seed, calmMs, log }) {
  const names = Object.keys(fleet.harms);
  const harms = Object.fromEntries(names.map((name) => [name, 0]));
  const round = fc.tuple(
    fc.shuffledSubarray(names, { minLength: names.length }),
    fc.array(fc.nat(fleet.size - 1), { minLength: names.length, maxLength: names.length }),
  );
  const plan = fc
    .sample(fc.noBias(round), { seed, numRuns: 10_000 })
    .flatMap(([order, nodes]) => order.map((name, index) => [name, nodes[index]]));
  let over = false;
  const driven = load
    .drive(inFlight, (begun) => begun < runs || Object.values(harms).includes(0))
    .then(() => {
      over = true;
    });
  for (const [name, node] of plan) {
    await sleep(calmMs);
    if (over) break;
    log(`${load.finished} runs finished; ${name}${name === "crash" ? " Postgres" : ` node ${node}`}`);
    await fleet.harms[name](node);
    harms[name]++;
  }
  await driven;
  return harms;
}

/** An old snapshot keeps Postgres from clearing dead rows. Gives runs per second before, under and after it. */
async function underOldSnapshot(fleet, load, { snapshotMs, inFlight, log }) {
  const rateOver = async (ms) => {
    const [before, began] = [load.finished, Date.now()];
    await load.drive(inFlight, () => Date.now() < began + ms);
    return Math.round((1000 * (load.finished - before)) / (Date.now() - began));
  };
  const sampleMs = snapshotMs / 10;
  const before = await rateOver(sampleMs);
  const holder = new pg.Client({ connectionString: fleet.url, application_name: "report" });
  await holder.connect();
  await holder.query("begin isolation level repeatable read; select count(*) from books");
  log(`Holding a snapshot for ${snapshotMs / 1000} s`);
  await rateOver(snapshotMs - sampleMs);
  const held = await rateOver(sampleMs);
  const warnings = await load.engine.core.store.warnings();
  if (!warnings.some((warning) => warning.includes('"report"')))
    fleet.errors.push("The health check did not name the old snapshot");
  await holder.end();
  await query(fleet.url, "vacuum");
  const after = await rateOver(sampleMs);
  if (after < RECOVERED * before)
    fleet.errors.push(`Speed did not return: ${before} runs/s before, ${after} after`);
  return { before, held, after, warnings };
}

export async function soak(options) {
  const folder = mkdtempSync(join(tmpdir(), "stepwell-soak-"));
  const effectsFile = join(folder, "effects");
  const fleet = await startFleet({ effectsFile, leaseMs: options.leaseMs });
  let load;
  try {
    load = await openLoad(fleet.clientUrl, fleet.errors);
    const harms = await underHarm(fleet, load, options);
    const snapshot = options.snapshotMs > 0 ? await underOldSnapshot(fleet, load, options) : undefined;
    const { faults, counts } = await check(fleet.url, effectsFile, load.acknowledged);
    return {
      faults: [...fleet.errors, ...faults],
      acknowledged: load.acknowledged.size,
      ...counts,
      harms,
      snapshot,
    };
  } finally {
    await load?.engine.close();
    await fleet.stop();
    rmSync(folder, { recursive: true });
  }
}
