import { StepwellError } from "../values/errors.ts";

/** `place` is a path into the document, such as `steps[1].retry`. */
export function refusal(place: string, problem: string): StepwellError {
  return new StepwellError(
    "invalid_definition",
    `The definition is wrong at ${place || "its top level"}: ${problem}`,
  );
}

export function within(place: string, key: PropertyKey): string {
  if (typeof key === "string" && /^[\p{L}_$][\p{L}\p{N}_-]*$/u.test(key))
    return place ? `${place}.${key}` : key;
  return `${place}[${JSON.stringify(key)}]`;
}
