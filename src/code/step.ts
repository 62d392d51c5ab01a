// `wf.do`: a step whose body runs in this process.
import type { Attempt, StepPlan } from "../engine/driving/attempt.ts";
import type { AttemptResult } from "../kernel/commands/steps.ts";
import {
  type Cancelled,
  isCancelled,
  type Settled,
  type Stamped,
  type StepOpening,
} from "../kernel/events.ts";
import { encode } from "../values/codec.ts";
import { dueAt, toDue } from "../values/duration.ts";
import {
  NonRetryableError,
  OutcomeUnknownError,
  quote,
  RetryAfterError,
  StepwellError,
} from "../values/errors.ts";
import { toFailure } from "../values/failure.ts";
import type { Policy } from "./config.ts";
import type { CodeExecution } from "./execution.ts";
import { PlainOperation } from "./plain.ts";
import { currentScope, Scope } from "./scope.ts";
import { AttemptContext } from "./step-context.ts";
import type { StepOptions } from "./types.ts";

/** Mistakes in the code, which another attempt would only repeat. */
const MISTAKES = /^(invalid_|value_)/;

/** Return it from a step's body to record `value` as "no answer": a retry of the run then makes the step again. */
export class Unanswered {
  readonly value: unknown;

  constructor(value: unknown) {
    this.value = value;
  }
}

export class StepOperation extends PlainOperation implements StepPlan {
  readonly step: StepOpening;
  readonly retries: Policy["retries"];
  readonly timeout: Policy["timeout"];
  readonly reserveUsd?: number;
  private readonly sensitive?: true;
  rollback?: { handler: NonNullable<StepOptions<unknown>["rollback"]>; policy: Policy };
  private readonly fn: (context: AttemptContext) => unknown;

  constructor(
    execution: CodeExecution,
    scope: Scope,
    id: string,
    name: string,
    policy: Policy,
    fn: (context: AttemptContext) => unknown,
  ) {
    super(execution, scope, id, name);
    this.step = { op: id, name, parent: scope.op, atMostOnce: policy.atMostOnce };
    this.retries = policy.retries;
    this.timeout = policy.timeout;
    this.reserveUsd = policy.reserveUsd;
    this.sensitive = policy.sensitive;
    this.fn = fn;
  }

  open(): void {
    this.execution.host.runStep(this, true);
  }

  override adopt(): void {
    this.execution.host.runStep(this, false);
  }

  override reuses(closed: Settled | Stamped<Cancelled>): boolean {
    return !isCancelled(closed) || closed.uncertain === true;
  }

  override settle(event: Settled | Stamped<Cancelled>): void {
    if (!isCancelled(event)) super.settle(event);
    else
      this.reject(
        new OutcomeUnknownError(
          `Step ${quote(this.name)} runs at most once, and was cut off: the outcome is unknown.`,
        ),
      );
  }

  abandoned(): boolean {
    return this.scope.dead;
  }

  body(attempt: Attempt): void {
    const scope = new Scope(this.execution, `${this.id}/`, this.scope, this.id, attempt);
    currentScope.run(scope, () => void this.attempt(attempt));
  }

  private async attempt(attempt: Attempt): Promise<void> {
    const { fn, execution } = this;
    let result: AttemptResult;
    try {
      let value = await fn(new AttemptContext(execution, this.id, attempt));
      const stored = this.translation?.stored?.(value, this.name);
      if (stored) value = await stored;
      const unanswered = value instanceof Unanswered || undefined;
      const output = encode(
        unanswered ? (value as Unanswered).value : value,
        `The result of step "${this.name}"`,
        execution.code.errors,
      );
      result = { output, unanswered, sensitive: this.sensitive };
    } catch (error) {
      result = this.setback(error);
    }
    attempt.finish(result);
  }

  private setback(thrown: unknown): AttemptResult {
    const { code, host } = this.execution;
    const error = toFailure(thrown, code.errors);
    if (!(thrown instanceof RetryAfterError)) {
      return {
        error,
        final:
          thrown instanceof NonRetryableError ||
          (thrown instanceof StepwellError && MISTAKES.test(thrown.code)),
      };
    }
    try {
      const now = host.core.clock.now();
      const retryAt = dueAt(toDue(thrown.retryAfter, `retryAfter thrown by step ${quote(this.name)}`), now);
      return { error, retryAfterMs: retryAt === undefined ? undefined : Math.max(0, retryAt - now) };
    } catch (mistake) {
      return this.setback(mistake);
    }
  }
}
