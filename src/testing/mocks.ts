// What stands in for a step, a task or a child.
import type { StepContext } from "../code/types.ts";
import { occurrenceOf } from "../kernel/op-ids.ts";
import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";

/** A result, an `Error` to throw, a function to call in place of the real thing, or `attempts(…)` or `timesOut()`. */
export type Mock<Given> = ((given: Given) => unknown) | NonNullable<unknown> | null | undefined;

/** A task's mock gets its `input`, and no more of a step's context than `attempt` and `idempotencyKey`. */
export type MockContext = StepContext & { input?: unknown };

class Attempts {
  readonly mocks: Mock<MockContext>[];

  constructor(mocks: Mock<MockContext>[]) {
    this.mocks = mocks;
  }
}

export const TIMES_OUT = Symbol("times out");

/** One mock for each attempt of a step or task. The last serves any further attempts. */
export function attempts(...mocks: Mock<MockContext>[]): Mock<MockContext> {
  if (mocks.length === 0) throw invalid("attempts() was given nothing. Give a mock for each attempt.");
  return new Attempts(mocks);
}

/** An attempt that gives no result, and so runs into its timeout. */
export function timesOut(): Mock<MockContext> {
  return TIMES_OUT;
}

export function forAttempt(mock: Mock<MockContext>, attempt: number): Mock<MockContext> {
  return mock instanceof Attempts ? mock.mocks[Math.min(attempt, mock.mocks.length) - 1] : mock;
}

export async function play<Given>(mock: Mock<Given>, given: Given): Promise<unknown> {
  if (mock instanceof Error) throw mock;
  return typeof mock === "function" ? mock(given) : mock;
}

/** The mocks of one option, by name. */
export class Mocks<Given> {
  readonly unused: Set<string>;
  private readonly byName: Map<string, Mock<Given>>;

  constructor(option: string, mocks: Record<string, Mock<Given>> = {}) {
    if (typeof mocks !== "object" || mocks === null || Array.isArray(mocks))
      throw invalid(`${option} is ${quote(mocks)}. Give an object of mocks by name.`);
    this.byName = new Map(Object.entries(mocks));
    this.unused = new Set(this.byName.keys());
  }

  get names(): string[] {
    return [...this.byName.keys()];
  }

  /** The mock under the first of `names` that has one. */
  find(...names: string[]): { mock: Mock<Given> } | undefined {
    const name = names.find((candidate) => this.byName.has(candidate));
    if (name === undefined) return undefined;
    this.unused.delete(name);
    return { mock: this.byName.get(name) };
  }

  /** By the operation's id, by `name#2` for the second use of a name, or by its name. */
  findFor({ op, name }: { op: string; name: string }) {
    return this.find(op, `${name}#${occurrenceOf(op)}`, name);
  }
}
