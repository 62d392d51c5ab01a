// npm run soak -- [--runs N] [--seed N] [--in-flight N] [--snapshot SECONDS, more than 60, or 0 for none]
import { parseArgs } from "node:util";
import { soak } from "./soak.js";

const defaults = { runs: 100_000, seed: Date.now() % 1_000_000, "in-flight": 400, snapshot: 300 };
const { values } = parseArgs({
  options: Object.fromEntries(
    Object.entries(defaults).map(([name, value]) => [name, { type: "string", default: `${value}` }]),
  ),
});
const [runs, seed, inFlight, snapshot] = Object.keys(defaults).map((name) => {
  if (!/^\d+$/.test(values[name])) throw new Error(`--${name} takes a whole number.`);
  return Number(values[name]);
});

// Exiting is what ends the nodes and the cluster.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(130));
console.error(`Seed ${seed}`);
const options = {
  runs,
  seed,
  inFlight,
  snapshotMs: snapshot * 1000,
  leaseMs: 6000,
  calmMs: 5000,
  log: console.error,
};
const { faults, ...summary } = await soak(options);
console.log(JSON.stringify({ seed, ...summary, faults: faults.length }, null, 2));
for (const fault of faults.slice(0, 50)) console.log(fault);
process.exit(faults.length > 0 ? 1 : 0);
