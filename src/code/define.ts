import type { Schedule } from "../engine/chores/schedules.ts";
import type { Workflow } from "../engine/workflow.ts";
import { checkFunction, checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { quote, StepwellError } from "../values/errors.ts";
import {
  checkSchema,
  type Schema,
  type SchemaInput,
  type SchemaOutput,
  toJsonSchema,
  validate,
} from "../values/schema.ts";
import type { Continuation, Stop } from "./endings.ts";
import { CodeExecution } from "./execution.ts";
import { checkSchedules, type FlowControl, flowControl } from "./flow-control.ts";
import { inputCheckOf } from "./input-check.ts";
import { type CodeWorkflow, recall, remember } from "./registry.ts";
import { containRejections } from "./rejections.ts";
import type { Wf } from "./types.ts";

export interface Meta {
  name: string;
  description?: string;
  /** A run keeps the version that it started with. Default 1. */
  version?: number;
}

export interface Command {
  argv: string[];
  cwd: string;
}

/** `Given` is the input as callers give it, and `Input` as its schema hands it on. */
interface Definition<Given, Input, Result> extends FlowControl<NoInfer<Input>> {
  meta: Meta;
  /** Turns the arguments of `stepwell run` into input. */
  prepare?: (command: Command) => Given | Promise<Given>;
  /** Classes of errors that `instanceof` should know again after they are stored. */
  errors?: readonly ErrorClass[];
  schedules?: readonly Schedule<NoInfer<Given>>[];
  run: (wf: Wf<NoInfer<Given>>, input: Input) => Result;
}

type OutputOf<Result> = Exclude<Awaited<Result>, Stop | Continuation>;

const KEYS = [
  "meta",
  "input",
  "prepare",
  "errors",
  "limits",
  "concurrency",
  "rateLimit",
  "debounce",
  "schedules",
  "run",
];

export function defineWorkflow<Result, Input = unknown>(
  definition: Definition<Input, Input, Result> & { input?: undefined },
): Workflow<Input, OutputOf<Result>>;
// Last, because TypeScript explains a mistake by the last overload.
export function defineWorkflow<const S extends Schema, Result>(
  definition: Definition<NoInfer<SchemaInput<S>>, NoInfer<SchemaOutput<S>>, Result> & { input: S },
): Workflow<SchemaInput<S>, OutputOf<Result>>;
export function defineWorkflow(untyped: object): Workflow {
  const definition = untyped as Definition<never, never, unknown> & { input?: Schema };
  checkKeys(definition, "The workflow", KEYS);
  const { meta, input: schema, prepare, errors = [], schedules = [], run } = definition;
  checkKeys(meta, "The workflow's meta", ["name", "description", "version"]);
  const name = checkName(meta.name, "meta.name");
  const version = checkInteger(meta.version ?? 1, `meta.version of ${name}`, 1, Number.MAX_SAFE_INTEGER);
  checkFunction(run, `run of ${name}`);
  checkSchema(schema, `input of ${name}`);
  checkSchedules(name, schedules);
  if (prepare !== undefined) checkFunction(prepare, `prepare of ${name}`);
  if (!Array.isArray(errors) || !errors.every((type) => type?.prototype instanceof Error)) {
    throw invalid(`errors of ${name} is ${quote(errors)}. Give a list of classes that extend Error.`);
  }
  const { termsOf, gateLimits } = flowControl(name, definition);
  const what = `The input of ${name}`;
  const parse = (input: unknown) => validate(schema, input, what);

  const workflow: CodeWorkflow = {
    name,
    version,
    program: `${name}@${version}`,
    description: meta.description,
    debounced: definition.debounce !== undefined,
    gateLimits,
    schedules,
    prepare,
    code: { run, errors, parse },
    jsonSchema: () => toJsonSchema(schema),
    inputCheck: () => inputCheckOf(schema),
    terms(given, project) {
      const finish = (input: unknown) => ({
        input: encode(input, what, errors),
        ...termsOf(input as never, project),
      });
      const parsed = schema ? parse(given) : given;
      return schema && parsed instanceof Promise ? parsed.then(finish) : finish(parsed);
    },
    find: (wanted, wantedVersion) =>
      wanted === name && wantedVersion === version ? workflow : recall(wanted, wantedVersion),
    open(host) {
      const { start } = host.state;
      const found = workflow.find?.(start.workflow, start.version) as CodeWorkflow | undefined;
      if (!found) {
        throw new StepwellError(
          "unknown_workflow",
          `This process has no version ${start.version} of ${start.workflow}. Import it wherever ${name} runs.`,
        );
      }
      containRejections();
      return new CodeExecution(host, found.code);
    },
  };
  remember(workflow);
  return workflow;
}
