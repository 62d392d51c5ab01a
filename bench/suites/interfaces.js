// Each feature by each way to reach it, on two stores: one of the usual size, and one ten times that.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { repeat } from "../lib/measure.js";
import { note } from "../lib/report.js";

export const description = "Every feature through every interface, at its usual size and ten times that";

/** The most that ten times the size may cost: for a job that grows with it, and for one that does not. */
const LINEAR = 15;
const FLAT = 3;

export default async function (bench) {
  const rows = [];
  for (const contender of bench.stepwells()) {
    note(`  ${contender}`);
    const { own, wrong } = await bench.isolated(import.meta.url, "measure", {
      dbs: await repeat(2, () => bench.store(contender)),
      target:
        contender === "stepwell-sqlite" && bench.wants("stepwell-postgres")
          ? await bench.postgres()
          : undefined,
      folder: bench.folder(),
      scales: bench.size([1, 10], [1, 1]),
      rounds: bench.plan.rounds,
      pattern: bench.rows,
    });
    // One wrong row fails the command, and does not cost the figures of the rest.
    for (const message of wrong) note(`Failed: ${message}`);
    if (wrong.length > 0) process.exitCode = 1;
    rows.push(...own.map((row) => ({ ...row, contender, unit: "ms" })));
  }
  // Each row of one store is followed by the same of the other.
  const names = [...new Set(rows.map(({ name }) => name))];
  return names.flatMap((name) => rows.filter((row) => row.name === name));
}

export async function measure({ dbs, target, folder, scales, rounds, pattern }) {
  const { FEATURES } = await import("../interfaces/features.js");
  const { Site } = await import("../interfaces/site.js");
  const { SURFACES } = await import("../interfaces/surfaces.js");
  const sites = await repeat(2, (index) =>
    Site.open(dbs[index], scales[index], mkdirSync(join(folder, String(index)), { recursive: true }), target),
  );
  const rows = [];
  const wrong = [];
  for (const feature of FEATURES.filter(({ applies }) => applies?.(sites[0]) ?? true)) {
    const [usual, counted] = feature.size;
    for (const [surface, { way, time }] of Object.entries(SURFACES)) {
      const name = `${feature.name} (${usual.toLocaleString("en")} ${counted}): ${surface}`;
      if (!feature[way] || !pattern.test(name)) continue;
      const once = async (index) => {
        const site = sites[index];
        const size = usual * site.scale;
        const given = await feature.given?.(site, size);
        await site.quiet();
        return time(site, feature, given, size).finally(() => site.quiet());
      };
      try {
        // A command has a process of its own, so there is nothing to warm up.
        if (way !== "cli") await once(0);
        // The two alternate, so that a drift in the machine's speed falls on both.
        const pairs = await repeat(rounds, () => repeat(2, once));
        const [samples, tenfold] = [0, 1].map((index) => pairs.map((pair) => pair[index]));
        rows.push({ name, samples, tenfold, atMost: feature.linear ? LINEAR : FLAT });
      } catch (cause) {
        wrong.push(`${name}: ${cause.message}`);
      }
    }
  }
  for (const site of sites) await site.close();
  return { own: rows, wrong };
}
