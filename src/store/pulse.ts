// Lets a heartbeat on another thread tell a busy main thread from a hung one.
import type { Heartbeat } from "./store.ts";

export interface Pulse {
  shared: Int32Array;
  stop(): void;
}

/** On the main thread: counts up for as long as the event loop turns. */
export function startPulse(everyMs: number): Pulse {
  const shared = new Int32Array(new SharedArrayBuffer(4));
  const timer = setInterval(() => Atomics.add(shared, 0, 1), everyMs).unref();
  return { shared, stop: () => clearInterval(timer) };
}

/** On the other thread: calls `beat` on schedule, except while the pulse has been still for too long. */
export function beatWhileAlive(
  { everyMs, stallMs }: Heartbeat,
  shared: Int32Array,
  beat: () => void,
): () => void {
  let count = Atomics.load(shared, 0);
  let stillMs = 0;
  const timer = setInterval(() => {
    const latest = Atomics.load(shared, 0);
    stillMs = latest === count ? stillMs + everyMs : 0;
    count = latest;
    if (stillMs < stallMs) beat();
  }, everyMs);
  return () => clearInterval(timer);
}
