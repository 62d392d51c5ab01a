// What exporting spans, and trimming old runs, take from live work.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { IN_FLIGHT, repeat, saturate, throughput, until, warmed } from "../lib/measure.js";
import { check } from "../lib/programs.js";
import { note } from "../lib/report.js";
import { STEPS_PER_RUN } from "../lib/workloads.js";

export const description = "A while every span is exported, and while old runs are trimmed";

const BATCH = 1000;
/** Projects are swept in order of name, so this one goes before the live runs' own. */
const AGED = "aged";

export default async function (bench) {
  const count = Number(process.env.STEPWELL_BENCH_TRIMMED ?? bench.size(1_000_000, 3 * BATCH));
  if (!(count > 0) || count % BATCH !== 0)
    throw new Error(`Give STEPWELL_BENCH_TRIMMED a multiple of ${BATCH}.`);
  const rows = [];
  for (const contender of bench.stepwells())
    rows.push(await exportRow(bench, contender), ...(await trimRows(bench, contender, count)));
  return rows;
}

async function exportRow(bench, contender) {
  const receiver = bench.process(import.meta.url);
  const measure = async (endpoint) =>
    bench.isolated(import.meta.url, "exporting", {
      db: await bench.store(contender),
      endpoint,
      ...bench.plan,
    });
  const without = await measure();
  const { samples, runs } = await measure(await receiver.call("receive"));
  const spans = await receiver.call("received").finally(receiver.stop);
  if (spans !== runs * (STEPS_PER_RUN + 1)) throw new Error(`${spans} spans arrived from ${runs} runs.`);
  const versus = { name: "no exporter", samples: without.samples };
  return { name: "A, exporting every span", contender, unit: "steps/s", samples, versus, atLeast: 0.5 };
}

async function trimRows(bench, contender, count) {
  const ended = `${count.toLocaleString("en")} ended runs`;
  note(`  ${contender}: filling a store with ${ended}`);
  const db = await bench.store(contender);
  const marks = await bench.isolated(import.meta.url, "fill", { db, count });
  const measure = (retention) =>
    bench.isolated(import.meta.url, "trimming", { db, retention, marks, ...bench.plan });
  const without = await measure(false);
  const { samples, trimmed, seconds } = await measure({ projects: { [AGED]: 1 } });
  if (!bench.quick && (trimmed === 0 || trimmed === count))
    throw new Error(`${trimmed} of ${ended} were trimmed, so A did not run beside the trimming throughout.`);
  const versus = { name: "no retention", samples: without.samples };
  return [
    { name: `A, trimming ${ended}`, contender, unit: "steps/s", samples, versus, atLeast: 0.7 },
    { name: "Runs trimmed meanwhile", contender, unit: "runs/s", samples: trimmed / seconds },
  ];
}

let spans = 0;

/** Counts spans by an attribute that each has once. Decoding them would take the engine's second core. */
export async function receive() {
  const server = createServer(async (request, response) => {
    const body = await buffer(request);
    spans += body.toString("latin1").split("stepwell.run_id").length - 1;
    response.end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

export const received = () => spans;

const openEngine = async (options) => (await import("../contenders/stepwell.js")).openEngine(options);

const startOf = (id) => ({ workflow: "chain", input: { id, steps: STEPS_PER_RUN } });

async function shortRun({ runs }, id) {
  const start = startOf(id);
  check("chain", start.input, await runs.wait((await runs.start(start)).runId));
}

/** A round lasts until the receiver has its last span, so a backlog cannot pass for speed. */
export async function exporting({ db, endpoint, rounds, roundMs }) {
  for (const name of Object.keys(process.env)) if (name.startsWith("OTEL_")) delete process.env[name];
  if (endpoint) process.env.OTEL_EXPORTER_OTLP_ENDPOINT = endpoint;
  const engine = await openEngine({ db });
  let runs = 0;
  const samples = await warmed(rounds, async () => {
    const startMs = performance.now();
    const more = () => performance.now() - startMs < roundMs;
    const made = await saturate(IN_FLIGHT, more, (id) => shortRun(engine, id));
    await until(async () => (await engine.core.store.scan({ space: "outbox", limit: 1 })).length === 0);
    runs += made;
    return (made * STEPS_PER_RUN * 1000) / (performance.now() - startMs);
  });
  await engine.close();
  return { samples, runs };
}

/** Ends `count` runs through the public API, and returns the first of each batch. */
export async function fill({ db, count }) {
  const engine = await openEngine({ db });
  const { runs } = engine.project(AGED);
  const marks = await repeat(count / BATCH, async () => {
    const started = await runs.startMany(Array.from({ length: BATCH }, (_, id) => startOf(id)));
    await Promise.all(started.map(({ runId }) => runs.wait(runId)));
    return started[0].runId;
  });
  await engine.close();
  return marks;
}

/** `trimmed` is right to within a batch. */
export async function trimming({ db, retention, marks, ...plan }) {
  const engine = await openEngine({ db, retention });
  const startMs = performance.now();
  const perSecond = await throughput(plan, (id) => shortRun(engine, id));
  const seconds = (performance.now() - startMs) / 1000;
  const loaded = await Promise.all(marks.map((runId) => engine.core.reader.load(runId)));
  await engine.close();
  const trimmed = BATCH * loaded.filter(({ state }) => state.seq === 0).length;
  return { samples: perSecond.map((runs) => runs * STEPS_PER_RUN), trimmed, seconds };
}
