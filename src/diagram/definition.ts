import * as z from "zod";
import { encode } from "../values/codec.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import { type GraphNode, HOLE, type StepConfig, type WorkflowGraph } from "./graph.ts";
import { assignIds } from "./ids.ts";

// Only what a drawing shows is checked here. The engine checks the rest when a definition is stored.
const Step = z.object({
  id: z.string(),
  kind: z.enum([
    "task",
    "agent",
    "sleep",
    "sleep_until",
    "wait_event",
    "parallel",
    "foreach",
    "loop",
    "subworkflow",
  ]),
  when: z.unknown().optional(),
  until: z.unknown().optional(),
  on_error: z.string().optional(),
  on_timeout: z.string().optional(),
  type: z.string().optional(),
  effect: z.string().optional(),
  event: z.string().optional(),
  key: z.string().optional(),
  definition: z.string().optional(),
  over: z.unknown().optional(),
  ms: amount(),
  at: setting(),
  timeout_ms: amount(),
  step_timeout_ms: amount(),
  concurrency: amount(),
  max_iterations: amount(),
  retry: z
    .object({
      max_attempts: z.number().optional(),
      backoff: setting(),
      initial_ms: amount(),
      max_ms: amount(),
    })
    .optional(),
  body: z.unknown().optional(),
  branches: z.union([z.array(z.unknown()), z.record(z.string(), z.unknown())]).optional(),
});
type Step = z.infer<typeof Step>;

function setting() {
  return z.union([z.string(), z.number()]).optional();
}

function amount() {
  const remedy = "give a number or a template";
  return z.union([z.number(), z.string().includes("${", remedy)], remedy).optional();
}

/** Draws a JSON definition, given as parsed. */
export function drawDefinition(name: string, definition: unknown): WorkflowGraph {
  try {
    // Refuses cycles, and what nests too deep.
    encode(definition, "The definition");
  } catch (cause) {
    throw new StepwellError("invalid_definition", messageOf(cause), { cause });
  }
  const { steps } = parse(z.object({ steps: z.array(z.unknown()) }), definition, "");
  const graph: WorkflowGraph = {
    type: "start",
    id: "start",
    name,
    nodes: drawList(steps, "steps"),
    functions: {},
  };
  assignIds(graph);
  return graph;
}

function parse<T>(schema: z.ZodType<T>, value: unknown, place: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  const path = [place, ...(issue?.path ?? [])].filter(Boolean).join(".") || "the top level";
  throw new StepwellError(
    "invalid_definition",
    `This is not a workflow definition. At ${path}: ${issue?.message}.`,
  );
}

/** A body or a branch is one step or a list of them. */
function drawList(steps: unknown, place: string): GraphNode[] {
  if (Array.isArray(steps)) return steps.flatMap((step, index) => drawList(step, `${place}[${index}]`));
  const step = parse(Step, steps, place);
  let node = drawStep(step, place);
  if (step.on_error === "continue" || step.on_timeout === "continue") {
    node = { type: "try", id: "", try_block: block([node]), catch_block: block([]), finally_block: null };
  }
  return [
    step.when ? { type: "if", id: "", branches: [{ condition: predicate(step.when), nodes: [node] }] } : node,
  ];
}

function block(nodes: GraphNode[], label?: string) {
  return { type: "block" as const, id: "", ...(label !== undefined && { label }), nodes };
}

function drawStep(step: Step, place: string): GraphNode {
  const base = { id: "", name: step.id };
  switch (step.kind) {
    case "task":
    case "agent":
      return { type: "task", ...base, task_type: step.type ?? step.id, config: configOf(step) };
    case "sleep":
      return { type: "step_sleep", ...base, duration: step.ms ?? "unknown" };
    case "sleep_until":
      return { type: "step_sleep_until", ...base, timestamp: String(step.at ?? HOLE) };
    case "wait_event": {
      const options = { event_type: step.event ?? HOLE, timeout: step.timeout_ms ?? null };
      return {
        type: "step_wait_for_event",
        ...base,
        options: { ...options, ...(step.key && { key: step.key }) },
      };
    }
    case "subworkflow":
      return { type: "child", ...base, workflow: step.definition ?? "unknown" };
    case "parallel": {
      const named = !Array.isArray(step.branches);
      const nodes = Object.entries(step.branches ?? []).map(([key, branch]) => {
        const inner = drawList(branch, named ? `${place}.branches.${key}` : `${place}.branches[${key}]`);
        return inner.length === 1 && inner[0] && !named ? inner[0] : block(inner, named ? key : undefined);
      });
      return { type: "group", ...base, kind: "all", nodes };
    }
    case "foreach": {
      const header = typeof step.over === "string" ? step.over : JSON.stringify(step.over);
      const nodes = drawList(step.body, `${place}.body`);
      const { concurrency } = step;
      return { type: "group", ...base, kind: "each", header, ...(concurrency && { concurrency }), nodes };
    }
    case "loop": {
      const until = step.until ? ` until ${predicate(step.until)}` : "";
      const limit = step.max_iterations ? `, at most ${step.max_iterations} times` : "";
      const nodes = drawList(step.body, `${place}.body`);
      return {
        type: "loop",
        id: "",
        kind: "do_while",
        header: `repeat${until}${limit}`,
        label: step.id,
        nodes,
      };
    }
  }
}

function configOf({ retry, step_timeout_ms, effect }: Step): StepConfig {
  return {
    retries: {
      limit: (retry?.max_attempts ?? 1) - 1,
      delay: retry?.initial_ms ?? 1000,
      backoff: retry?.backoff ?? "exponential",
      maxDelay: retry?.max_ms ?? Math.max(60_000, Number(retry?.initial_ms ?? 0)),
    },
    timeout: step_timeout_ms ?? false,
    ...(effect === "at_most_once" && { effect: "at-most-once" }),
  };
}

const OPERATORS = new Map(Object.entries({ eq: "==", ne: "!=", lt: "<", lte: "<=", gt: ">", gte: ">=" }));

function predicate(test: unknown, nested = false): string {
  const { all, any, not, path, op, value } = Object(test) as Record<string, unknown>;
  const parts = all ?? any;
  if (Array.isArray(parts)) {
    const text = parts.map((part) => predicate(part, true)).join(all ? " and " : " or ");
    return nested ? `(${text})` : text;
  }
  if (not) return `not (${predicate(not)})`;
  const words = [path, OPERATORS.get(op as string) ?? op, JSON.stringify(value)];
  return words.filter((word) => typeof word === "string").join(" ");
}
