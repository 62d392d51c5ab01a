// The timing loops that every suite shares.
import { setTimeout as sleep } from "node:timers/promises";

export const IN_FLIGHT = 200;
const UNTIL_TIMEOUT_MS = 120_000;

let lastId = 0;

/** A number that this process has not used before, so that no run can pass with another's result. */
export const nextId = () => ++lastId;

export function percentile(values, fraction) {
  const sorted = values.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * fraction;
  const [below, above] = [sorted[Math.floor(position)], sorted[Math.ceil(position)]];
  return below + (above - below) * (position % 1);
}

export const median = (values) => percentile(values, 0.5);

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export async function timed(call) {
  const startMs = performance.now();
  await call();
  return performance.now() - startMs;
}

export async function repeat(count, call) {
  const results = [];
  for (let index = 0; index < count; index++) results.push(await call(index));
  return results;
}

/** Polls until `condition` holds. */
export async function until(condition) {
  const deadlineMs = performance.now() + UNTIL_TIMEOUT_MS;
  while (!(await condition())) {
    if (performance.now() > deadlineMs) throw new Error(`Gave up waiting for ${condition}`);
    await sleep(2);
  }
}

/** Keeps `inFlight` calls going for as long as `more(begun)` holds, and returns how many it made. */
export async function saturate(inFlight, more, call) {
  let begun = 0;
  const lane = async () => {
    while (more(begun)) {
      begun++;
      await call(nextId());
    }
  };
  await Promise.all(Array.from({ length: inFlight }, lane));
  return begun;
}

/** Calls a second, for each round. The time to finish the last calls counts. */
export async function throughput({ rounds, warmUpMs, roundMs, inFlight = IN_FLIGHT }, call) {
  async function round(durationMs) {
    const startMs = performance.now();
    const calls = await saturate(inFlight, () => performance.now() - startMs < durationMs, call);
    return (calls * 1000) / (performance.now() - startMs);
  }
  if (warmUpMs > 0) await round(warmUpMs);
  return repeat(rounds, () => round(roundMs));
}

/** One result of `round` for each round, after one that is thrown away. */
export async function warmed(rounds, round) {
  await round();
  return repeat(rounds, round);
}

/** The median milliseconds of a lone call, for each round. */
export function latency({ rounds, calls }, call) {
  return warmed(rounds, async () => median(await repeat(calls, () => timed(() => call(nextId())))));
}
