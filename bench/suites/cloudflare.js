import { repeat, throughput } from "../lib/measure.js";
import { check, PROGRAMS } from "../lib/programs.js";

export const description = "Workload A written as a Cloudflare class, beside the same written for Stepwell";

const STEPS = 3;

export default async function (bench) {
  const rows = [];
  for (const contender of bench.stepwells()) {
    const round = async (style) => {
      const options = { ...bench.plan, rounds: 1, style, db: await bench.store(contender) };
      return (await bench.isolated(import.meta.url, "workloadA", options))[0];
    };
    // They take turns, so that a machine that drifts favours neither.
    const pairs = await repeat(bench.plan.rounds, async () => [
      await round("cloudflare"),
      await round("native"),
    ]);
    rows.push({
      ...{ name: "A, as a Cloudflare class", contender, unit: "steps/s", atLeast: 0.9 },
      samples: pairs.map(([adapted]) => adapted),
      versus: { name: "defineWorkflow", samples: pairs.map(([, native]) => native) },
    });
  }
  return rows;
}

export async function workloadA({ db, style, ...plan }) {
  const { createEngine, defineWorkflow } = await import("../../dist/index.js");
  const { fromEntrypoint, WorkflowEntrypoint } = await import("../../dist/cloudflare/index.js");
  const run = (steps, input) => PROGRAMS.chain.run({ step: (name, body) => steps.do(name, body) }, input);
  class Chain extends WorkflowEntrypoint {
    run(event, step) {
      return run(step, event.payload);
    }
  }
  const workflow =
    style === "native" ? defineWorkflow({ meta: { name: "Chain" }, run }) : fromEntrypoint(Chain);
  const engine = await createEngine({ db, workflows: [workflow] });
  const rates = await throughput(plan, async (id) => {
    const input = { id, steps: STEPS };
    const { runId } = await engine.runs.start({ workflow, input });
    check("chain", input, await engine.runs.wait(runId));
  });
  await engine.close();
  return rates.map((rate) => rate * STEPS);
}
