import { CONTENDERS, STEPWELLS, WORKLOADS } from "../lib/names.js";

export const description = "Workloads A to E, beside the peers and the floors";

const MEMORY_LIMIT_MB = 250;

// A target without `peer` is against the best of them.
const bestPeer = (atLeast) => ({ atLeast });
const halfOf = (floor) => ({ peer: floor, atLeast: 0.5, isAim: true });
const sqliteLatency = [bestPeer(2), { peer: "floor-sqlite", atLeast: 1 / 1.5, isAim: true }];
const postgresLatency = [{ peer: "dbos", atLeast: 1.5 }];

const TARGETS = {
  "stepwell-sqlite": {
    A: [{ peer: "restate", atLeast: 10 }, halfOf("floor-sqlite")],
    B: sqliteLatency,
    C: sqliteLatency,
    D: [bestPeer(10)],
    E: sqliteLatency,
  },
  "stepwell-postgres": {
    A: [{ peer: "dbos", atLeast: 10 }, halfOf("floor-postgres")],
    B: postgresLatency,
    D: [bestPeer(10)],
    E: postgresLatency,
  },
};

export default async function (bench) {
  const measured = [];
  for (const contender of Object.keys(CONTENDERS)) {
    measured.push([contender, await bench.figures(contender, bench.workloads)]);
  }

  const rows = [];
  for (const workload of bench.workloads) {
    for (const [contender, { [workload]: samples }] of measured) {
      if (!samples) continue;
      for (const { peer, ...target } of TARGETS[contender]?.[workload] ?? [{}]) {
        rows.push({
          ...WORKLOADS[workload],
          contender,
          samples,
          versus: await bench.peer(workload, peer),
          ...target,
        });
      }
    }
  }
  for (const [contender, { memory }] of measured) {
    if (!memory) continue;
    const atMost = STEPWELLS.includes(contender) ? MEMORY_LIMIT_MB : undefined;
    rows.push({
      name: "Peak memory under A, without Postgres",
      unit: "MB",
      contender,
      samples: memory,
      atMost,
    });
  }
  return rows;
}
