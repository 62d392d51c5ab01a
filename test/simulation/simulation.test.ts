// STEPWELL_SEEDS=500 runs seeds 1 to 500, and STEPWELL_SEEDS=17-17 runs seed 17 alone.
import { expect, test } from "vitest";
import { COMMANDS } from "./commands.ts";
import { CALL_FAULTS, NODE_FAULTS, World } from "./world.ts";

const SEEDS = 24;
const range = (process.env.STEPWELL_SEEDS ?? `${SEEDS}`).split("-").map(Number);
const [first, last] = range.length > 1 ? range : [1, range[0]];
if (!(first <= last))
  throw new Error("STEPWELL_SEEDS must be a count, such as 500, or a range, such as 17-20.");

const words = (prefix: string, list: string) => list.split(" ").map((word) => prefix + word);

/** A simulation that never gets to these proves nothing about them. */
const MUST_HAPPEN = [
  ...[...CALL_FAULTS, ...NODE_FAULTS].map((kind) => `fault ${kind}`),
  ...Object.keys(COMMANDS).map((name) => `command ${name}`),
  ...words("run.", "succeeded failed stopped cancelled timed_out continued retried forked unwinding patched"),
  ...words("run.", "prepared debounced due admitted released paused resumed blocked unblocked caught_up"),
  ...words("step.", "completed retrying failed lost cancelled streaming"),
  ...["sleep", "wait", "child", "group"].flatMap((type) => words(`${type}.`, "completed cancelled")),
  ...words("", "wait.failed wait.changed child.failed group.failed conflict snapshot rollback schedule"),
  ...words("error ", "step_timeout wait_timeout outcome_unknown deadline_exceeded max_steps"),
  ...words("event ", "delivered buffered parked duplicate"),
  ...[
    "nested step",
    "hanging step",
    "mail",
    "stream read",
    "replay on the same node",
    "priority",
    "transaction found again",
  ],
];

const seen = new Set<string>();
const fingerprints = new Map<number, string>();

async function simulate(seed: number): Promise<World> {
  const world = new World(seed);
  await world.run();
  if (world.failure) {
    const again = `STEPWELL_SEEDS=${seed}-${seed} npx vitest run test/simulation/simulation.test.ts`;
    throw new Error(`Seed ${seed} failed. To repeat it: ${again}\n${world.report()}`);
  }
  return world;
}

test.each(Array.from({ length: last - first + 1 }, (_, index) => first + index))(
  "seed %i keeps every invariant",
  async (seed) => {
    const world = await simulate(seed);
    expect(world.disk.runs.size).toBeGreaterThan(0);
    for (const what of world.seen) seen.add(what);
    fingerprints.set(seed, world.fingerprint);
  },
  120_000,
);

test("a seed gives the same history every time", async () => {
  expect((await simulate(first)).fingerprint).toBe(fingerprints.get(first));
  expect(new Set(fingerprints.values()).size).toBe(fingerprints.size);
}, 120_000);

test.skipIf(last - first + 1 < SEEDS)(
  "every kind of operation, command and fault took place",
  async () => {
    const missing = () => MUST_HAPPEN.filter((what) => !seen.has(what));
    // Any change to the engine deals the seeds anew, so a rare kind may need a few more.
    for (let seed = last + 1; seed <= last + SEEDS && missing().length > 0; seed++)
      for (const what of (await simulate(seed)).seen) seen.add(what);
    expect(missing()).toEqual([]);
  },
  300_000,
);
