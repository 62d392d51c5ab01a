// Files and JSON that are named on a command line.
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { invalid } from "../values/check.ts";
import { messageOf, quote, StepwellError } from "../values/errors.ts";
import { MAX_VALUE_BYTES } from "../values/limits.ts";

export function unreadable(path: string, cause: unknown): StepwellError {
  const missing = (cause as NodeJS.ErrnoException).code === "ENOENT";
  return new StepwellError(
    "unreadable_file",
    missing ? `There is no file ${path}. Check the path.` : `${path} cannot be read: ${messageOf(cause)}`,
    { cause },
  );
}

/** UTF-8, with or without a byte order mark. */
export async function readText(path: string, maxBytes = MAX_VALUE_BYTES): Promise<string> {
  try {
    // A pipe has no size to ask for.
    const bytes = await buffer(createReadStream(path, { end: maxBytes }));
    if (bytes.length > maxBytes) throw new Error(`it is over the limit of ${maxBytes} bytes.`);
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** A long id that is written as a number would silently become another id. */
async function refuseRounding(json: string, what: string): Promise<void> {
  const { visit } = await import("jsonc-parser");
  visit(json, {
    onLiteralValue(value, offset, length, line) {
      const written = json.slice(offset, offset + length);
      if (!/^-?\d{16,}$/.test(written) || Number.isSafeInteger(value)) return;
      throw invalid(
        `${what} has ${quote(written)} on line ${line + 1}, too long for a number to hold exactly. Put it in quotes.`,
      );
    },
  });
}

/** The value of an option that takes `JSON|@file`. */
export async function readJsonOption(flag: string, given: string | undefined): Promise<unknown> {
  if (given === undefined) return undefined;
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text = file === undefined ? given : await readText(file);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw invalid(
      `${file ?? flag} is not JSON: ${messageOf(error)}. Give ${flag} JSON such as '{"id":1}', or @ and the path of a JSON file.`,
    );
  }
  if (/\d{16}/.test(text)) await refuseRounding(text, file ?? flag);
  return value;
}
