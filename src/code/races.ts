// Tells which waits have lost a plain `Promise.race` or `Promise.any`. The entrants of one race are each
// given the same native resolver, and the race is decided when that resolver is first called.
import type { WaitMode } from "../kernel/events.ts";
import type { Operation } from "./operation.ts";

type Reaction = (value: never) => unknown;

interface Contest {
  entrants: number;
  decided: boolean;
  waits: Operation[];
}

interface Interest {
  /** Reads of `constructor` that no combinator's `then` followed, and calls of `then` by plain code. */
  awaits: number;
  /** For each combinator that it entered: the contests on a value and on an error. */
  entries: [Contest, Contest][];
}

function isResolver(reaction: unknown): reaction is Reaction {
  return (
    typeof reaction === "function" &&
    reaction.name === "" &&
    Function.prototype.toString.call(reaction).includes("[native code]")
  );
}

const isLive = ([onValue, onError]: [Contest, Contest]) => !onValue.decided && !onError.decided;

export class Races {
  /** Waits whose mode may differ from the journal's. */
  readonly changed = new Set<Operation>();
  private readonly waits = new Map<Operation, Interest>();
  private readonly contests = new WeakMap<Reaction, Contest>();
  private readonly onChange: () => void;

  constructor(onChange: () => void) {
    this.onChange = onChange;
  }

  add(wait: Operation): void {
    this.waits.set(wait, { awaits: 0, entries: [] });
  }

  delete(op: Operation): void {
    this.waits.delete(op);
    this.changed.delete(op);
  }

  modeOf(wait: Operation): WaitMode {
    const { awaits = 0, entries = [] } = this.waits.get(wait) ?? {};
    const live = entries.filter(isLive);
    if (awaits === 0 && entries.length > 0 && live.length === 0) return "lost";
    const raced = awaits === 0 && live.length > 0 && live.every(([onValue]) => onValue.entrants > 1);
    return raced || wait.scope.racing ? "racing" : "open";
  }

  touched(op: Operation): void {
    const interest = this.waits.get(op);
    if (!interest) return;
    interest.awaits++;
    this.change([op]);
  }

  subscribed(op: Operation, onValue: unknown, onError: unknown): [Reaction, Reaction] | undefined {
    if (this.waits.size === 0) return undefined;
    if (!isResolver(onValue) || !isResolver(onError)) {
      // A bare `catch` only silences the promise, and is no sign that its event is wanted.
      if (onValue) this.touched(op);
      return undefined;
    }
    const entry: [Contest, Contest] = [this.enter(onValue), this.enter(onError)];
    const interest = this.waits.get(op);
    if (interest) {
      interest.awaits = Math.max(0, interest.awaits - 1);
      interest.entries = [...interest.entries.filter(isLive), entry];
      for (const contest of entry) contest.waits.push(op);
    }
    this.change(entry[0].entrants <= 2 ? entry[0].waits : [op]);
    return [this.deciding(entry[0], onValue), this.deciding(entry[1], onError)];
  }

  private enter(resolver: Reaction): Contest {
    const contest = this.contests.get(resolver) ?? { entrants: 0, decided: false, waits: [] };
    this.contests.set(resolver, contest);
    contest.entrants++;
    return contest;
  }

  private deciding(contest: Contest, resolver: Reaction): Reaction {
    return (value) => {
      contest.decided = true;
      this.change(contest.waits.splice(0));
      return resolver(value);
    };
  }

  private change(ops: Operation[]): void {
    for (const op of ops) if (this.waits.has(op)) this.changed.add(op);
    if (this.changed.size > 0) this.onChange();
  }
}
