// How anything thrown is stored, thrown again and shown.
import { decode, encode, type Payload } from "./codec.ts";
import { type ErrorClass, putTogether, takeApart } from "./error-parts.ts";
import { quote } from "./errors.ts";
import type { ErrorData } from "./run.ts";

export interface Failure {
  name: string;
  message: string;
  code?: string | number;
  /** The thrown value itself. Absent when the engine made the failure. */
  thrown?: Payload;
}

const MAX_MESSAGE_LENGTH = 1024 * 1024;
const MAX_CAUSES = 20;

function isStorable(value: unknown): boolean {
  try {
    encode(value, "");
    return true;
  } catch {
    return false;
  }
}

/** A copy that can be stored: errors often carry sockets or cycles, and must be recorded all the same. */
function storable(error: Error, depth: number): Error {
  const parts = takeApart(error);
  parts.message = parts.message.slice(0, MAX_MESSAGE_LENGTH);
  parts.stack &&= parts.stack.slice(0, MAX_MESSAGE_LENGTH);
  for (const [key, value] of Object.entries(parts.fields)) {
    if (isStorable(value)) continue;
    const follow = key === "cause" && value instanceof Error && depth < MAX_CAUSES;
    parts.fields[key] = follow ? storable(value, depth + 1) : "[could not be stored]";
  }
  return Object.setPrototypeOf(putTogether(parts), Object.getPrototypeOf(error));
}

/** Never throws, whatever it is given. */
export function toFailure(thrown: unknown, classes?: readonly ErrorClass[]): Failure {
  const failure: Failure = { name: "Error", message: "A value that cannot be read was thrown." };
  try {
    if (thrown instanceof Error) {
      const error = storable(thrown, 0);
      const { name, message, code } = error as Error & { code?: unknown };
      Object.assign(failure, { name, message });
      if (typeof code === "string" || typeof code === "number") failure.code = code;
      failure.thrown = encode(error, "", classes);
    } else {
      const text = typeof thrown === "string" ? thrown : (thrown as { message?: unknown } | null)?.message;
      failure.message =
        typeof text === "string" ? text.slice(0, MAX_MESSAGE_LENGTH) : `${quote(thrown)} was thrown.`;
      failure.thrown = encode(thrown, "", classes);
    }
  } catch {
    // The name and message stand in for what could not be stored.
  }
  return failure;
}

/** What workflow code catches. */
export function toThrown(failure: Failure, classes?: readonly ErrorClass[]): unknown {
  if (failure.thrown !== undefined) return decode(failure.thrown, classes);
  const { name, message, code } = failure;
  const fields = code === undefined ? {} : { code };
  return putTogether({ name, message, base: name, stack: `${name}: ${message}`, fields });
}

export function errorData(error: Error): ErrorData {
  const { name, message, stack, fields } = takeApart(error);
  // These are steps' outputs, which may be sensitive. The attempts show those that are not.
  if (name === "DeadlineExceededError") delete fields.finished;
  if (fields.cause instanceof Error) fields.cause = errorData(fields.cause);
  return { name, message, ...fields, ...(stack && { stack }) };
}

export function toErrorData({ thrown, ...summary }: Failure): ErrorData {
  const error = decode(thrown);
  return error instanceof Error ? errorData(error) : summary;
}
