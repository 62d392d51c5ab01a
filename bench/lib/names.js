/** Who can be measured: the module in contenders/ that drives each, and the store that it is given. */
export const CONTENDERS = {
  "stepwell-sqlite": { module: "stepwell", store: "sqlite" },
  "stepwell-postgres": { module: "stepwell", store: "postgres" },
  restate: { module: "restate", store: "folder", isPeer: true, callsOut: true },
  dbos: { module: "dbos", store: "postgres", isPeer: true },
  "openworkflow-sqlite": { module: "openworkflow", store: "sqlite", isPeer: true },
  "openworkflow-postgres": { module: "openworkflow", store: "postgres", isPeer: true },
  "floor-sqlite": { module: "floor-sqlite", store: "sqlite" },
  "floor-postgres": { module: "floor-postgres", store: "postgres" },
};

export const PEERS = Object.keys(CONTENDERS).filter((name) => CONTENDERS[name].isPeer);

export const STEPWELLS = ["stepwell-sqlite", "stepwell-postgres"];

/** What every contender is measured on; workloads.js holds the code. */
export const WORKLOADS = {
  A: { name: "A: 3-step runs, 200 in flight", unit: "steps/s" },
  B: { name: "B: one 3-step run, p50", unit: "ms" },
  C: { name: "C: 1,000 steps in a row", unit: "ms" },
  D: { name: "D: 1,000 steps at once", unit: "ms" },
  E: { name: "E: signal to result, p50", unit: "ms" },
};
