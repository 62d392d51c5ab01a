// What `run` may return in place of an output.

import type { Outcome } from "../kernel/events.ts";

export class Stop {
  /** Keeps an output that merely has an `outcome` from being typed as one. */
  declare private readonly brand: never;
  readonly outcome: Outcome;

  constructor(reason: string) {
    this.outcome = { status: "stopped", error: { name: "Stopped", code: "stopped", message: reason } };
  }
}

export class Continuation {
  declare private readonly brand: never;
  readonly input: unknown;

  constructor(input: unknown) {
    this.input = input;
  }
}
