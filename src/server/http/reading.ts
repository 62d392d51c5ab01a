// Gets a call's arguments out of a request.
import type { z } from "zod";
import { invalid } from "../../values/check.ts";
import { messageOf, quote, StepwellError } from "../../values/errors.ts";
import { refuseNesting } from "../../values/nesting.ts";
import { refuseRounding } from "../../values/rounding.ts";
import type { Exchange } from "./exchange.ts";

const utf8 = new TextDecoder("utf-8", { fatal: true });

/** An empty body is an empty object. */
export async function readObject(exchange: Exchange): Promise<Record<string, unknown>> {
  const bytes = await exchange.body();
  let text: string;
  let value: unknown;
  try {
    text = utf8.decode(bytes);
    refuseNesting(text, "The body");
    value = text ? JSON.parse(text) : {};
  } catch (error) {
    if (error instanceof StepwellError) throw error;
    throw new StepwellError("invalid_json", `The body is not JSON in UTF-8: ${messageOf(error)}`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value))
    throw invalid(`The body is ${quote(value)}. Give a JSON object.`);
  refuseRounding(text, "the body");
  return value as Record<string, unknown>;
}

/** Text that does not spell the field's type stays text, for the schema to refuse by name. */
export function fromText(schema: z.ZodObject, field: string, text: string): unknown {
  const { def } = (Object.hasOwn(schema.shape, field) ? schema.shape[field] : {}) as Partial<z.ZodOptional>;
  const type = (def?.innerType as z.ZodType | undefined)?.type ?? def?.type;
  if (type === "number" && /^-?\d+$/.test(text)) return Number(text);
  if (type === "boolean" && /^(true|false)$/.test(text)) return text === "true";
  return text;
}

/** An empty value counts as not given, as forms send it. */
export function readQuery(schema: z.ZodObject, url: string): Record<string, unknown> {
  const fields = new Map<string, unknown>();
  for (const [field, text] of url.includes("?") ? new URL(url).searchParams : []) {
    if (fields.has(field)) throw invalid(`The query has ${quote(field)} twice. Give it once.`);
    if (text) fields.set(field, fromText(schema, field, text));
  }
  return Object.fromEntries(fields);
}
