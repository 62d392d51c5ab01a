import { createEngine } from "stepwell";
import { expect, onTestFinished, vi } from "vitest";
import { systemClock } from "../../src/engine/runtime.ts";

/** An engine that closes with the test. Unless `onError` is given, a reported error other than `run_blocked` fails the test. */
export async function openEngine(options) {
  const reported = [];
  const engine = await createEngine({
    onError: (error) => error?.code === "run_blocked" || reported.push(error),
    ...options,
  });
  onTestFinished(async () => {
    await engine.close({ grace: 0 });
    expect(reported).toEqual([]);
  });
  return engine;
}

export async function runToEnd(engine, workflow, input = undefined) {
  const { runId } = await engine.runs.start({ workflow, input });
  return engine.runs.wait(runId);
}

/** Resolves with the first truthy value that `check` gives. */
export function until(check, timeout = 20_000) {
  return vi.waitUntil(check, { timeout, interval: 5 });
}

export function untilPhase(engine, id, phase) {
  return until(async () => (await engine.runs.get(id, { attempts: false })).run.phase === phase);
}

export async function journalOf(engine, id) {
  const events = [];
  for (let more = true; more; ) {
    const page = await engine.runs.journal(id, { after: events.length - 1 });
    events.push(...page.events);
    more = page.more;
  }
  return events;
}

/** A promise that a step can be held on, and the way to let it go. */
export function latch() {
  let open: (value?: unknown) => void;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

/** Real time that can also skip ahead. Unlike virtual time, it works with a store on another thread or machine. */
export function skippingClock(startAt = Date.now()) {
  let offsetMs = startAt - Date.now();
  const timers = new Set<{ arm(): void }>();
  const now = () => Date.now() + offsetMs;
  return {
    ...systemClock,
    now,
    after(ms, callback) {
      const at = now() + ms;
      let stop = () => {};
      const timer = {
        arm() {
          stop();
          stop = systemClock.after(at - now(), () => timers.delete(timer) && callback());
        },
      };
      timers.add(timer);
      timer.arm();
      return () => {
        timers.delete(timer);
        stop();
      };
    },
    skip(ms) {
      offsetMs += ms;
      for (const timer of timers) timer.arm();
    },
    skipTo(time) {
      this.skip(Math.max(0, new Date(time).getTime() - now()));
    },
  };
}
