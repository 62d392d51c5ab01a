// Checks a call's arguments, in bounded time, before its handler sees them.
import type { z } from "zod";
import { MAX_BODY_BYTES, PAYLOAD_FIELDS } from "../client/wire.ts";
import { invalid } from "../values/check.ts";
import { decode, encode, expandedBytes } from "../values/codec.ts";
import { quote, StepwellError } from "../values/errors.ts";

/** For the lists and objects of our own. Payloads have the limits of stored values. */
export const MAX_LIST_ITEMS = 10_000;
const MAX_FIELDS = 100;
const MAX_DEPTH = 6;

function richPayload(text: unknown, place: string): unknown {
  try {
    if (typeof text === "string") return decode(text);
  } catch {
    // Refused below.
  }
  throw invalid(
    `${place} is not in the rich encoding. For plain JSON, leave out the Stepwell-Values header.`,
  );
}

/** Reads one request's rich payloads. A short one can repeat its parts, so together they get a plain body's limit. */
export class RichPayloads {
  private bytes = 0;

  read(text: unknown, place: string): unknown {
    const value = this.bytes <= MAX_BODY_BYTES && richPayload(text, place);
    this.bytes += expandedBytes(value);
    if (this.bytes <= MAX_BODY_BYTES) return value;
    throw new StepwellError(
      "body_too_large",
      `${place} takes the request's values, with their repeated parts written out, over the limit of ${MAX_BODY_BYTES} bytes. Send less at once.`,
    );
  }
}

/** Decodes and bounds the payloads in place, and drops the nulls that many languages send for "not given". */
function prepare(value: unknown, rich: RichPayloads | undefined, place: string, depth: number): void {
  if (typeof value !== "object" || value === null) return;
  const fields = value as Record<string, unknown>;
  const isList = Array.isArray(value);
  if (depth > MAX_DEPTH)
    throw invalid(`${quote(place)} nests too deeply. Check it against the API's schema.`);
  const most = isList ? MAX_LIST_ITEMS : MAX_FIELDS;
  if ((isList ? value : Object.keys(value)).length > most)
    throw invalid(`${place ? quote(place) : "The call"} has more than ${most} entries. Send fewer at once.`);
  for (const key of Object.keys(fields)) {
    const inner = place ? `${place}.${key}` : key;
    if (PAYLOAD_FIELDS.has(key)) {
      if (rich) fields[key] = rich.read(fields[key], inner);
      // Refuses what is too deep or too large before any schema of the user's walks it.
      if (typeof fields[key] === "object") encode(fields[key], inner);
    } else if (fields[key] === null && !isList) delete fields[key];
    else prepare(fields[key], rich, inner, depth + 1);
  }
}

function describe(issue: z.core.$ZodIssue): string {
  const place = issue.path.join(".");
  if (issue.code === "unrecognized_keys")
    return `${place || "The call"} has the unknown field ${quote(issue.keys[0])}`;
  return `${place || "The call"}: ${issue.message}`;
}

export function checkArguments(
  schema: z.ZodObject,
  args: unknown,
  rich?: RichPayloads,
): Record<string, unknown> {
  prepare(args, rich, "", 0);
  const { data, error } = schema.safeParse(args);
  if (data) return data;
  const fields = Object.keys(schema.shape).join(", ") || "none";
  throw invalid(`${error.issues.slice(0, 5).map(describe).join("; ")}. The call's fields are: ${fields}.`);
}
