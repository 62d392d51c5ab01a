import { format } from "node:util";
import type { Attempt } from "../engine/driving/attempt.ts";
import { idempotencyKey } from "../kernel/commands/opening.ts";
import { decode, encode } from "../values/codec.ts";
import { MAX_NOTE_BYTES } from "../values/limits.ts";
import type { Usage } from "../values/run.ts";

import type { CodeExecution } from "./execution.ts";
import type { StepContext } from "./types.ts";

export function logLine(args: unknown[]): string {
  const line = format(...args);
  return line.length > MAX_NOTE_BYTES
    ? `${line.slice(0, MAX_NOTE_BYTES)}… (${line.length - MAX_NOTE_BYTES} more characters)`
    : line;
}

/** Orders the chunks that this process sends. */
let chunks = 0;

/** Its members are made on demand, since most bodies use one or none. They may be taken off it and passed around. */
export class AttemptContext implements StepContext {
  readonly attempt: number;
  readonly #execution: CodeExecution;
  readonly #op: string;
  readonly #attempt: Attempt;

  constructor(execution: CodeExecution, op: string, attempt: Attempt) {
    this.attempt = attempt.number;
    this.#execution = execution;
    this.#op = op;
    this.#attempt = attempt;
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get idempotencyKey(): string {
    return idempotencyKey(this.#execution.host.state, this.#op, this.#execution.keySeries);
  }

  get log() {
    return (...args: unknown[]) => {
      if (this.#attempt.over) return;
      this.#execution.host.submit("note", {
        kind: "log",
        message: logLine(args),
        op: this.#op,
        attempt: this.attempt,
      });
    };
  }

  get usage() {
    return (usage: Usage) => this.#attempt.spend(usage);
  }

  get stream() {
    return (value: unknown) => {
      const args = {
        op: this.#op,
        attempt: this.attempt,
        order: chunks++,
        chunk: encode(value, "A streamed chunk"),
      };
      return this.#attempt
        .until<void>((done) => this.#execution.host.submit("stream", args, done))
        .then(() => {});
    };
  }

  /** For the engine's own steps: leaves a value for later attempts. True once it is on disk; false if this attempt is over. */
  async keep(note: string, value: unknown, sensitive?: true): Promise<boolean> {
    const args = {
      op: this.#op,
      attempt: this.attempt,
      note,
      value: encode(value, "A step's note"),
      sensitive,
    };
    return (
      (await this.#attempt.until<boolean>((done) =>
        this.#execution.host.submit("noteAttempt", args, done),
      )) ?? false
    );
  }

  kept(note: string): unknown {
    return decode(this.#execution.host.state.ops.get(this.#op)?.step?.notes?.[note]);
  }

  /** The attempt's clock and permit, for the engine's own steps. */
  static attemptOf(context: StepContext): Attempt {
    return (context as AttemptContext).#attempt;
  }
}
