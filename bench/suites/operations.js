import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { IN_FLIGHT, repeat, throughput, timed, until } from "../lib/measure.js";
import { check, PROGRAMS } from "../lib/programs.js";
import { note } from "../lib/report.js";
import { STEPS_PER_RUN } from "../lib/workloads.js";

export const description = "Concurrency limits, a backlog on one key, and `stepwell check`";

const BATCH = 1000;
const LIBRARY = new URL("../../dist/index.js", import.meta.url).href;
const CLI = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const BUSY = "busy";

const LIMITS = {
  none: undefined,
  roomy: IN_FLIGHT,
  // Half of the runs in flight are in line at any time.
  workflow: IN_FLIGHT / 2,
  key: { limit: 1, key: ({ id }) => id, hold: true },
};

export default async function (bench) {
  const rows = [];
  for (const contender of bench.stepwells()) {
    const own = [...(await limited(bench, contender)), ...(await checked(bench, contender))];
    rows.push(...own.map((row) => ({ ...row, contender })));
  }
  return rows;
}

async function limited(bench, contender) {
  const count = bench.size(100_000, 2 * BATCH);
  const backlog = `${count.toLocaleString("en")} runs blocked on one key`;
  note(`  ${contender}: filling a store with ${backlog}`);
  const setups = [
    { limit: "none" },
    { limit: "roomy" },
    { limit: "workflow" },
    { limit: "key" },
    { limit: "key", count },
  ];
  const nodes = await repeat(setups.length, async (index) => {
    const node = bench.process(import.meta.url);
    await node.call("open", { ...setups[index], db: await bench.store(contender) });
    await node.call("A", { ...bench.plan, rounds: 0 });
    return node;
  });
  // Their rounds alternate, so that a drift in the machine's speed falls on all.
  const round = (index) => nodes[index].call("A", { ...bench.plan, rounds: 1, warmUpMs: 0 });
  const rounds = await repeat(bench.plan.rounds, () => repeat(nodes.length, round));
  for (const node of nodes) await node.call("close").then(() => node.stop());

  const [free, roomy, shared, keyed, beside] = nodes.map((_, index) => rounds.flatMap((each) => each[index]));
  const versus = { name: "A with no limit", samples: free };
  return [
    { name: `A through a limit of ${LIMITS.roomy}`, samples: roomy, versus, atLeast: 0.5 },
    { name: `A through a limit of ${LIMITS.workflow}`, samples: shared, versus, atLeast: 0.5 },
    { name: "A through a limit for each key", samples: keyed, versus, atLeast: 0.5 },
    {
      name: `That beside ${backlog}`,
      samples: beside,
      versus: { name: "no backlog", samples: keyed },
      atLeast: 0.8,
    },
  ].map((row) => ({ ...row, unit: "steps/s" }));
}

let engine;

const fill = (count, start) =>
  repeat(count / BATCH, () => engine.runs.startMany(Array.from({ length: BATCH }, () => start)));
const inPhase = async (phase) => (await engine.runs.list({ phase, limit: 2 })).runs.length;

export async function open({ db, limit, count = 0 }) {
  const { createEngine, defineWorkflow } = await import(LIBRARY);
  const chain = defineWorkflow({
    meta: { name: "chain" },
    concurrency: LIMITS[limit],
    run: (wf, input) =>
      input.id === BUSY
        ? wf.waitForEvent("never", { type: "never" })
        : PROGRAMS.chain.run({ step: (name, body) => wf.do(name, body) }, input),
  });
  engine = await createEngine({ db, workflows: [chain] });
  await fill(count, { workflow: "chain", input: { id: BUSY } });
}

export async function A(plan) {
  const samples = await throughput(plan, async (id) => {
    const input = { id, steps: STEPS_PER_RUN };
    const { runId } = await engine.runs.start({ workflow: "chain", input });
    check("chain", input, await engine.runs.wait(runId));
  });
  return samples.map((runs) => runs * STEPS_PER_RUN);
}

export async function close() {
  if ((await inPhase("waiting")) > 1) throw new Error("The busy key let more than one run through.");
  await engine.close();
}

const tenSteps = (lastName) => `
  import { defineWorkflow } from ${JSON.stringify(LIBRARY)};
  export default defineWorkflow({
    meta: { name: "ten" },
    async run(wf) {
      for (let n = 1; n < 10; n++) await wf.do("step", () => ({ n }));
      await wf.do("${lastName}", () => ({ n: 10 }));
      await wf.waitForEvent("end", { type: "end" });
    },
  });`;

async function checked(bench, contender) {
  const count = bench.size(10_000, BATCH);
  const [db, folder] = [await bench.store(contender), bench.folder()];
  const [same, renamed] = ["last", "renamed"].map((name) => {
    const file = join(folder, `${name}.mjs`);
    writeFileSync(file, tenSteps(name));
    return file;
  });
  await bench.isolated(import.meta.url, "park", { db, file: same, count });
  async function blockedBy(file) {
    const args = [CLI, "check", file, "--db", db, "--json"];
    const { stdout } = await promisify(execFile)(process.execPath, args, { maxBuffer: 1 << 28 }).catch(
      (exit) => (exit.code === 1 ? exit : Promise.reject(exit)),
    );
    return JSON.parse(stdout).blocked.length;
  }
  const seconds = async (file, expected) =>
    (await timed(async () => {
      const blocked = await blockedBy(file);
      if (blocked !== expected) throw new Error(`check found ${blocked} blocked runs, not ${expected}.`);
    })) / 1000;
  const name = `\`check\` over ${count.toLocaleString("en")} ten-step runs`;
  return [
    { name, samples: await repeat(bench.plan.rounds, () => seconds(same, 0)) },
    { name: `${name}, all of which it would block`, samples: await seconds(renamed, count) },
  ].map((row) => ({ ...row, unit: "s", atMost: 10 }));
}

export async function park({ db, file, count }) {
  const { createEngine } = await import(LIBRARY);
  engine = await createEngine({ db, workflows: [(await import(file)).default] });
  await fill(count, { workflow: "ten" });
  await until(async () => (await inPhase("queued")) + (await inPhase("working")) === 0);
  await engine.close();
}
