import { errorData } from "./failure.ts";

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

function base64(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength).toString("base64");
}

/** The one mapping from stored values to plain JSON, for callers that cannot take richer ones. See docs/values.md. */
export function toJson(value: unknown): Json {
  if (value === undefined || value === null) return null;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : { $number: String(value) };
  if (typeof value === "bigint") return { $bigint: String(value) };
  if (Array.isArray(value)) return Array.from(value, toJson);
  if (value instanceof Date) return value.toJSON();
  if (value instanceof Map) return { $map: toJson([...value]) };
  if (value instanceof Set) return { $set: toJson([...value]) };
  if (value instanceof Error) return toJson(errorData(value));
  if (value instanceof ArrayBuffer) return { $bytes: base64(new Uint8Array(value)) };
  if (ArrayBuffer.isView(value)) {
    return { $bytes: base64(new Uint8Array(value.buffer, value.byteOffset, value.byteLength)) };
  }
  const type = Object.getPrototypeOf(value);
  // What is left with a class of its own (URL, RegExp, Temporal) is whole in its text form.
  if (type !== null && type !== Object.prototype) return String(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, toJson(item)]));
}
