// Workloads A to E. This module runs in the contender's own process.
//
// A contender is a module whose `open({ db })` gives:
//   start(program, input)  a started run: `{ result, signal(payload), isWaiting() }`
//   close()
//   prepare(inFlight)      optional: tune for this many runs at once
//   serverMemoryMb()       optional: the memory of a server of its own
import { setTimeout as sleep } from "node:timers/promises";
import {
  IN_FLIGHT,
  latency,
  median,
  nextId,
  repeat,
  saturate,
  throughput,
  timed,
  until,
  warmed,
} from "./measure.js";
import { check } from "./programs.js";

export const STEPS_PER_RUN = 3;
const SETTLE_MS = 100;

let contender;

export async function open({ module, ...options }) {
  contender = await (await import(`../contenders/${module}.js`)).open(options);
}

export const close = () => contender.close();

async function run(program, input) {
  const { result } = await contender.start(program, input);
  check(program, input, await result);
}

const shortRun = (bytes) => (id) => run("chain", { id, steps: STEPS_PER_RUN, bytes });

export const warmUp = (plan) => A({ ...plan, rounds: 0 });

export async function A(plan) {
  contender.prepare?.(IN_FLIGHT);
  return (await throughput(plan, shortRun(plan.bytes))).map((runs) => runs * STEPS_PER_RUN);
}

export function B(plan) {
  contender.prepare?.(1);
  return latency(plan, shortRun(plan.bytes));
}

function longRun(program, { rounds, steps }) {
  contender.prepare?.(1);
  return warmed(rounds, () => timed(() => run(program, { id: nextId(), steps })));
}

export const C = (plan) => longRun("chain", plan);

export const D = (plan) => longRun("fan", plan);

export function E({ rounds, calls }) {
  contender.prepare?.(1);
  return warmed(rounds, async () => {
    const runs = await repeat(calls, async () => {
      const input = { id: nextId() };
      return { input, ...(await contender.start("gate", input)) };
    });
    for (const { isWaiting } of runs) await until(isWaiting);
    // Some say that they wait before their store does.
    await sleep(SETTLE_MS);
    const signalToResult = async ({ input, signal, result }) => {
      const [, output] = await Promise.all([signal({ n: input.id }), result]);
      check("gate", input, output);
    };
    return median(await repeat(calls, (index) => timed(() => signalToResult(runs[index]))));
  });
}

/** A set number of short runs, for counting what they cost. */
export const shortRuns = ({ count, inFlight }) => saturate(inFlight, (begun) => begun < count, shortRun());

export function peakMemoryMb() {
  return (process.resourceUsage().maxRSS * 1024) / 1e6 + (contender.serverMemoryMb?.() ?? 0);
}
