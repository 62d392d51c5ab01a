// A turn against a plain step, and late turns against early ones, with a scripted agent.
import { repeat } from "../lib/measure.js";

export const description = "What an agent's turn costs, early and late in a conversation";

/** Turns timed around each point. */
const WINDOW = 50;

export default async function (bench) {
  const rows = [];
  const count = bench.size(5000, 200);
  for (const contender of bench.stepwells()) {
    const db = await bench.store(contender);
    const rounds = await bench.isolated(import.meta.url, "turns", { db, count, rounds: bench.plan.rounds });
    const of = (figure) => rounds.map(figure);
    rows.push(
      { contender, name: "A turn", unit: "ms", samples: of(({ turn }) => turn.all) },
      {
        contender,
        name: "A turn, in plain steps",
        unit: "steps",
        samples: of(({ turn, step }) => turn.all / step.all),
        atMost: 3,
      },
      {
        contender,
        name: `Turn ${count} over turn 50`,
        unit: "times",
        samples: of(({ turn }) => turn.late / turn.early),
        atMost: 1,
      },
    );
  }
  return rows;
}

export async function turns({ db, count, rounds }) {
  const { z } = await import("zod");
  const { createEngine, defineWorkflow } = await import("../../dist/index.js");
  const { answer, scripted } = await import("../../dist/testing/index.js");
  const schema = z.object({ n: z.number() });
  let times;
  const series = defineWorkflow({
    meta: { name: "series" },
    async run(wf, kind) {
      const agent = await wf.agents.open({ key: "echo", runtime: "echo" });
      const turn = async (n) =>
        (await agent.run({ prompt: String(n), schema, timeout: "10m" })).outcome.value;
      for (let n = 0; n <= count + WINDOW / 2; n++) {
        times.push(performance.now());
        const result = await (kind === "turn" ? turn(n) : wf.do("echo", () => ({ n })));
        if (result?.n !== n) throw new Error(`Wrong result from ${kind} ${n}`);
      }
    },
  });
  const echo = scripted(answer(({ prompt }) => ({ n: Number(prompt) })));
  const engine = await createEngine({ db, workflows: [series], agents: { echo } });
  const measure = async (kind) => {
    times = [];
    await engine.runs.wait((await engine.runs.start({ workflow: series, input: kind })).runId);
    const around = (n) => (times[n + WINDOW / 2] - times[n - WINDOW / 2]) / WINDOW;
    return { all: (times[count] - times[0]) / count, early: around(50), late: around(count) };
  };
  const round = async () => ({ step: await measure("step"), turn: await measure("turn") });
  await round();
  const samples = await repeat(rounds, round);
  await engine.close();
  return samples;
}
