import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { repeat, until } from "../lib/measure.js";

export const description = "200 runs of ten 50 ms steps, killed halfway with SIGKILL and restarted at once";

const RUNS = 200;
const STEPS = 10;
const STEP_MS = 50;

export default async function (bench) {
  const rows = [];
  for (const contender of bench.stepwells()) {
    const rounds = await repeat(bench.plan.rounds, async () => {
      const options = { db: await bench.store(contender), effects: join(bench.folder(), "effects") };
      const first = bench.process(import.meta.url);
      const runIds = await first.call("runHalfway", options);
      await first.kill();
      // The clock includes starting Node and loading the engine.
      const killedAt = Date.now();
      const { firstStepAt, finishedAt } = await bench.isolated(import.meta.url, "finish", {
        ...options,
        runIds,
      });
      checkEffects(options.effects);
      return { stepMs: firstStepAt - killedAt, finishMs: finishedAt - killedAt };
    });
    rows.push(
      {
        name: "Steps run again after",
        contender,
        unit: "ms",
        samples: rounds.map((round) => round.stepMs),
        atMost: 1000,
      },
      {
        name: "All runs have finished after",
        contender,
        unit: "ms",
        samples: rounds.map((round) => round.finishMs),
      },
    );
  }
  return rows;
}

/** Every step ran, and no run repeated more than the one step that it had in flight. */
function checkEffects(file) {
  const stepsByRun = Array.from({ length: RUNS }, () => []);
  for (const line of readFileSync(file, "utf8").trimEnd().split("\n")) {
    const [id, step] = line.split(" ").map(Number);
    stepsByRun[id].push(step);
  }
  for (const [id, steps] of stepsByRun.entries()) {
    const isInOrder = steps.every((step, index) => index === 0 || step >= steps[index - 1]);
    if (!isInOrder || new Set(steps).size !== STEPS || steps.length > STEPS + 1) {
      throw new Error(`Run ${id} ran these steps: ${steps}.`);
    }
  }
}

async function open({ db, effects }, onStep) {
  const { createEngine, defineWorkflow } = await import("../../dist/index.js");
  const workflow = defineWorkflow({
    meta: { name: "slow" },
    async run(wf, id) {
      let total = id;
      for (let step = 0; step < STEPS; step++) {
        total = await wf.do(`step-${step}`, () => {
          onStep();
          appendFileSync(effects, `${id} ${step}\n`);
          return sleep(STEP_MS, total + 1);
        });
      }
      return total;
    },
  });
  return createEngine({ db, workflows: [workflow] });
}

export async function runHalfway(options) {
  let begun = 0;
  const engine = await open(options, () => begun++);
  const runs = await Promise.all(
    Array.from({ length: RUNS }, (_, id) => engine.runs.start({ workflow: "slow", input: id })),
  );
  await until(() => begun >= (RUNS * STEPS) / 2);
  return runs.map((run) => run.runId);
}

export async function finish({ runIds, ...options }) {
  let firstStepAt;
  const engine = await open(options, () => {
    firstStepAt ??= Date.now();
  });
  const outputs = await Promise.all(runIds.map((runId) => engine.runs.wait(runId)));
  const finishedAt = Date.now();
  await engine.close();
  if (outputs.some((output, id) => output !== id + STEPS)) throw new Error(`Wrong outputs: ${outputs}.`);
  return { firstStepAt, finishedAt };
}
