// How a command ends. An action throws, or sets `process.exitCode` and returns.
import { inspect } from "node:util";
import { StepwellError } from "../values/errors.ts";
import { drained, note } from "./output.ts";

export const EXIT = { ok: 0, failed: 1, refused: 2, stopped: 3, cancelled: 130, terminated: 143 } as const;

/** Trouble with the machine. Every other error of ours is a refusal of what was asked. */
const FAULTS = ["store_unavailable", "store_failed", "store_full", "run_failed"];

export async function exit(code = process.exitCode): Promise<never> {
  await drained();
  process.exit(code);
}

export function fail(error: unknown): Promise<never> {
  if (error instanceof StepwellError) {
    note(`error: ${error.message} [${error.code}]`, "red");
    return exit(FAULTS.includes(error.code) ? EXIT.failed : EXIT.refused);
  }
  note(`error: ${inspect(error)}`, "red");
  return exit(EXIT.failed);
}
