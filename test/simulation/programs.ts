// Random workflows, as data. workflows.ts runs them.
import type { Random } from "./random.ts";

export const EVENTS = ["red", "blue"];
export const KEYS = ["left", "right"];
/** Nothing ever sends this, so only a cancel ends a wait for it. */
export const NEVER = "never";

const WEIGHTS = {
  ...{ step: 10, book: 3, nest: 2, sleep: 2, wait: 3, child: 2, draw: 1, throw: 0.3 },
  ...{ parallel: 1.5, race: 1.5, all: 1.5, promiseRace: 1, waitRace: 2, abandonChild: 0.5, abandonStep: 0.5 },
};
const LEAVES = ["step", "book", "sleep", "wait", "draw", "waitRace"];

export function makePrograms(random: Random, count: number) {
  // Each seed leaves some kinds out, so that the others meet more often.
  const weights = Object.entries(WEIGHTS).filter(([kind]) => kind === "step" || random.chance(0.75));
  let labels = 0;

  const config = () => ({
    retries: {
      limit: random.int(0, 2),
      delay: random.ms(),
      backoff: random.pick(["constant", "exponential"]),
    },
    timeout: random.maybe(0.3, 1 + random.ms()),
    effect: random.maybe(0.15, "at-most-once"),
  });
  const wait = () => ({ type: random.pick(EVENTS), key: random.maybe(0.5, random.pick(KEYS)) });

  function statement(program: number, depth: number) {
    const allowed = ([kind]) => (depth < 2 || LEAVES.includes(kind)) && (program > 0 || kind !== "child");
    const kind = random.weighted(Object.fromEntries(weights.filter(allowed)));
    const inner = () => random.times(1, 2, () => statement(program, depth + 1));
    const group = () => ({ timeout: random.maybe(0.3, random.ms()) });
    const details = {
      step: () => ({
        config: config(),
        failing: random.pick([0, 0, 0.3, 0.6]),
        rollback: random.chance(0.3),
        streams: random.chance(0.15),
        heedsSignal: random.chance(0.5),
        // Steps of one name are told apart only by their order.
        name: random.maybe(0.15, "twin"),
        padding: random.maybe(0.05, 9000),
      }),
      book: () => ({ config: { retries: config().retries }, failing: random.pick([0, 0.4]) }),
      nest: () => ({ config: config(), failing: random.pick([0, 0.4]), body: inner() }),
      sleep: () => ({ ms: random.ms() }),
      wait: () => ({ ...wait(), timeout: random.maybe(0.6, random.ms()) }),
      waitRace: () => ({ ...wait(), ms: random.ms(), plain: random.chance(0.5) }),
      child: () => ({
        workflow: random.pick(["plain", "limited", "unlisted"]),
        program: random.int(0, Math.min(program - 1, 2)),
        options: { detached: random.chance(0.15), timeout: random.maybe(0.2, random.ms()) },
      }),
      abandonStep: () => ({ ms: random.ms() }),
      abandonChild: () => ({ ms: random.ms() }),
      parallel: () => ({ ...group(), items: random.int(0, 3), concurrency: random.int(1, 3), body: inner() }),
      race: () => ({ ...group(), branches: random.times(2, 3, inner) }),
      all: () => ({ branches: random.times(2, 3, inner) }),
      promiseRace: () => ({ branches: random.times(2, 2, inner) }),
    };
    return { kind, label: `${kind}${labels++}`, caught: random.chance(0.8), ...details[kind]?.() };
  }

  return random.times(count, count, (program) => {
    const body = random.times(1, program < 3 ? 3 : 6, () => statement(program, 0));
    const changed = random.pick(body);
    // What the other revision of the code does differently.
    changed.change = changed.kind === "step" && !changed.name ? "renamed" : random.maybe(0.3, "patched");
    return { body, ending: random.weighted({ return: 6, continue: 1.5, stop: 0.5, throw: 1.5 }) };
  });
}
