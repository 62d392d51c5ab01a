import { repeat, sum } from "../lib/measure.js";

export const description = "A on one Postgres from one, two and three nodes, each with 200 runs in flight";

const contender = "stepwell-postgres";

export default async function (bench) {
  if (!bench.wants(contender)) return [];
  const versus = await bench.peer("A", "dbos");
  const rows = [];
  for (const count of [1, 2, 3]) {
    const db = await bench.postgres();
    const nodes = await repeat(count, () => bench.open(contender, { db }));
    const onAll = (name, plan) => Promise.all(nodes.map((node) => node.call(name, plan)));
    await onAll("warmUp", bench.plan);
    const samples = await repeat(bench.plan.rounds, async () =>
      sum((await onAll("A", { ...bench.plan, rounds: 1, warmUpMs: 0 })).flat()),
    );
    await Promise.all(nodes.map((node) => node.close()));
    rows.push({
      name: count === 1 ? "1 node" : `${count} nodes`,
      contender,
      unit: "steps/s",
      samples,
      versus,
    });
  }
  return rows;
}
