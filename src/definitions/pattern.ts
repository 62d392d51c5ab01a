// Anyone with a key may have written a definition, so its patterns run in linear time.
import type { ValidateFunction } from "ajv";
import { RE2JS } from "re2js";
import { messageOf } from "../values/errors.ts";
import { compileJsonSchema, type JsonSchema } from "../values/schema.ts";

export function linearPattern(source: string): RE2JS {
  try {
    return RE2JS.compile(source);
  } catch (cause) {
    throw new Error(`${messageOf(cause)}. Patterns are RE2's, with no lookaround or backreference.`, {
      cause,
    });
  }
}

function schemaPattern(source: string) {
  const pattern = linearPattern(RE2JS.translateRegExp(source));
  // Ajv tells patterns apart by their text.
  return { test: (text: string) => pattern.test(text), toString: () => source };
}

export function compileInputSchema(schema: JsonSchema): Promise<ValidateFunction> {
  return compileJsonSchema(schema, Object.assign(schemaPattern, { code: "re2" }));
}
