import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { repeat, until } from "../lib/measure.js";

export const description = "The command line: its start, and `check` on 10,000 ten-step runs";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const RUNS = 10_000;

const SOURCE = `
  import { defineWorkflow } from "${new URL("../../dist/index.js", import.meta.url)}";
  export default defineWorkflow({
    meta: { name: "ten" },
    async run(wf) {
      for (let step = 0; step < 10; step++) await wf.do("step-" + step, () => step);
      await wf.waitForEvent("end", { type: "end" });
    },
  });`;

/** Milliseconds until Node, given `args`, has printed `expected` and exited. */
function timed(expected, ...args) {
  const began = performance.now();
  const output = execFileSync(process.execPath, args, { encoding: "utf8" });
  if (!output.includes(expected)) throw new Error(`${args.join(" ")} printed: ${output}`);
  return performance.now() - began;
}

export default async function (bench) {
  const { rounds } = bench.plan;
  const ratios = await repeat(rounds * 5, () => timed("Usage", MAIN, "--help") / timed("", "-e", ""));
  const rows = [{ name: "--help, against a bare start of Node", unit: "×", samples: ratios, atMost: 3 }];
  const file = join(bench.folder(), "ten.mjs");
  writeFileSync(file, SOURCE);
  for (const contender of bench.stepwells()) {
    const db = await bench.store(contender);
    await bench.isolated(import.meta.url, "park", { db, file });
    const verdict = "Checked 10,000 unfinished runs: none";
    const samples = await repeat(rounds, () => timed(verdict, MAIN, "check", file, "--db", db));
    rows.push({ name: "check, 10,000 ten-step runs", contender, unit: "ms", samples, atMost: 10_000 });
  }
  return rows;
}

export async function park({ db, file }) {
  const { createEngine } = await import("../../dist/index.js");
  const workflow = (await import(file)).default;
  const engine = await createEngine({ db, workflows: [workflow] });
  await engine.runs.startMany(Array(RUNS).fill({ workflow }));
  const none = async (phase) => (await engine.runs.list({ phase, limit: 1 })).runs.length === 0;
  await until(async () => (await none("queued")) && (await none("working")));
  await engine.close();
}
