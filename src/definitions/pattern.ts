// Anyone with a key may have written a definition, so its patterns run in linear time.
import type { ValidateFunction } from "ajv";
import { RE2JS } from "re2js";
import { messageOf } from "../values/errors.ts";
import { compileJsonSchema, type JsonSchema } from "../values/schema.ts";
import { MAX_PATTERNS_SIZE } from "./limits.ts";

/** Patterns that share one limit on their compiled size, since a short one can take megabytes. */
export class Patterns {
  private readonly compiled = new Map<string, RE2JS>();
  private size = 0;

  compile(source: string): RE2JS {
    let pattern = this.compiled.get(source);
    if (pattern) return pattern;
    try {
      pattern = RE2JS.compile(source);
    } catch (cause) {
      throw new Error(`${messageOf(cause)}. Patterns are RE2's, with no lookaround or backreference.`, {
        cause,
      });
    }
    this.size += pattern.programSize();
    if (this.size > MAX_PATTERNS_SIZE)
      throw new Error(
        `the patterns pass the limit of ${MAX_PATTERNS_SIZE} instructions. Use + or * in place of long repeats such as {1,1000}.`,
      );
    this.compiled.set(source, pattern);
    return pattern;
  }
}

export function compileInputSchema(schema: JsonSchema): Promise<ValidateFunction> {
  const patterns = new Patterns();
  const schemaPattern = (source: string) => {
    const pattern = patterns.compile(RE2JS.translateRegExp(source));
    // Ajv tells patterns apart by their text.
    return { test: (text: string) => pattern.test(text), toString: () => source };
  };
  return compileJsonSchema(schema, Object.assign(schemaPattern, { code: "re2" }));
}
