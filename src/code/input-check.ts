// What a process without a workflow's code can check of its input. It must refuse nothing that the real schema
// takes, so it leaves out what JSON Schema cannot say. The run's first owner applies the real one.
import type { $ZodChecks, $ZodTypes } from "zod/v4/core";
import type { InputCheck } from "../engine/workflow.ts";
import { type Schema, toJsonSchema } from "../values/schema.ts";

/** Zod describes some parts by what they give, and not by what they take. */
function isRewritten({ _zod: { def } }: $ZodTypes): boolean {
  if (def.type === "pipe") return def.in._zod.def.type === "transform";
  const checks = (def.checks ?? []) as $ZodChecks[];
  return (
    def.type === "catch" ||
    ("coerce" in def && def.coerce === true) ||
    // A pattern loses its flags.
    checks.some(({ _zod: { def } }) => def.check === "overwrite" || Object(def).format === "regex")
  );
}

function loosen({ zodSchema, jsonSchema }: { zodSchema: $ZodTypes; jsonSchema: Record<string, unknown> }) {
  const { format, pattern } = jsonSchema;
  const rewritten = isRewritten(zodSchema);
  // Each library has its own idea of a format.
  for (const key of rewritten ? Object.keys(jsonSchema) : ["format"]) delete jsonSchema[key];
  if (rewritten || !format || !pattern) return;
  // What fits Zod's pattern passes. The rest is refused by the name of the format, which people can read.
  delete jsonSchema.pattern;
  Object.assign(jsonSchema, { if: { pattern }, else: { format } });
}

/** Nothing, when the workflow's own JSON Schema will do. */
export function inputCheckOf(schema: Schema | undefined): InputCheck | undefined {
  if (!schema || !("_zod" in schema)) return undefined;
  return {
    schema: toJsonSchema(schema, { unrepresentable: "any", override: loosen }),
    optional: (schema as $ZodTypes)._zod.optin !== undefined,
  };
}
