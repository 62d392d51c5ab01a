import { byteLength, encode } from "../values/codec.ts";
import { messageOf } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import { MAX_DEFINITION_BYTES } from "./limits.ts";
import { refusal, within } from "./refusal.ts";

function sorted(value: unknown, place: string): Json {
  if (value === null || typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Number.isFinite(value)) return value;
  if (Array.isArray(value)) return Array.from(value, (item, index) => sorted(item, within(place, index)));
  if (typeof value !== "object" || ![null, Object.prototype].includes(Object.getPrototypeOf(value)))
    throw refusal(place, "this is not JSON. Give text, a number, true, false, null, a list or an object.");
  return Object.fromEntries(
    Object.entries(value)
      .filter(([, item]) => item !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([key, item]) => [key, sorted(item, within(place, key))]),
  );
}

/** Text that is the same for documents that differ only in key order. Refuses what is not JSON or is too large. */
export function canonical(body: unknown): string {
  let payload: string;
  try {
    payload = encode(body, "It");
  } catch (error) {
    throw refusal("", messageOf(error));
  }
  if (byteLength(payload) > MAX_DEFINITION_BYTES)
    throw refusal(
      "",
      "it is over the limit of 1 MiB. Move data into the input, or steps into a subworkflow.",
    );
  return JSON.stringify(sorted(body, ""));
}
