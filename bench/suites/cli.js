import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { repeat } from "../lib/measure.js";

export const description = "How long the command takes to start";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

function timeNode(...args) {
  const began = performance.now();
  execFileSync(process.execPath, args);
  return performance.now() - began;
}

export default async function (bench) {
  const samples = await repeat(bench.plan.rounds * 5, () => timeNode(MAIN, "--help") / timeNode("-e", ""));
  return [{ name: "`stepwell --help`, against a bare start of Node", unit: "×", samples, atMost: 3 }];
}
