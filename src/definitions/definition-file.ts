import type { Startable } from "../engine/catalog.ts";
import type { Workflow } from "../engine/workflow.ts";
import { invalid } from "../values/check.ts";
import type { JsonSchema } from "../values/schema.ts";
import { DEFINITIONS_PROGRAM } from "./library.ts";

/** A definition that was read from a file. Passed to `createEngine` as a workflow, it is stored there. */
export class DefinitionFile implements Workflow {
  readonly program = DEFINITIONS_PROGRAM;
  readonly cursor = true;
  readonly name: string;
  readonly body: { description?: string; input_schema?: JsonSchema };
  stored?: Startable;

  constructor(name: string, body: object) {
    this.name = name;
    this.body = body;
  }

  /** 0 until it is stored. */
  get version(): number {
    return this.stored?.version ?? 0;
  }

  get description(): string | undefined {
    return this.body.description;
  }

  jsonSchema(): JsonSchema | undefined {
    return this.body.input_schema;
  }

  terms(input: unknown, project: string) {
    return (this.stored ?? this.open()).terms(input, project);
  }

  /** The library opens the runs of every definition. */
  open(): never {
    throw invalid(`The definition ${this.name} is not stored. Pass it to createEngine({ workflows }).`);
  }
}
