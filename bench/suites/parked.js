import { setTimeout as sleep } from "node:timers/promises";
import { repeat, until } from "../lib/measure.js";
import { check } from "../lib/programs.js";
import { note } from "../lib/report.js";

export const description = "A store full of runs that wait for a signal";

const BATCH = 1000;

export default async function (bench) {
  const count = bench.size(1_000_000, 2 * BATCH);
  const parked = `${count.toLocaleString("en")} parked runs`;
  const rows = [];

  for (const contender of bench.stepwells()) {
    note(`  ${contender}: filling a store with ${parked}`);
    const db = await bench.store(contender);
    const sample = await bench.isolated(import.meta.url, "fill", { db, count });
    const idleMs = bench.size(10_000, 300);
    const { memoryMb, cpuPercent } = await bench.isolated(import.meta.url, "idle", { db, idleMs, sample });

    // Their rounds alternate, so that a drift in the machine's speed falls on both.
    const [full, empty] = [await bench.open(contender, { db }), await bench.open(contender)];
    for (const opened of [full, empty]) await opened.call("warmUp", bench.plan);
    const round = async (opened) => (await opened.call("A", { ...bench.plan, rounds: 1, warmUpMs: 0 }))[0];
    const pairs = await repeat(bench.plan.rounds, async () => ({
      full: await round(full),
      empty: await round(empty),
    }));
    await Promise.all([full.close(), empty.close()]);

    const versus = { name: "an empty store", samples: pairs.map((pair) => pair.empty) };
    rows.push(
      {
        name: `A beside ${parked}`,
        contender,
        unit: "steps/s",
        samples: pairs.map((pair) => pair.full),
        versus,
        atLeast: 0.8,
      },
      {
        name: "Resident memory of a new, idle process",
        contender,
        unit: "MB",
        samples: memoryMb,
        atMost: 150,
      },
      { name: "Its use of one core", contender, unit: "%", samples: cpuPercent, atMost: 1 },
    );
  }
  return rows;
}

/** Parks `count` runs through the public API, and returns one from each batch. */
export async function fill({ db, count }) {
  const { openEngine } = await import("../contenders/stepwell.js");
  const engine = await openEngine({ db });
  const isParked = async (runId) => (await engine.runs.get(runId)).run.phase === "waiting";
  const sample = await repeat(count / BATCH, async (batch) => {
    const starts = Array.from({ length: BATCH }, (_, index) => ({
      workflow: "gate",
      input: { id: batch * BATCH + index },
    }));
    const runs = await engine.runs.startMany(starts);
    if (new Set(runs.map((run) => run.runId)).size !== BATCH) throw new Error("Some runs were not started.");
    const { runId, input } = runs.at(-1);
    await until(() => isParked(runId));
    return { runId, input };
  });
  for (const filter of [
    { phase: "queued" },
    { phase: "working" },
    { phase: "blocked" },
    { status: "failed" },
  ]) {
    await until(async () => (await engine.runs.list({ ...filter, limit: 1 })).runs.length === 0);
  }
  await engine.close();
  return sample;
}

export async function idle({ db, idleMs, sample }) {
  const { openEngine, SIGNAL } = await import("../contenders/stepwell.js");
  const engine = await openEngine({ db });
  // Start-up leaves work for the compiler and the collector, which is not the cost of idling.
  await sleep(idleMs);
  const [before, startMs] = [process.cpuUsage(), performance.now()];
  await sleep(idleMs);
  const { user, system } = process.cpuUsage(before);
  const cpuPercent = (100 * (user + system)) / 1000 / (performance.now() - startMs);
  const memoryMb = process.memoryUsage.rss() / 1e6;

  // The figures count only if the runs can still be woken.
  for (const { runId, input } of sample) {
    await engine.runs.signal(runId, { event: SIGNAL, payload: { n: input.id } });
    check("gate", input, await engine.runs.wait(runId));
  }
  await engine.close();
  return { memoryMb, cpuPercent };
}
