import { repeat, sum, throughput, timed } from "../lib/measure.js";

export const description = "JSON workflows: short runs, and how a foreach grows with its items";

export default async function (bench) {
  const items = bench.size(10_000, 500);
  const rows = [];
  for (const contender of bench.stepwells()) {
    const call = async (name, more) =>
      bench.isolated(import.meta.url, name, { db: await bench.store(contender), ...more });
    const add = (name, unit, samples, target) => rows.push({ name, contender, unit, samples, ...target });
    add("Runs of three tasks, worker in process", "steps/s", await call("shortRuns", bench.plan));
    for (const concurrency of [100, undefined]) {
      const rounds = await repeat(bench.plan.rounds, () => call("growth", { items, concurrency }));
      const overTenth = (field) => rounds.map(({ large, small }) => large[field] / small[field] / 10);
      const name = `foreach over ${items.toLocaleString("en")} items, ${concurrency ?? "all"} at once`;
      add(
        name,
        "ms",
        rounds.map(({ large }) => large.ms),
      );
      add("Its time per item over that of a tenth as many", "times", overTenth("ms"), { atMost: 1.3 });
      add("Its journal per item over that of a tenth as many", "times", overTenth("bytes"), { atMost: 1.3 });
    }
  }
  return rows;
}

/** An engine that holds `body` as "flow", with a worker that adds one to each task's input. */
async function open(db, body) {
  const { createEngine } = await import("../../dist/index.js");
  const { Tasks } = await import("../../dist/engine/tasks/tasks.js");
  const engine = await createEngine({ db });
  await engine.definitions.put({ id: "flow", body });
  const tasks = new Tasks(engine.core, 30_000);
  const stop = new AbortController();
  const work = async () => {
    while (!stop.signal.aborted) {
      const leases = await tasks.claim("default", {
        workerId: "bench",
        max: 100,
        waitMs: 1000,
        signal: stop.signal,
      });
      await Promise.all(
        leases.map(({ leaseId, input }) => tasks.complete("default", leaseId, { output: input + 1 })),
      );
    }
  };
  const working = Promise.all([work(), work()]);
  const close = async () => {
    stop.abort();
    await working;
    await engine.close();
  };
  return { engine, close };
}

const add = (id, input) => ({ id, kind: "task", type: "add", input });

export async function shortRuns({ db, ...plan }) {
  const steps = [add("a", "${input}"), add("b", "${steps.a.output}"), add("c", "${steps.b.output}")];
  const { engine, close } = await open(db, { steps });
  const runs = await throughput(plan, async (n) => {
    const { runId } = await engine.runs.start({ workflow: "flow", input: n });
    if ((await engine.runs.wait(runId)) !== n + 3) throw new Error(`Wrong output from ${runId}`);
  });
  await close();
  return runs.map((rate) => rate * steps.length);
}

export async function growth({ db, items, concurrency }) {
  const each = { id: "each", kind: "foreach", over: "input", concurrency, body: add("one", "${item}") };
  const { engine, close } = await open(db, { steps: [each] });
  async function measure(length) {
    const input = Array.from({ length }, (_, index) => index);
    let [runId, outputs] = [];
    const ms = await timed(async () => {
      ({ runId } = await engine.runs.start({ workflow: "flow", input }));
      outputs = await engine.runs.wait(runId);
    });
    if (!input.every((n) => outputs[n] === n + 1)) throw new Error(`Wrong output from ${runId}`);
    const { chunks } = await engine.core.reader.journal({ runId, from: 0 });
    return { ms, bytes: sum(chunks.map(({ text }) => text.length)) };
  }
  // Without a warm-up the small run would be slow, and flatter the large one.
  await measure(items / 5);
  const result = { small: await measure(items / 10), large: await measure(items) };
  await close();
  return result;
}
