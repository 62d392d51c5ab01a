import { once } from "node:events";
import { createServer } from "node:http";
import { repeat, sum, throughput } from "../lib/measure.js";

export const description = "HTTP flows: workload A with the endpoint in another process, and long runs";

const STEPS = 3;
const SECRET = Buffer.from("a secret for the benchmark").toString("base64");
const SLEEP_MS = 30_000;

export default async function (bench) {
  const rows = [];
  const endpoint = bench.process(import.meta.url);
  const url = await endpoint.call("serve");
  const steps = bench.size(9500, 190);
  for (const contender of bench.stepwells()) {
    const measure = async (name, options) =>
      bench.isolated(import.meta.url, name, { ...options, url, db: await bench.store(contender) });
    const { rates, cpuUs } = await measure("workloadA", bench.plan);
    const versus = await bench.peer("A", "restate");
    rows.push(
      { name: "A, as a signed HTTP flow", contender, unit: "steps/s", samples: rates, versus, atLeast: 2 },
      { name: "The engine's CPU time for each of its steps", contender, unit: "µs", samples: cpuUs },
    );
    for (const sleeps of [false, true]) {
      const block = steps / 19;
      const lastOverFirst = async () => {
        const stepsMs = await measure("longRun", { steps, sleeps });
        return sum(stepsMs.slice(-block)) / sum(stepsMs.slice(10, 10 + block));
      };
      rows.push({
        name: `CPU time of the last ${block} of ${steps} steps over the first, ${sleeps ? "with" : "without"} sleeps`,
        ...{ contender, unit: "times", samples: await repeat(bench.plan.rounds, lastOverFirst), atMost: 1.2 },
      });
    }
  }
  return rows;
}

/** Counts up, one step at a time. */
export async function serve() {
  const server = createServer((request, response) => {
    let body = "";
    request.on("data", (chunk) => {
      body += chunk;
    });
    request.on("end", () => {
      const { n, input, state } = JSON.parse(body);
      const counted = { n: (state?.n ?? input.id) + 1 };
      const next = { next: "add", state: counted, sleep: input.sleep ?? undefined };
      response.end(JSON.stringify(n + 1 < input.steps ? next : { done: true, output: counted }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

async function open(db, url, clock) {
  const { createEngine, httpFlow } = await import("../../dist/index.js");
  const workflow = httpFlow({ name: "chain", url, secret: SECRET });
  const engine = await createEngine({ db, clock, workflows: [workflow] });
  async function run(input) {
    const { runId } = await engine.runs.start({ workflow, input });
    const { n } = await engine.runs.wait(runId);
    if (n !== input.id + input.steps) throw new Error(`Wrong output from ${runId}`);
    return runId;
  }
  return { engine, run };
}

export async function workloadA({ db, url, ...plan }) {
  const { engine, run } = await open(db, url);
  const chain = (id) => run({ id, steps: STEPS });
  await throughput({ ...plan, rounds: 0 }, chain);
  let runs = 0;
  const before = process.cpuUsage();
  const rates = await throughput(plan, (id) => chain(id).then(() => runs++));
  const { user, system } = process.cpuUsage(before);
  await engine.close();
  return { rates: rates.map((rate) => rate * STEPS), cpuUs: (user + system) / (runs * STEPS) };
}

/** The engine's CPU milliseconds for each step. The clock jumps over each sleep once it is on disk. */
export async function longRun({ db, url, steps, sleeps }) {
  const { systemClock } = await import("../../dist/engine/runtime.js");
  const { dispatch } = await import("../../dist/engine/dispatch.js");
  const { subscribe } = await import("node:diagnostics_channel");
  let skippedMs = 0;
  const clock = { ...systemClock, now: () => Date.now() + skippedMs };
  const { engine, run } = await open(db, url, clock);
  const { chores } = engine.core;
  const committed = chores.committed.bind(chores);
  chores.committed = (write) => {
    if (!write.records.some(({ space, dueAt }) => space === "timer" && dueAt)) return committed(write);
    skippedMs += SLEEP_MS;
    queueMicrotask(() => dispatch(engine.core, write.run.runId, "tick"));
  };
  const times = [];
  subscribe("undici:request:create", () => {
    const { user, system } = process.cpuUsage();
    times.push((user + system) / 1000);
  });
  const sleep = sleeps ? `${SLEEP_MS / 1000}s` : undefined;
  // Without a warm-up the early steps would be slow, and flatter the late ones.
  await run({ id: 0, steps: Math.min(steps, 3000), sleep });
  times.length = 0;
  await run({ id: 0, steps, sleep });
  await engine.close();
  if (times.length !== steps) throw new Error(`${times.length} calls were made for ${steps} steps.`);
  return times.slice(1).map((time, index) => time - times[index]);
}
