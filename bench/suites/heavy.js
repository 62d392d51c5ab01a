import { WORKLOADS } from "../lib/names.js";

export const description = "A and B with a slow disk, and with large results";

const CONDITIONS = [
  { label: "5 ms added to each commit", options: { commitDelayMs: 5 } },
  { label: "100 KB results", bytes: 100_000 },
];

export default async function (bench) {
  const rows = [];
  for (const { label, options, bytes } of CONDITIONS) {
    for (const contender of bench.stepwells()) {
      const opened = await bench.open(contender, options);
      for (const workload of ["A", "B"]) {
        const { name, unit } = WORKLOADS[workload];
        const samples = await opened.call(workload, { ...bench.plan, bytes });
        rows.push({ name: `${name}; ${label}`, contender, unit, samples });
      }
      await opened.close();
    }
  }
  return rows;
}
