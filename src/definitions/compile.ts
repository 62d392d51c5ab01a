// Checks a definition, and turns it into a plan.
import type { ValidateFunction } from "ajv";
import { hasCode, messageOf, quote } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import { enforce } from "../values/schema.ts";
import { canonical } from "./canonical.ts";
import { type OnPath, type Path, parsePath } from "./path.ts";
import { compileInputSchema, Patterns } from "./pattern.ts";
import type { Call, Container, Plan, Position, Step, Template } from "./plan.ts";
import { compilePredicate } from "./predicate.ts";
import { RESULT_FIELDS, resolvePath } from "./references.ts";
import { refusal, within } from "./refusal.ts";
import { Id, parse, SHALLOW, type StepFields } from "./schema.ts";
import { compileTemplate } from "./template.ts";

const DEFAULT_MAX_DELAY_MS = 60_000;

class Compiler {
  readonly byId = new Map<string, Step>();
  readonly calls: Call[] = [];
  private readonly reads: [Path, Position][] = [];
  private readonly places = new Map<string, string>();
  private readonly patterns = new Patterns();

  readAt(position: Position): OnPath {
    return (path) => this.reads.push([path, position]);
  }

  resolvePaths(): void {
    for (const [path, position] of this.reads) resolvePath(path, position, this.byId);
  }

  /** One step, or a list of them. */
  list(given: unknown, place: string, owners: Container[], branch?: string): Step[] {
    if (!Array.isArray(given)) return [this.step(given, place, owners, branch)];
    if (given.length === 0) throw refusal(place, "the list is empty. Give at least one step.");
    return given.map((item, index) => this.step(item, within(place, index), owners, branch));
  }

  private step(given: unknown, place: string, owners: Container[], branch: string | undefined): Step {
    const fields = parse(SHALLOW.step, given, place);
    const { id, when } = fields;
    const taken = this.places.get(id);
    if (taken)
      throw refusal(within(place, "id"), `${quote(id)} is also the id of ${taken}. Give each step its own.`);
    const position = { owners, branch, order: this.places.size };
    this.places.set(id, place);
    const onPath = this.readAt(position);
    const step = {
      ...{ id, ...position, tolerant: fields.on_error === "continue" },
      when:
        when === undefined ? undefined : compilePredicate(when, within(place, "when"), onPath, this.patterns),
      ...this.particulars(fields, place, onPath),
    } as Step;
    this.byId.set(id, step);
    this.fill(step, fields, place);
    return step;
  }

  private particulars(fields: StepFields, place: string, onPath: OnPath) {
    const template = (key: string, value: unknown) =>
      value === undefined ? undefined : compileTemplate(value as Json, within(place, key), onPath);
    switch (fields.kind) {
      case "task":
      case "agent": {
        const {
          max_attempts,
          backoff,
          initial_ms,
          max_ms = Math.max(DEFAULT_MAX_DELAY_MS, initial_ms),
        } = fields.retry;
        return {
          kind: "task",
          type: template("type", fields.type ?? fields.id),
          input: template("input", fields.input),
          retries: { limit: max_attempts - 1, backoff, delayMs: initial_ms, maxDelayMs: max_ms },
          timeoutMs: fields.step_timeout_ms,
          atMostOnce: fields.effect === "at_most_once" || undefined,
          sensitive: fields.sensitive || undefined,
        };
      }
      case "sleep":
        return { kind: fields.kind, ms: template("ms", fields.ms) };
      case "sleep_until":
        return { kind: fields.kind, at: template("at", fields.at) };
      case "wait_event":
        return {
          kind: fields.kind,
          event: template("event", fields.event),
          key: template("key", fields.key),
          timeoutMs: template("timeout_ms", fields.timeout_ms),
          skipParked: !fields.accept_parked || undefined,
          mayTimeOut: fields.on_timeout === "continue",
        };
      case "subworkflow": {
        const { kind, definition, version } = fields;
        if (definition.includes("${"))
          throw refusal(
            within(place, "definition"),
            "it cannot be a template, as its version is pinned when the run starts.",
          );
        this.calls.push({ definition, version });
        return { kind, definition, version, input: template("input", fields.input) };
      }
      case "parallel":
        return { kind: fields.kind, branches: new Map() };
      case "foreach": {
        const { kind, concurrency = Infinity, max_items } = fields;
        return {
          kind,
          over: compileOver(fields.over as Json, within(place, "over"), onPath),
          concurrency,
          maxItems: max_items,
        };
      }
      case "loop":
        return { kind: fields.kind, maxIterations: fields.max_iterations };
    }
  }

  /** Adds what nests in a step, which refers back to it. */
  private fill(step: Step, fields: StepFields, place: string): void {
    if (step.kind === "parallel" && fields.kind === "parallel") {
      const owners = [...step.owners, step];
      for (const { name, body, at } of branchesOf(fields.branches as object, within(place, "branches"))) {
        step.branches.set(name, this.list(body, at, owners, name));
        if (RESULT_FIELDS.includes(parse(Id, name, at)))
          throw refusal(at, `a branch named ${quote(name)} would hide steps.${step.id}.${name}. Rename it.`);
      }
    } else if ((step.kind === "foreach" || step.kind === "loop") && "body" in fields) {
      const owners = [...step.owners, step];
      step.body = this.list(fields.body, within(place, "body"), owners);
      if (step.kind === "loop" && "until" in fields)
        step.until = compilePredicate(
          fields.until,
          within(place, "until"),
          this.readAt({ owners, order: Infinity }),
          this.patterns,
        );
    }
  }
}

/** In a list of branches, each is named after its last step. */
function branchesOf(branches: object, place: string): { name: string; body: unknown; at: string }[] {
  const all = Array.isArray(branches)
    ? branches.map((body, index) => ({ name: [body].flat().at(-1)?.id, body, at: within(place, index) }))
    : Object.entries(branches).map(([name, body]) => ({ name, body, at: within(place, name) }));
  if (all.length === 0) throw refusal(place, "there is no branch. Give at least one.");
  return all;
}

function compileOver(over: Json, place: string, onPath: OnPath): Template {
  if (typeof over !== "string") return compileTemplate(over, place, onPath);
  const path = parsePath(over.replace(/^\$\{(.*)\}$/s, "$1"), place);
  onPath(path);
  return (read) => read(path);
}

export function compile(body: Json): Plan {
  const { description, limits = {}, steps, output, input_schema } = parse(SHALLOW.document, body, "");
  const compiler = new Compiler();
  const plan: Plan = {
    description,
    validator: input_schema && (() => compileInputSchema(input_schema)),
    limits: { maxSteps: limits.max_steps, timeoutMs: limits.run_timeout_ms, maxCostUsd: limits.max_cost_usd },
    steps: compiler.list(steps, "steps", []),
    byId: compiler.byId,
    calls: compiler.calls,
  };
  if (output !== undefined)
    plan.output = compileTemplate(output as Json, "output", compiler.readAt({ owners: [], order: Infinity }));
  else if ([...plan.byId.values()].some((step) => step.kind === "task" && step.sensitive))
    throw refusal("output", "its default could show a sensitive step's output. Give one, such as null.");
  compiler.resolvePaths();
  return plan;
}

/** A schema that runs away on an empty object would otherwise be found out by the first start. */
function tryOut(validator: ValidateFunction): void {
  try {
    enforce(validator, {}, "An input");
  } catch (error) {
    if (!hasCode(error, "invalid_input")) throw error;
  }
}

/** Every check that a definition must pass to be stored. `text` is its canonical form. */
export async function check(given: unknown): Promise<{ body: Json; text: string; plan: Plan }> {
  const text = canonical(given);
  const body = JSON.parse(JSON.stringify(given));
  const plan = compile(body);
  try {
    const validator = await plan.validator?.();
    if (validator) tryOut(validator);
  } catch (error) {
    throw refusal("input_schema", messageOf(error));
  }
  return { body, text, plan };
}
