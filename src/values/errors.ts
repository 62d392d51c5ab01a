/** Every error of ours has its class as `name` and a stable `code`. */
export class StepwellError extends Error {
  code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** Thrown by a step to fail it at once, whatever retries it has left. */
export class NonRetryableError extends StepwellError {
  constructor(message: string, options?: ErrorOptions) {
    super("non_retryable", message, options);
  }
}

/** Thrown by a step to set the delay before its next attempt. It spends a retry like any other error. */
export class RetryAfterError extends StepwellError {
  readonly retryAfter: number | string | Date;

  constructor(message: string, retryAfter: number | string | Date, options?: ErrorOptions) {
    super("retry_after", message, options);
    this.retryAfter = retryAfter;
  }
}

export class StepTimeoutError extends StepwellError {
  constructor(message: string) {
    super("step_timeout", message);
  }
}

/** An at-most-once step began and its result was lost, so its effect may or may not have happened. */
export class OutcomeUnknownError extends StepwellError {
  constructor(message: string) {
    super("outcome_unknown", message);
  }
}

export class WaitTimeoutError extends StepwellError {
  constructor(message: string) {
    super("wait_timeout", message);
  }
}

export class DeadlineExceededError extends StepwellError {
  /** The items of the group that ended in time, in item order. */
  finished: { index: number; value: unknown }[] = [];

  constructor(message: string) {
    super("deadline_exceeded", message);
  }
}

/** Minifiers rename classes, so the names are written out. */
export const OWN_ERRORS = {
  StepwellError,
  NonRetryableError,
  RetryAfterError,
  StepTimeoutError,
  OutcomeUnknownError,
  WaitTimeoutError,
  DeadlineExceededError,
};

for (const [name, type] of Object.entries(OWN_ERRORS)) type.prototype.name = name;

export function hasCode(error: unknown, code: string): error is StepwellError {
  return error instanceof StepwellError && error.code === code;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Quotes a user's value in a message, bounded and with control characters escaped. */
export function quote(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.length > 80 ? `${value.slice(0, 80)}…` : value);
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null || value instanceof Date) return String(value);
  return Array.isArray(value) ? "an array" : "an object";
}
