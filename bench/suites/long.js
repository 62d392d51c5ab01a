import { repeat, sum, timed, until } from "../lib/measure.js";

export const description = "Long runs: the cost of a step as the history grows, and of a cold resume";

const count = (value) => value.toLocaleString("en");

export default async function (bench) {
  const flatSteps = bench.size(100_000, 1000);
  const replaySteps = bench.size(10_000, 200);
  const signals = bench.size(2000, 40);
  const rows = [];

  for (const contender of bench.stepwells()) {
    /** For each round: what each step of a run cost, then its resumption by a new process. */
    const measure = (input) =>
      repeat(bench.plan.rounds, async () => {
        const db = await bench.store(contender);
        const { runId, stepsMs } = await bench.isolated(import.meta.url, "runAndPark", { db, input });
        return { stepsMs, resumeMs: await bench.isolated(import.meta.url, "resume", { db, runId, input }) };
      });
    const add = (name, unit, samples, target) => rows.push({ name, contender, unit, samples, ...target });
    const resumeMs = (rounds) => rounds.map((round) => round.resumeMs);
    const totalMs = (rounds) => rounds.map(({ stepsMs }) => sum(stepsMs));
    const lastOver = (rounds, size, start) =>
      rounds.map(({ stepsMs }) => sum(stepsMs.slice(-size)) / sum(stepsMs.slice(start, start + size)));

    const flat = await measure({ steps: flatSteps });
    const block = flatSteps / 100;
    add(`${count(flatSteps)} steps in a row`, "ms", totalMs(flat));
    add(
      `Its last ${count(block)} steps over its second ${count(block)}`,
      "times",
      lastOver(flat, block, block),
      { atMost: 1.2 },
    );
    add("Its cold resume", "ms", resumeMs(flat));

    const replay = await measure({ steps: replaySteps });
    const running = { name: "running it", samples: totalMs(replay) };
    add(`Replay of ${count(replaySteps)} steps`, "ms", resumeMs(replay), { versus: running, atLeast: 10 });

    const talk = await measure({ steps: signals, isSignalled: true });
    const part = signals / 20;
    add(`${count(signals)} rounds of signal and step`, "ms", totalMs(talk));
    add(`Its last ${part} rounds over its first ${part}`, "times", lastOver(talk, part, 0), { atMost: 2 });
    add("Its cold resume", "ms", resumeMs(talk));
  }
  return rows;
}

/** An engine with one workflow, which counts up in steps and then waits for a last signal. */
async function open(db, { onEnter, onStep }) {
  const { createEngine, defineWorkflow } = await import("../../dist/index.js");
  const workflow = defineWorkflow({
    meta: { name: "long" },
    async run(wf, { steps, isSignalled }) {
      onEnter?.();
      let total = 0;
      for (let index = 0; index < steps; index++) {
        const more = isSignalled ? (await wf.waitForEvent("next", { type: "next" })).payload : 1;
        const result = await wf.do("add", () => {
          onStep();
          return { n: total + more };
        });
        total = result.n;
      }
      await wf.waitForEvent("end", { type: "end" });
      return total;
    },
  });
  return createEngine({ db, workflows: [workflow] });
}

export async function runAndPark({ db, input }) {
  let onStep;
  const engine = await open(db, { onStep: () => onStep() });

  async function drive({ steps, isSignalled }) {
    const times = [performance.now()];
    let wake;
    const reach = (step) =>
      new Promise((resolve) => {
        wake = () => times.length > step && resolve();
        wake();
      });
    onStep = () => {
      times.push(performance.now());
      wake?.();
    };
    const { runId } = await engine.runs.start({ workflow: "long", input: { steps, isSignalled } });
    for (let step = 1; isSignalled && step <= steps; step++) {
      await Promise.all([engine.runs.signal(runId, { event: "next", payload: 1 }), reach(step)]);
    }
    await reach(steps);
    await until(async () => (await engine.runs.get(runId)).run.phase === "waiting");
    return { runId, stepsMs: times.slice(1).map((time, index) => time - times[index]) };
  }

  // Without a warm-up the early steps would be slow, and flatter the late ones.
  await drive({ ...input, steps: Math.min(input.steps, 3000) });
  const parked = await drive(input);
  await engine.close();
  if (parked.stepsMs.length !== input.steps)
    throw new Error(`${parked.stepsMs.length} of ${input.steps} steps ran.`);
  return parked;
}

/** The milliseconds from the last signal to the result, in a process that has never seen the run. */
export async function resume({ db, runId, input }) {
  let [entries, steps, output] = [0, 0];
  const engine = await open(db, { onEnter: () => entries++, onStep: () => steps++ });
  if (entries > 0) throw new Error("The replay began before it could be timed.");
  const resumeMs = await timed(async () => {
    await engine.runs.signal(runId, { event: "end" });
    output = await engine.runs.wait(runId);
  });
  await engine.close();
  if (output !== input.steps || steps > 0)
    throw new Error(`The replay gave ${output} and ran ${steps} steps again.`);
  return resumeMs;
}
