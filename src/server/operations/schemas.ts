// The shapes that several families of operations share, as they are on the wire.
import { z } from "zod";
import { MAX_WAIT_MS } from "../../client/wire.ts";
import { MAX_NAME_LENGTH, MAX_PAGE_SIZE } from "../../values/limits.ts";
import { PHASES, STATUSES } from "../../values/run.ts";

/** The schemas that the OpenAPI document lists by name. */
export const components = new Map<string, z.ZodType>();

export function component<Schema extends z.ZodType>(id: string, schema: Schema): Schema {
  components.set(id, schema);
  return schema;
}

export const name = z.string().min(1).max(MAX_NAME_LENGTH);
export const payload = z.unknown().optional().describe("Any JSON value.");
export const time = z.iso.datetime();
export const count = z.int().min(0);
export const version = z.int().min(1);
export const run = name.describe("The run's id, or its idempotency key.");
export const limit = z.int().min(1).max(MAX_PAGE_SIZE).optional();
export const cursor = z.string().max(1000).optional().describe("From the page before.");
export const nextCursor = z.string().nullable().describe("Null on the last page.");
export const waitMs = z.int().min(0).max(MAX_WAIT_MS).optional();
export const status = z.enum(STATUSES);
export const phase = z.enum(PHASES);

export const when = z
  .union([z.number(), z.string(), z.literal(false)], { error: "give milliseconds, a duration or a time" })
  .optional()
  .describe('Milliseconds, a duration such as "10m", or an RFC 3339 time with its offset.');

const instant = z.iso.datetime({ offset: true });

/** Anything but a time is left for the engine to read as a duration, or to refuse. */
export function dateOr<Given extends z.output<typeof when>>(given: Given): Given | Date {
  return typeof given === "string" && instant.safeParse(given).success ? new Date(given) : given;
}

export const Problem = component(
  "Problem",
  z.object({
    error: z.string().describe("A stable code."),
    message: z.string(),
    reason: z.string().optional().describe("For a worker's refused report: the same as error."),
  }),
);

export const ErrorData = component("ErrorData", z.looseObject({ name: z.string(), message: z.string() }));

export const Sender = component("Sender", z.looseObject({ via: z.string() }));

export const Usage = component(
  "Usage",
  z.strictObject({
    model: name,
    provider: name.optional(),
    input_tokens: count,
    output_tokens: count,
    cache_read_tokens: count.optional().describe("Of input_tokens."),
    cache_write_tokens: count.optional().describe("Of input_tokens."),
    cost_usd: z.number().min(0).optional(),
  }),
);

export const Run = component(
  "Run",
  z.object({
    run_id: z.string(),
    project: z.string(),
    workflow: z.string(),
    version,
    status,
    phase: phase.nullable().describe("Null once the run has ended."),
    input: payload,
    output: payload,
    error: ErrorData.nullable(),
    blocked_reason: z.string().nullable(),
    progress: payload,
    idempotency_key: z.string().nullable(),
    parent_run_id: z.string().nullable(),
    subject: z.string().nullable(),
    priority: z.int(),
    generation: count.describe("How many times the run was retried."),
    trace_id: z.string(),
    cost_usd: z.number(),
    created_at: time,
    updated_at: time,
    ended_at: time.nullable(),
    deadline: time.nullable(),
  }),
);

export const runFilter = {
  workflow: name.optional(),
  definition_id: name.optional().describe("Another name for workflow."),
  status: status.optional(),
  phase: phase.optional(),
};

export function filterOf({
  workflow,
  definition_id,
  status,
  phase,
}: z.output<z.ZodObject<typeof runFilter>>) {
  return { workflow: workflow ?? definition_id, status, phase };
}
