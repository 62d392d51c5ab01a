// Checks on what callers pass in. Each refusal names the value and the remedy.
import { quote, StepwellError } from "./errors.ts";
import { MAX_NAME_LENGTH } from "./limits.ts";

// With the u flag, \p{Cs} matches only unpaired surrogates, which databases would mangle.
const UNFIT = /[\p{Cc}\p{Cs}]/u;

export function checkName(name: unknown, what: string): string {
  if (typeof name === "string" && name && name.length <= MAX_NAME_LENGTH && !UNFIT.test(name)) return name;
  throw new StepwellError(
    "invalid_name",
    `${what} is ${quote(name)}. Give text of 1 to ${MAX_NAME_LENGTH} characters with no control characters.`,
  );
}

export function invalid(message: string): StepwellError {
  return new StepwellError("invalid_argument", message);
}

export function checkInteger(value: unknown, what: string, min: number, max: number): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
  throw invalid(`${what} is ${quote(value)}. Give a whole number from ${min} to ${max}.`);
}

export function checkChoice<T extends string>(value: unknown, what: string, choices: readonly T[]): T {
  if (choices.includes(value as T)) return value as T;
  throw invalid(`${what} is ${quote(value)}. Give one of: ${choices.join(", ")}.`);
}

/** For an option that may be left out. */
export function checkFlag(value: unknown, what: string): void {
  if (value !== undefined && typeof value !== "boolean")
    throw invalid(`${what} is ${quote(value)}. Give true or false.`);
}

export function checkFunction(value: unknown, what: string): void {
  if (typeof value !== "function") throw invalid(`${what} is ${quote(value)}. Give a function.`);
}

/** Refuses unknown keys, so that a misspelt option is never dropped in silence. */
export function checkKeys(options: unknown, what: string, known: readonly string[]): void {
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw invalid(`${what} is ${quote(options)}. Give an object with any of: ${known.join(", ")}.`);
  }
  for (const key in options) {
    if (!known.includes(key))
      throw invalid(`${what} has the unknown key ${quote(key)}. Use: ${known.join(", ")}.`);
  }
}
