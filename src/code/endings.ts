// What `run` may return in place of an output.

export class Stop {
  /** Keeps an output that merely has a `reason` from being typed as one. */
  declare private readonly brand: never;
  readonly reason: string;

  constructor(reason: string) {
    this.reason = reason;
  }
}

export class Continuation {
  declare private readonly brand: never;
  readonly input: unknown;

  constructor(input: unknown) {
    this.input = input;
  }
}
