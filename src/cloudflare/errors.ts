import { NonRetryableError as Final, StepwellError } from "../values/errors.ts";

/** Fails its step at once, whatever name it is given. */
export class NonRetryableError extends Final {
  constructor(message: string, name = "NonRetryableError") {
    super(message);
    this.name = name;
  }
}

export function timeoutError(timeoutMs: number): Error {
  return Object.assign(new Error(`Execution timed out after ${timeoutMs}ms`), {
    name: "WorkflowTimeoutError",
  });
}

/** Code written for Cloudflare looks for the code in the message. */
export function instanceError(reason: string, message: string): StepwellError {
  return new StepwellError(`instance.${reason}`, `(instance.${reason}) ${message}`);
}
