// How values look over HTTP. Our own fields are in snake_case, and users' values keep their keys.
import { decode } from "../values/codec.ts";

export const API_PATH = "/v1/api";

/** With the value `rich`, each payload travels as the text that the store keeps, both ways. */
export const VALUES_HEADER = "stepwell-values";

export const MAX_BODY_BYTES = 40 * 1024 * 1024;
export const MAX_BATCH_CALLS = 500;
export const MAX_WAIT_MS = 60_000;

/** The fields that hold users' values, wherever they appear. Nothing inside them is renamed. */
export const PAYLOAD_FIELDS: ReadonlySet<string> = new Set([
  ...["input", "output", "payload", "progress", "value", "state", "chunk"],
  ...["error", "body", "input_schema", "labels", "pins", "details", "schema", "graph", "attributes"],
]);

const TIME_FIELD = /^(at|deadline|not_before|.*_at)$/;

/** Only our own field names pass through these, so the memory is bounded. */
function remembered<Result>(work: (key: string) => Result): (key: string) => Result {
  const known = new Map<string, Result>();
  return (key) => known.get(key) ?? (known.set(key, work(key)).get(key) as Result);
}

const outward = remembered((key) => {
  const name = key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return { name, isPayload: PAYLOAD_FIELDS.has(name) };
});

const inward = remembered((key) => ({
  name: key.replace(/_([a-z])/g, (_, letter: string) => letter.toUpperCase()),
  isPayload: PAYLOAD_FIELDS.has(key),
  isTime: TIME_FIELD.test(key),
}));

export type PayloadWriter = (value: unknown, field: string) => unknown;

/** What `JSON.stringify` can take. */
export function toWire(value: unknown, writePayload: PayloadWriter): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (value instanceof Date) return value.toJSON() ?? String(value);
  if (Array.isArray(value)) return value.map((item) => toWire(item, writePayload));
  const wire: Record<string, unknown> = {};
  for (const key in value) {
    const { name, isPayload } = outward(key);
    const item = (value as Record<string, unknown>)[key];
    wire[name] = isPayload ? writePayload(item, name) : toWire(item, writePayload);
  }
  return wire;
}

/** Undoes `toWire` for an answer with rich payloads. */
export function fromWire(wire: unknown): unknown {
  if (typeof wire !== "object" || wire === null) return wire;
  if (Array.isArray(wire)) return wire.map(fromWire);
  const value: Record<string, unknown> = {};
  for (const key in wire) {
    const { name, isPayload, isTime } = inward(key);
    const item = (wire as Record<string, unknown>)[key];
    if (isPayload) value[name] = decode(item as string);
    else value[name] = isTime && typeof item === "string" ? new Date(item) : fromWire(item);
  }
  return value;
}

/** The body of every refusal. */
export interface Problem {
  error: string;
  message: string;
  /** For a worker's refused report: the same as `error`. */
  reason?: string;
}

/** One line of a batch's answer. */
export interface Answer {
  index: number;
  status: number;
  body: unknown;
}
