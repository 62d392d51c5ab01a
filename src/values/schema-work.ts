// Bounds the work of checking a value. References that repeat each other would double it at every level.
import type { CodeKeywordDefinition, ValidateFunction } from "ajv";
import type AjvCore from "ajv/dist/core.js";
import { expandedBytes } from "./codec.ts";

/** Past this many, a check may follow each of the schema's references once for each byte of the value. */
const FREE_REFERENCES = 100_000;
/** Each choice that fails keeps its error until one fits. */
const MAX_KEPT_ERRORS = 250_000;

/** The check in progress. */
const check = { value: undefined as unknown, followed: 0, allowed: 0 };

/** Call it before compiling. */
export async function countReferences(ajv: AjvCore.default): Promise<void> {
  const { _ } = await import("ajv/dist/compile/codegen/index.js");
  let references = 0;
  const follow = (keptErrors: number) => {
    if (++check.followed === FREE_REFERENCES) check.allowed += references * expandedBytes(check.value);
    if (check.followed > check.allowed || keptErrors > MAX_KEPT_ERRORS)
      throw new RangeError("Too many references were followed.");
  };
  for (const keyword of ["$ref", "$dynamicRef", "$recursiveRef"]) {
    const definition = ajv.getKeyword(keyword) as CodeKeywordDefinition;
    const { code } = definition;
    definition.code = (context, type) => {
      if (!context.it.schemaEnv.root.meta) {
        references++;
        context.gen.code(_`${context.gen.scopeValue("func", { ref: follow })}(errors)`);
      }
      code(context, type);
    };
  }
}

/** Throws a `RangeError`, as an endless reference does, when the work passes its bound. */
export function fits(validator: ValidateFunction, value: unknown): boolean {
  Object.assign(check, { value, followed: 0, allowed: FREE_REFERENCES });
  try {
    return validator(value);
  } finally {
    check.value = undefined;
  }
}
