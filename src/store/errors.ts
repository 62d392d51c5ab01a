import { hasCode, messageOf, StepwellError } from "../values/errors.ts";
import { FORMAT_VERSION } from "./store.ts";

export function unavailable(label: string, cause: unknown): StepwellError {
  return new StepwellError(
    "store_unavailable",
    `The database ${label} is not available: ${messageOf(cause)}`,
    { cause },
  );
}

export function isUnavailable(error: unknown): boolean {
  return hasCode(error, "store_unavailable");
}

export function noDatabase(label: string): StepwellError {
  return new StepwellError(
    "no_database",
    `There is no database at ${label}. Name yours with --db or STEPWELL_DB, or start a run with \`stepwell run\`.`,
  );
}

export function full(label: string): StepwellError {
  return new StepwellError(
    "store_full",
    `The database ${label} cannot grow: its disk is full. Nothing recorded is lost; free some space and runs carry on.`,
  );
}

export function checkFormat(label: string, format: number): void {
  if (format <= FORMAT_VERSION) return;
  throw new StepwellError(
    "store_too_new",
    `The database ${label} has format ${format}, and this release of Stepwell reads up to format ${FORMAT_VERSION}. Upgrade Stepwell.`,
  );
}
