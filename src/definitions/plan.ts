// A definition once it is checked: what the driver walks.
import type { ValidateFunction } from "ajv";
import type { Retries, Terms } from "../kernel/events.ts";
import type { Json } from "../values/json.ts";
import type { Path } from "./path.ts";

/** Gives what is at a path, or null. */
export type Read = (path: Path) => Json;
export type Template = (read: Read) => Json;
export type Predicate = (read: Read) => boolean;

/** Where in the document something is. */
export interface Position {
  /** The steps around it, outermost first. */
  owners: Container[];
  /** Its branch, when the last of `owners` is a `parallel`. */
  branch?: string;
  /** Rises in the order written. */
  order: number;
}

interface Common extends Position {
  id: string;
  when?: Predicate;
  /** `on_error: "continue"`. */
  tolerant: boolean;
}

export interface Call {
  definition: string;
  version?: number;
}

export type Leaf = Common &
  (
    | {
        kind: "task";
        type: Template;
        input?: Template;
        retries: Retries;
        timeoutMs?: number;
        atMostOnce?: true;
        sensitive?: true;
      }
    | { kind: "sleep"; ms: Template }
    | { kind: "sleep_until"; at: Template }
    | {
        kind: "wait_event";
        event: Template;
        key?: Template;
        timeoutMs?: Template;
        skipParked?: true;
        mayTimeOut: boolean;
      }
    | ({ kind: "subworkflow"; input?: Template } & Call)
  );

export type Parallel = Common & { kind: "parallel"; branches: Map<string, Step[]> };
export type Foreach = Common & {
  kind: "foreach";
  over: Template;
  body: Step[];
  concurrency: number;
  maxItems: number;
};
export type Loop = Common & { kind: "loop"; body: Step[]; maxIterations: number; until?: Predicate };
export type Container = Parallel | Foreach | Loop;
export type Step = Leaf | Container;

export interface Plan {
  description?: string;
  /** Of `input_schema`. */
  validator?(): Promise<ValidateFunction>;
  limits: Pick<Terms, "maxSteps" | "timeoutMs" | "maxCostUsd">;
  steps: Step[];
  output?: Template;
  byId: Map<string, Step>;
  calls: Call[];
}

export function isContainer(step: Step): step is Container {
  return step.kind === "parallel" || step.kind === "foreach" || step.kind === "loop";
}
