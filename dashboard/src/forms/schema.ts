// Turns a JSON Schema into a form's fields, and what was typed back into a value. The server does the checking.
import { messageOf } from "../../../src/values/errors.ts";
import { refuseRounding } from "../../../src/values/rounding.ts";

export interface Schema {
  type?: unknown;
  title?: string;
  description?: string;
  format?: string;
  default?: unknown;
  enum?: unknown[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
}

export type Field = { name: string; label: string; schema: Schema; required: boolean } & (
  | { control: "text" | "number" | "json" }
  | { control: "choice"; choices: unknown[] }
  | { control: "group"; fields: [key: string, field: Field][] }
);

export function fieldOf(given: unknown, name: string, label: string, required: boolean): Field {
  const schema = Object(given) as Schema;
  const base = { name, label: schema.title ?? label, schema, required };
  const choices = schema.enum ?? (schema.type === "boolean" && [true, false]);
  if (choices) return { ...base, control: "choice", choices };
  if (schema.type === "string") return { ...base, control: "text" };
  if (schema.type === "number" || schema.type === "integer") return { ...base, control: "number" };
  const properties = schema.type === "object" ? Object.entries(schema.properties ?? {}) : [];
  if (properties.length === 0) return { ...base, control: "json" };
  const inner = ([key, property]: [string, Schema], index: number): [string, Field] => {
    const needed = required && Boolean(schema.required?.includes(key)) && property.default === undefined;
    return [key, fieldOf(property, `${name}.${index}`, key, needed)];
  };
  return { ...base, control: "group", fields: properties.map(inner) };
}

/** A value of the right shape, to show in an empty field. */
export function exampleOf(given: Schema | undefined): unknown {
  const { type, items, properties = {}, enum: choices } = Object(given) as Schema;
  if (choices) return choices[0];
  if (type === "array") return [exampleOf(items)];
  if (type === "object")
    return Object.fromEntries(Object.entries(properties).map(([key, inner]) => [key, exampleOf(inner)]));
  return type === "boolean" ? true : type === "number" || type === "integer" ? 1 : "text";
}

function parseJson(text: string, label: string): unknown {
  refuseRounding(text, label);
  try {
    return JSON.parse(text.trim());
  } catch (cause) {
    throw new Error(`${label} could not be read as JSON: ${messageOf(cause)}`, { cause });
  }
}

/** A field that was left empty is left out. */
export function readField(field: Field, form: FormData): unknown {
  if (field.control === "group") {
    const entries = field.fields
      .map(([key, inner]) => [key, readField(inner, form)])
      .filter(([, value]) => value !== undefined);
    return entries.length > 0 || field.required ? Object.fromEntries(entries) : undefined;
  }
  const text = textIn(form, field.name);
  if (text === undefined || field.control === "text") return text;
  if (field.control === "choice") return field.choices[Number(text)];
  if (field.control === "json") return parseJson(text, field.label);
  refuseRounding(text, field.label);
  return Number(text);
}

export function textIn(form: FormData, name: string): string | undefined {
  return (form.get(name) as string | null) || undefined;
}

export const jsonField = (name: string, label: string) => fieldOf({}, name, label, false);
