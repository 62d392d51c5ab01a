// What tracing, exporting spans, and trimming old runs take from live work.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { IN_FLIGHT, repeat, saturate, until } from "../lib/measure.js";
import { check } from "../lib/programs.js";
import { note } from "../lib/report.js";
import { STEPS_PER_RUN } from "../lib/workloads.js";

export const description = "A without tracing, while every span is exported, and while old runs are trimmed";

const BATCH = 1000;
/** Projects are swept in order of name, so this one goes before the live runs' own. */
const AGED = "aged";
const STEADY_WINDOW_MS = 1000;
/** `--rows` picks among them. */
const PARTS = { tracing: tracingRows, steady: steadyRows, backlog: backlogRows };

export default async function (bench) {
  const count = Number(process.env.STEPWELL_BENCH_TRIMMED ?? bench.size(1_000_000, 3 * BATCH));
  if (!(count > 0) || count % BATCH !== 0)
    throw new Error(`Give STEPWELL_BENCH_TRIMMED a multiple of ${BATCH}.`);
  const rows = [];
  for (const contender of bench.stepwells()) {
    for (const [name, measure] of Object.entries(PARTS))
      if (bench.rows.test(name)) rows.push(...(await measure(bench, contender, count)));
  }
  return rows;
}

/** A node in a process of its own, on a new store unless `options.db` names one. */
async function startNode(bench, contender, options = {}) {
  const node = bench.process(import.meta.url);
  await node.call("open", { ...options, db: options.db ?? (await bench.store(contender)) });
  await node.call("round", bench.plan.warmUpMs);
  return { ...node, close: () => node.call("close").finally(node.stop) };
}

const roundsOf = (bench, node) => repeat(bench.plan.rounds, () => node.call("round", bench.plan.roundMs));
const rowOf = (name, contender, samples, versus, atLeast) => ({
  name,
  contender,
  unit: "steps/s",
  samples,
  versus,
  atLeast,
});

async function tracingRows(bench, contender) {
  const receiver = bench.process(import.meta.url);
  const { rounds, roundMs } = bench.plan;
  const plain = await startNode(bench, contender);
  const exporting = await startNode(bench, contender, { endpoint: await receiver.call("receive") });
  // Rounds alternate, so that a drift in the machine's speed falls on both sides.
  const inTurn = async (count, ...sides) => {
    const samples = await repeat(count, () => repeat(sides.length, (index) => sides[index]()));
    return sides.map((_, index) => samples.map((pair) => pair[index]));
  };
  const round = (node, name, ms) => () => node.call(name, ms);
  const [unexported, exported] = await inTurn(
    rounds,
    round(plain, "round", roundMs),
    round(exporting, "round", roundMs),
  );
  const runs = await exporting.close();
  const spans = await receiver.call("received").finally(receiver.stop);
  if (spans !== runs * (STEPS_PER_RUN + 1)) throw new Error(`${spans} spans arrived from ${runs} runs.`);
  const [untraced, traced] = await inTurn(
    8 * rounds,
    round(plain, "untracedRound", roundMs / 8),
    round(plain, "round", roundMs / 8),
  );
  await plain.close();
  return [
    rowOf("A, with no exporter", contender, traced, { name: "no tracer", samples: untraced }, 0.95),
    rowOf("A, exporting every span", contender, exported, { name: "no exporter", samples: unexported }, 0.5),
  ];
}

async function withoutRetention(bench, contender, db) {
  const node = await startNode(bench, contender, { db });
  const samples = await roundsOf(bench, node);
  await node.close();
  return { name: "no retention", samples };
}

/** Runs expire as fast as they end. */
async function steadyRows(bench, contender) {
  const versus = await withoutRetention(bench, contender);
  const node = await startNode(bench, contender, { retention: STEADY_WINDOW_MS });
  await node.call("round", bench.plan.warmUpMs);
  const samples = await roundsOf(bench, node);
  const keptMs = await node.call("oldestMs");
  await node.close();
  return [
    rowOf("A, trimming its own runs after 1 s", contender, samples, versus, 0.7),
    // A sweep that had fallen behind would leave runs from the warm-up.
    { name: "The age of the oldest run left", contender, unit: "ms", samples: keptMs, atMost: 6000 },
  ];
}

async function backlogRows(bench, contender, count) {
  const ended = `${count.toLocaleString("en")} ended runs`;
  note(`  ${contender}: filling a store with ${ended}`);
  const db = await bench.store(contender);
  const marks = await bench.isolated(import.meta.url, "fill", { db, count });
  const versus = await withoutRetention(bench, contender, db);
  const node = await startNode(bench, contender, { db, retention: { projects: { [AGED]: 1 } } });
  const gone = async () => ({ runs: BATCH * (await node.call("missing", marks)), atMs: performance.now() });
  const before = await gone();
  const samples = await roundsOf(bench, node);
  const after = await gone();
  await node.close();
  // Before and after, so that a drift in the machine's speed falls on both sides.
  versus.samples.push(...(await withoutRetention(bench, contender, db)).samples);
  if (!bench.quick && (after.runs === before.runs || after.runs === count))
    throw new Error(
      `${after.runs} of ${ended} were trimmed, so A did not run beside the trimming throughout.`,
    );
  const perSecond = (1000 * (after.runs - before.runs)) / (after.atMs - before.atMs);
  return [
    rowOf(`A, trimming ${ended}`, contender, samples, versus, 0.7),
    { name: "Runs trimmed meanwhile", contender, unit: "runs/s", samples: perSecond },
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

let engine;
let made = 0;

export async function open({ db, endpoint, retention }) {
  for (const name of Object.keys(process.env)) if (name.startsWith("OTEL_")) delete process.env[name];
  if (endpoint) process.env.OTEL_EXPORTER_OTLP_ENDPOINT = endpoint;
  engine = await (await import("../contenders/stepwell.js")).openEngine({ db, retention });
}

/** Gives how many runs the node made. */
export async function close() {
  await engine.close();
  return made;
}

async function shortRun(runs, id) {
  const input = { id, steps: STEPS_PER_RUN };
  const { runId } = await runs.start({ workflow: "chain", input });
  check("chain", input, await runs.wait(runId));
  return runId;
}

/** Steps a second. It lasts until the receiver has its last span, so a backlog cannot pass for speed. */
export async function round(durationMs) {
  const startMs = performance.now();
  const more = () => performance.now() - startMs < durationMs;
  const runs = await saturate(IN_FLIGHT, more, (id) => shortRun(engine.runs, id));
  await until(async () => (await engine.core.store.scan({ space: "outbox", limit: 1 })).length === 0);
  made += runs;
  return (runs * STEPS_PER_RUN * 1000) / (performance.now() - startMs);
}

/** No option does this: with no tracer the engine calls no tracing code at a start, a step or a commit. */
export async function untracedRound(durationMs) {
  const { core } = engine;
  const { tracer } = core;
  core.tracer = undefined;
  return round(durationMs).finally(() => Object.assign(core, { tracer }));
}

export async function oldestMs() {
  const now = engine.core.clock.now();
  const query = { project: "default", standings: ["succeeded"], limit: 1 };
  const anyBefore = async (updatedAt) =>
    (await engine.core.store.runs({ ...query, after: { updatedAt, runId: "" } })).length > 0;
  let ageMs = 0;
  while (await anyBefore(now - ageMs)) ageMs += 100;
  return ageMs;
}

export async function missing(runIds) {
  return (await engine.core.store.heads(runIds)).filter((head) => head < 0).length;
}

/** Stores `count` copies of one real run, chunk by chunk as the engine wrote it, and gives the first of each batch. */
export async function fill({ db, count }) {
  await open({ db });
  const { store, ids, clock } = engine.core;
  const model = await shortRun(engine.project(AGED).runs, 1);
  const [{ chunks }] = await store.journals([{ runId: model }]);
  const [row] = await store.runs({ project: AGED, standings: ["succeeded"], limit: 1 });
  const marks = await repeat(count / BATCH, async () => {
    const runIds = Array.from({ length: BATCH }, () => ids.run());
    const updatedAt = clock.now();
    for (const { seq, text } of chunks) {
      const writes = runIds.map((runId) => ({
        token: runId,
        run: { runId, seq, text, row: seq === 0 ? { ...row, runId, updatedAt } : undefined },
        records: [],
      }));
      if ((await store.commit(writes)).includes(false)) throw new Error("A copy was refused.");
    }
    return runIds[0];
  });
  const { run } = await engine.project(AGED).runs.get(marks.at(-1));
  check("chain", run.input, run.output);
  await close();
  return marks;
}
