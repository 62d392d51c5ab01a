// One way to check a value against any Standard Schema or JSON Schema.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { CodeOptions, ValidateFunction } from "ajv";
import { invalid } from "./check.ts";
import { messageOf, quote, StepwellError } from "./errors.ts";
import { type Json, toJson } from "./json.ts";
import { countReferences, fits } from "./schema-work.ts";

export type JsonSchema = object;
export type Schema = StandardSchemaV1 | JsonSchema;

type Required<S> = S extends { required: readonly (infer Key)[] } ? Key : never;
type Flat<T> = { [Key in keyof T]: T[Key] } & {};
type FromProperties<P, Needed> = Flat<
  { -readonly [Key in keyof P as Key extends Needed ? Key : never]: FromJsonSchema<P[Key]> } & {
    -readonly [Key in keyof P as Key extends Needed ? never : Key]?: FromJsonSchema<P[Key]>;
  }
>;
type Scalars = { string: string; number: number; integer: number; boolean: boolean; null: null };

/** The type that a JSON Schema literal, or a TypeBox schema, describes. */
export type FromJsonSchema<S> = S extends { static: infer T } | { "~unsafe": infer T }
  ? T
  : S extends { const: infer T } | { enum: readonly (infer T)[] }
    ? T
    : S extends { anyOf: readonly (infer Each)[] } | { oneOf: readonly (infer Each)[] }
      ? FromJsonSchema<Each>
      : S extends { type: "array"; items: infer Item }
        ? FromJsonSchema<Item>[]
        : S extends { properties: infer P }
          ? FromProperties<P, Required<S>>
          : S extends { patternProperties: Record<string, infer Each> }
            ? Record<string, FromJsonSchema<Each>>
            : S extends { type: infer Name extends keyof Scalars }
              ? Scalars[Name]
              : unknown;

export type SchemaInput<S> = S extends StandardSchemaV1 ? StandardSchemaV1.InferInput<S> : FromJsonSchema<S>;
export type SchemaOutput<S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : FromJsonSchema<S>;

export function checkSchema(schema: unknown, what: string): void {
  if (
    schema === undefined ||
    (Object(schema) === schema && ("~standard" in Object(schema) || typeof schema === "object"))
  )
    return;
  throw invalid(`${what} is ${quote(schema)}. Give a Standard Schema (such as Zod's) or a JSON Schema.`);
}

function isStandard(schema: Schema): schema is StandardSchemaV1 {
  return "~standard" in schema;
}

function refusal(what: string, issues: readonly StandardSchemaV1.Issue[]): StepwellError {
  const lines = issues.slice(0, 10).map(({ path = [], message }) => {
    const place = path.map((part) => String(typeof part === "object" ? part.key : part)).join(".");
    return place ? `${place}: ${message}` : message;
  });
  return new StepwellError("invalid_input", `${what} does not fit its schema. ${lines.join("; ")}`);
}

// Keyed by text, since a schema written inside a workflow is a new object in every run.
const compiled = new Map<string, Promise<ValidateFunction>>();
const MAX_COMPILED = 1000;

/** Compiles a schema's patterns in place of `RegExp`. */
export type PatternEngine = NonNullable<CodeOptions["regExp"]>;

function withSortedKeys(_: string, value: Json): Json {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  return Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Ajv's own compares every pair of items. */
const UNIQUE_ITEMS = {
  keyword: "uniqueItems",
  type: "array",
  schemaType: "boolean",
  errors: false,
  error: { message: "must NOT have duplicate items" },
  validate: (wanted: boolean, items: unknown[]) =>
    !wanted ||
    new Set(items.map((item) => JSON.stringify(toJson(item), withSortedKeys))).size === items.length,
} as const;

const OVERGROWN =
  "refers to itself without end or many times over, or has thousands of properties or choices in one place. Correct its $ref, or move some of them to $defs.";

async function compile(text: string, regExp?: PatternEngine): Promise<ValidateFunction> {
  // `$async` is no word of JSON Schema's, and would make Ajv answer with a promise.
  const { $schema, $async: _, ...schema } = JSON.parse(text);
  // Tuples written as a list under `items`, as TypeBox does, belong to the drafts before 2020.
  const older = $schema ? !String($schema).includes("2020-12") : text.includes('"items":[');
  const Ajv = older ? (await import("ajv/dist/2019.js")).Ajv2019 : (await import("ajv/dist/2020.js")).Ajv2020;
  // Inlining large references, and optimizing the code, each take more than linear time.
  const options = { inlineRefs: 8, code: { regExp, optimize: false } };
  const ajv = new Ajv({ strict: false, logger: false, ownProperties: true, ...options });
  await countReferences(ajv);
  ajv.removeKeyword(UNIQUE_ITEMS.keyword).addKeyword(UNIQUE_ITEMS);
  (await import("ajv-formats")).default.default(ajv);
  // The library's pattern backtracks.
  ajv.addFormat("url", (url) => /^(https?|ftp):\/\/\S+$/i.test(url) && URL.canParse(url));
  try {
    return ajv.compile(schema);
  } catch (cause) {
    const problem = cause instanceof RangeError ? `it ${OVERGROWN}` : messageOf(cause);
    throw new StepwellError("invalid_schema", `This is not a valid JSON Schema: ${problem}`, { cause });
  }
}

/** Rejects with `invalid_schema` when the schema itself is wrong. */
export function compileJsonSchema(schema: JsonSchema, patterns?: PatternEngine): Promise<ValidateFunction> {
  const text = JSON.stringify(schema);
  const key = (patterns?.code ?? "") + text;
  let validator = compiled.get(key);
  if (!validator) {
    if (compiled.size >= MAX_COMPILED) compiled.clear();
    validator = compile(text, patterns);
    compiled.set(key, validator);
  }
  return validator;
}

/** Gives `value` if it fits. */
export function enforce(validator: ValidateFunction, value: unknown, what: string): unknown {
  try {
    if (fits(validator, value)) return value;
  } catch (cause) {
    if (!(cause instanceof RangeError)) throw cause;
    throw new StepwellError("invalid_schema", `${what} cannot be checked: its schema ${OVERGROWN}`, {
      cause,
    });
  }
  const issues = (validator.errors ?? []).map(({ instancePath, message, params }) => ({
    path: instancePath.split("/").slice(1),
    message: [message, params.additionalProperty && quote(params.additionalProperty)]
      .filter(Boolean)
      .join(" "),
  }));
  throw refusal(what, issues);
}

/** Gives the schema's output, without a promise when the schema needs none. */
export function validate(schema: Schema | undefined, value: unknown, what: string): unknown {
  if (!schema) return value;
  if (!isStandard(schema))
    return compileJsonSchema(schema).then((validator) => enforce(validator, value, what));
  const unwrap = (result: StandardSchemaV1.Result<unknown>) => {
    if (result.issues) throw refusal(what, result.issues);
    return result.value;
  };
  const result = schema["~standard"].validate(value);
  return result instanceof Promise ? result.then(unwrap) : unwrap(result);
}

/** The JSON Schema of what `schema` accepts, where there is one. */
export function toJsonSchema(
  schema: Schema | undefined,
  libraryOptions?: Record<string, unknown>,
): JsonSchema | undefined {
  if (!schema || !isStandard(schema)) return schema;
  try {
    return (schema as unknown as StandardJSONSchemaV1)["~standard"].jsonSchema.input({
      target: "draft-2020-12",
      libraryOptions,
    });
  } catch {
    // Its library cannot convert, or it takes values that JSON has no word for, such as dates.
    return undefined;
  }
}
