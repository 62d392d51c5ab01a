import { StepwellError } from "./errors.ts";
import { MAX_VALUE_DEPTH } from "./limits.ts";

/** Shorter text is cheap to parse, and is then refused with the path to its deep part. */
const LONG_TEXT = 1024 * 1024;
/** Leaves room for what a value is wrapped in. */
const MAX_BRACKETS = 2 * MAX_VALUE_DEPTH;
const [QUOTE, BACKSLASH, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [34, 92, 91, 93, 123, 125];

/** Call it before JSON.parse, which takes a gigabyte for twenty million open brackets. */
export function refuseNesting(text: string, what: string): void {
  if (text.length < LONG_TEXT) return;
  for (let at = 0, depth = 0, inString = false; at < text.length; at++) {
    const char = text.charCodeAt(at);
    if (char === QUOTE) inString = !inString;
    else if (char === BACKSLASH) at++;
    else if (inString) continue;
    else if (char === CLOSE_LIST || char === CLOSE_OBJECT) depth--;
    else if ((char === OPEN_LIST || char === OPEN_OBJECT) && ++depth > MAX_BRACKETS)
      throw new StepwellError(
        "value_not_storable",
        `${what} nests deeper than ${MAX_VALUE_DEPTH} levels. Flatten it.`,
      );
  }
}
