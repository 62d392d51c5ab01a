// The shape of a definition, from which both its checks and its published JSON Schema come.
import * as z from "zod";
import { quote } from "../values/errors.ts";
import { MAX_DURATION_MS, MAX_NAME_LENGTH, MAX_STEPS } from "../values/limits.ts";
import { MAX_ITEMS } from "./limits.ts";
import { refusal, within } from "./refusal.ts";

export const Id = z
  .string()
  .max(MAX_NAME_LENGTH)
  .regex(/^[\p{L}\p{M}\p{N}_-]+$/u, "an id has only letters, digits, _ and -");
const Name = z
  .string()
  .min(1)
  .max(MAX_NAME_LENGTH)
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, "a name has no control characters");
const Templated = z.string().regex(/\$\{/, { abort: true });
const ms = (min: number) => z.int().min(min).max(MAX_DURATION_MS, "the limit is 3,650 days");
const TemplatedMs = z.union([ms(0), Templated], "give whole milliseconds or a template");
const count = (max: number) => z.int().min(1).max(max);

export const Time = z.union(
  [z.number(), z.iso.datetime({ offset: true }), z.iso.date(), z.string().regex(/^\+\d{6}-[\d:.TZ-]+$/)],
  "give epoch milliseconds, or an ISO 8601 time with its zone",
);

const Retry = z.strictObject({
  max_attempts: count(MAX_STEPS).default(1),
  backoff: z.enum(["constant", "linear", "exponential"]).default("exponential"),
  initial_ms: ms(0).default(1000),
  max_ms: ms(0).optional().describe("Default: 60000, or initial_ms if that is longer"),
});

/** The parts that nest are given, so that checks can go a level at a time and name each place exactly. */
function shapes(inner: Record<"step" | "body" | "branches" | "predicate", z.ZodType>) {
  const step = <Kind extends string, Fields extends z.ZodRawShape>(kinds: Kind[], fields: Fields) =>
    z.strictObject({
      id: Id,
      kind: z.literal(kinds),
      description: z.string().optional(),
      when: inner.predicate.optional(),
      on_error: z.enum(["fail_run", "continue"]).default("fail_run"),
      ...fields,
    });
  const input = z.unknown().optional().describe("Default: the run's input");
  return {
    document: z.strictObject({
      $schema: z.string().optional(),
      description: z.string().max(10_000).optional(),
      input_schema: z.looseObject({}).optional(),
      limits: z
        .strictObject({
          max_steps: count(MAX_STEPS).optional(),
          run_timeout_ms: ms(1).optional(),
          max_cost_usd: z.number().positive().optional(),
        })
        .optional(),
      steps: z.array(inner.step).min(1),
      output: z.unknown().optional().describe("Default: the output of the last step that ran"),
    }),
    step: z.discriminatedUnion("kind", [
      step(["task", "agent"], {
        type: Name.optional().describe("Default: the id"),
        input,
        effect: z.enum(["at_least_once", "at_most_once"]).default("at_least_once"),
        step_timeout_ms: ms(1).optional(),
        sensitive: z.boolean().default(false).describe("Hides its output from readers"),
        retry: Retry.prefault({}),
      }),
      step(["sleep"], { ms: TemplatedMs }),
      step(["sleep_until"], {
        at: z.union(
          [Time, Templated],
          "give epoch milliseconds, an ISO 8601 time with its zone, or a template",
        ),
      }),
      step(["wait_event"], {
        event: Name,
        key: Name.optional(),
        timeout_ms: TemplatedMs.optional(),
        accept_parked: z.boolean().default(true),
        on_timeout: z.enum(["fail", "continue"]).default("fail"),
      }),
      step(["parallel"], { branches: inner.branches }),
      step(["foreach"], {
        over: z.union([z.string(), z.array(z.unknown())], "give a list, or a path to one"),
        body: inner.body,
        concurrency: count(MAX_ITEMS).optional().describe("Default: no limit"),
        max_items: count(MAX_ITEMS).default(MAX_ITEMS),
      }),
      step(["loop"], {
        body: inner.body,
        max_iterations: count(MAX_STEPS),
        until: inner.predicate.optional(),
      }),
      step(["subworkflow"], { definition: Name, version: z.int().min(1).optional(), input }),
    ]),
    comparison: z.strictObject({
      path: z.string(),
      op: z.enum(["eq", "ne", "lt", "lte", "gt", "gte", "in", "exists", "matches"]),
      value: z.unknown().optional(),
    }),
    all: z.strictObject({ all: z.array(inner.predicate) }),
    any: z.strictObject({ any: z.array(inner.predicate) }),
    not: z.strictObject({ not: inner.predicate }),
  };
}

const Nested = z.custom<object>((value) => Object(value) === value, "give an object or a list");

export const SHALLOW = shapes({ step: Nested, body: Nested, branches: Nested, predicate: Nested });
export type Comparison = z.output<typeof SHALLOW.comparison>;
export type StepFields = z.output<typeof SHALLOW.step>;

export function parse<T>(schema: z.ZodType<T>, value: unknown, place: string): T {
  const { data, error } = schema.safeParse(value, { reportInput: true });
  if (!error) return data;
  // A misspelt field also leaves one missing, and is the better thing to name.
  const issue = (error.issues.find(({ code }) => code === "unrecognized_keys") ??
    error.issues[0]) as z.core.$ZodIssue;
  const at = issue.path.reduce(within, place);
  if (issue.code === "unrecognized_keys")
    throw refusal(
      within(at, issue.keys[0] as string),
      "there is no such field. Check its spelling, or remove it.",
    );
  if (issue.input === undefined) throw refusal(at, "it is missing.");
  const found = typeof issue.input === "object" ? "" : ` (found ${quote(issue.input)})`;
  throw refusal(at, `${issue.message.replace(/^\w/, (first) => first.toLowerCase())}${found}.`);
}

export function definitionJsonSchema(): object {
  const step: z.ZodType = z.lazy(() => deep.step).meta({ id: "step" });
  const body = z.union([step, z.array(step).min(1)]).meta({ id: "body" });
  const predicate: z.ZodType = z
    .lazy(() => z.union([deep.comparison, deep.all, deep.any, deep.not]))
    .meta({ id: "predicate" });
  const deep = shapes({
    step,
    body,
    predicate,
    branches: z.union([z.array(body).min(1), z.record(Id, body)]),
  });
  return { title: "Stepwell workflow definition", ...z.toJSONSchema(deep.document, { io: "input" }) };
}
