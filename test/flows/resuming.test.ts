import fc from "fast-check";
import { createEngine } from "stepwell";
import { expect, it } from "vitest";
import { FlowRuns } from "../../src/flows/runs.ts";
import { MemoryStore } from "../../src/store/sqlite/memory-store.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { StepwellError } from "../../src/values/errors.ts";
import { fakeApp, onVirtualTime, RAVI, reply, T0 } from "./support.ts";

const MOVES = {
  next: { next: "on" },
  sleep: { next: "on", sleep: "30s" },
  wait: { next: "on", wait: { event: "go", timeout: "2m", otherwise: "on" } },
  retry: { retry: "30s" },
};

/** Commits fail as `faults` says: before they land, or after, with the reply lost. */
function faultyStore(faults) {
  const store = new MemoryStore();
  const commit = store.commit.bind(store);
  store.commit = async (writes) => {
    const fault = writes.some(({ run }) => run?.seq) ? faults.pop() : "none";
    if (fault === "refused") throw new Error("refused");
    const landed = await commit(writes);
    if (fault === "lost") throw new StepwellError("store_unavailable", "The reply was lost.");
    return landed;
  };
  return store;
}

it("takes each answer exactly once, through failed commits, evictions, pauses and sends", async () => {
  const scenario = fc.record({
    moves: fc.array(fc.constantFrom(...Object.keys(MOVES), "blip"), { minLength: 12, maxLength: 25 }),
    faults: fc.array(fc.constantFrom("none", "none", "refused", "lost"), { minLength: 10, maxLength: 40 }),
    pokes: fc.array(fc.constantFrom("pause", "send", "none"), { minLength: 1, maxLength: 9 }),
    maxCachedRuns: fc.constantFrom(0, 10),
    pool: fc.constantFrom(undefined, { stepsAtOnce: 1, stepsADay: 1000, unfinishedRuns: 1 }),
  });
  async function check({ moves, faults, pokes, maxCachedRuns, pool }) {
    const clock = new VirtualClock(T0);
    let blipped = false;
    const app = fakeApp(
      ({ state }) => {
        const at = state ?? 0;
        if (at === moves.length) return { done: true, output: at };
        blipped = moves[at] === "blip" && !blipped;
        return blipped ? reply(503, "", "10") : { ...(MOVES[moves[at]] ?? MOVES.next), state: at + 1 };
      },
      { pool, flow: { retries: 10 } },
    );
    const db = faultyStore([...faults]);
    const engine = await createEngine({ db, clock, maxCachedRuns, attach: app.attach, onError() {} });
    const runs = new FlowRuns(engine.core, { project: "default", name: "shop" });
    const { run } = await runs.start(app.flow());
    const tolerated = (command) => clock.finish(command.then(() => true)).catch(() => false);
    for (let round = 0; round < 500 && !(await engine.runs.get(run)).run.endedAt; round++) {
      const poke = pokes[round % pokes.length];
      if (poke === "send") await tolerated(runs.send(run, "go", {}, RAVI));
      if (poke === "pause") await tolerated(engine.runs.pause(run));
      await tolerated(engine.runs.resume(run));
      await clock.advance(20_000);
    }
    const { status, output, tries } = await runs.show(run);
    await clock.finish(engine.close({ grace: 0 }));
    expect([status, output]).toEqual(["done", moves.length]);
    const states = [...moves.flatMap((move, at) => (move === "blip" ? [at, at] : [at])), moves.length];
    expect(app.calls.map(({ state }) => state ?? 0)).toEqual(states);
    const made = tries.filter(({ status }) => status !== "lost");
    expect(made.map(({ n, attempt }) => [n, attempt])).toEqual(
      app.calls.map(({ n, attempt }) => [n, attempt]),
    );
  }
  await fc.assert(fc.asyncProperty(scenario, check), { seed: 9, numRuns: 15, endOnFailure: true });
}, 90_000);

it.each([undefined, "30s"])("loads a long run from its last few steps (sleep: %s)", async (sleep) => {
  const answer = ({ n }) => ({ next: "on", state: n, sleep: n < 400 ? sleep : "9d" });
  const { start, engine, runs, pass } = await onVirtualTime(answer);
  const run = await start();
  await pass("1d");
  expect(await runs.show(run)).toMatchObject({ status: "sleeping", n: 401 });
  const { snapshotLength, tailLength } = await engine.core.reader.load(run);
  expect(snapshotLength + tailLength).toBeLessThan(24_000);
});
