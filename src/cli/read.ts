// Files and JSON that are named on a command line.
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { invalid } from "../values/check.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import { MAX_VALUE_BYTES } from "../values/limits.ts";
import { refuseNesting } from "../values/nesting.ts";
import { refuseRounding } from "../values/rounding.ts";
import { decodeText } from "../values/text.ts";

export function unreadable(path: string, cause: unknown): StepwellError {
  const missing = (cause as NodeJS.ErrnoException).code === "ENOENT";
  return new StepwellError(
    "unreadable_file",
    missing ? `There is no file ${path}. Check the path.` : `${path} cannot be read: ${messageOf(cause)}`,
    { cause },
  );
}

export async function readText(path: string, maxBytes = MAX_VALUE_BYTES): Promise<string> {
  try {
    // A pipe has no size to ask for.
    const bytes = await buffer(createReadStream(path, { end: maxBytes }));
    if (bytes.length > maxBytes)
      throw new Error(`It is over the limit of ${maxBytes} bytes. Give a smaller file.`);
    return decodeText(bytes);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** The value of an option that takes `JSON|@file`. */
export async function readJsonOption(flag: string, given: string | undefined): Promise<unknown> {
  if (given === undefined) return undefined;
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text = file === undefined ? given : await readText(file);
  refuseNesting(text, file ?? flag);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(
      `${file ?? flag} is not JSON: ${messageOf(error)}. Give ${flag} JSON such as '{"id":1}', or @ and the path of a JSON file.`,
    );
  }
  refuseRounding(text, file ?? flag);
  return value;
}
