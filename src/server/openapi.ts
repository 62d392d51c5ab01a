// The OpenAPI 3.1 document, derived from the table of operations.
import { createRequire } from "node:module";
import { z } from "zod";
import { API_PATH } from "../client/wire.ts";
import { Batch } from "./http/batch.ts";
import type { Operation } from "./operation.ts";
import { FAMILIES } from "./operations/index.ts";
import { components, Problem } from "./operations/schemas.ts";

const BatchAnswer = z
  .object({ index: z.int(), status: z.int(), body: z.unknown() })
  .describe("One line for each call, in the order that they end. Empty lines keep the connection alive.");

const pascal = (name: string) => name.replace(/(?:^|_)(\w)/g, (_, letter: string) => letter.toUpperCase());
const pointer = (id: string) => `#/components/schemas/${id}`;

/** Every schema gets a name, since generators make poor ones up. */
class Schemas {
  private readonly registry = z.registry<{ id: string }>();

  constructor() {
    for (const [id, schema] of components) this.registry.add(schema, { id });
  }

  refer(schema: z.ZodType, id: string): { schema: { $ref: string } } {
    if (!this.registry.has(schema)) this.registry.add(schema, { id });
    return { schema: { $ref: pointer(this.registry.get(schema)?.id ?? id) } };
  }

  all(): Record<string, object> {
    const { schemas } = z.toJSONSchema(this.registry, { ...CONVERSION, uri: pointer });
    return Object.fromEntries(
      Object.entries(schemas).map(([id, { $schema, $id, ...schema }]) => [id, schema]),
    );
  }
}

const CONVERSION = {
  // Answers may gain fields, which this mode allows.
  io: "input",
  override({ jsonSchema }: { jsonSchema: z.core.JSONSchema.BaseSchema }) {
    if (jsonSchema.format === "date-time") delete jsonSchema.pattern;
    if (jsonSchema.maximum === Number.MAX_SAFE_INTEGER) delete jsonSchema.maximum;
    if (jsonSchema.minimum === Number.MIN_SAFE_INTEGER) delete jsonSchema.minimum;
  },
} as const;

function refusal(schemas: Schemas) {
  return { description: "A refusal.", content: { "application/json": schemas.refer(Problem, "Problem") } };
}

function describe(operation: Operation, tag: string, schemas: Schemas): object {
  const { name, method, path, input, output, stream, scope } = operation;
  const fields = Object.entries<z.ZodType>(input.shape);
  const inPath = ([field]: [string, unknown]) => path.includes(`{${field}}`);
  const parameters = fields
    .filter((entry) => method === "GET" || inPath(entry))
    .map((entry) => {
      const { $schema, description, ...schema } = z.toJSONSchema(entry[1], CONVERSION);
      const required = !entry[1].safeParse(undefined).success;
      return { name: entry[0], in: inPath(entry) ? "path" : "query", required, description, schema };
    });
  const rest = method === "GET" ? [] : fields.filter((entry) => !inPath(entry));
  const body = z.strictObject(Object.fromEntries(rest));
  const content = {
    "application/json": output && schemas.refer(output, `${pascal(name)}Response`),
    "text/event-stream": stream && schemas.refer(stream.entry, `${pascal(name)}Entry`),
  };
  const statuses = Object.entries({ 200: "Done.", ...operation.statuses });
  return {
    operationId: name,
    summary: operation.summary,
    description: `Needs the scope \`${scope}\`.`,
    tags: [tag],
    parameters,
    ...(rest.length > 0 && {
      requestBody: {
        required: true,
        content: { "application/json": schemas.refer(body, `${pascal(name)}Request`) },
      },
    }),
    responses: {
      ...Object.fromEntries(statuses.map(([status, description]) => [status, { description, content }])),
      default: refusal(schemas),
    },
  };
}

function describeBatch(schemas: Schemas): object {
  const lines = { "application/x-ndjson": schemas.refer(BatchAnswer, "BatchAnswer") };
  return {
    operationId: "batch",
    summary: "Make many calls in one request",
    description: "Each call needs its own scope. They run at once, in no order.",
    tags: ["batch"],
    requestBody: { required: true, content: { "application/json": schemas.refer(Batch, "BatchRequest") } },
    responses: { 200: { description: "Each call's answer.", content: lines }, default: refusal(schemas) },
  };
}

export function openApiDocument(basePath = ""): object {
  const schemas = new Schemas();
  const paths: Record<string, Record<string, object>> = {};
  for (const [tag, family] of Object.entries(FAMILIES)) {
    for (const operation of family) {
      const path = API_PATH + operation.path;
      paths[path] = { ...paths[path], [operation.method.toLowerCase()]: describe(operation, tag, schemas) };
    }
  }
  paths[`${API_PATH}/batch`] = { post: describeBatch(schemas) };
  const { version, description } = createRequire(import.meta.url)("stepwell/package.json");
  return {
    openapi: "3.1.0",
    info: { title: "Stepwell", version, description },
    servers: [{ url: basePath || "/" }],
    security: [{ apiKey: [] }],
    paths,
    components: { securitySchemes: { apiKey: { type: "http", scheme: "bearer" } }, schemas: schemas.all() },
  };
}

const texts = new Map<string, string>();

export function openApiText(basePath: string): string {
  const text = texts.get(basePath) ?? JSON.stringify(openApiDocument(basePath));
  texts.set(basePath, text);
  return text;
}
