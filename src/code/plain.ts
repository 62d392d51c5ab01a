import { type Cancelled, isCompleted, isFailed, type Settled, type Stamped } from "../kernel/events.ts";
import { decode } from "../values/codec.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { toThrown } from "../values/failure.ts";
import type { CodeExecution } from "./execution.ts";
import { Operation } from "./operation.ts";
import type { Scope } from "./scope.ts";

/** An operation that settles with the value or error in its event. The first pass gets the decoded copy too. */
export abstract class PlainOperation extends Operation {
  protected readonly execution: CodeExecution;
  errors: readonly ErrorClass[];

  constructor(execution: CodeExecution, scope: Scope, id: string, name: string) {
    super(execution, scope, id, name);
    this.execution = execution;
    this.errors = execution.code.errors;
  }

  settle(event: Settled | Stamped<Cancelled>): void {
    if (isCompleted(event)) this.resolve(decode(event.output, this.errors));
    else if (isFailed(event)) this.reject(toThrown(event.error, this.errors));
  }
}

/** A sleep, a child or a task: one command opens it, and the journal does the rest. */
export class CommandOperation extends PlainOperation {
  private readonly submit: (opening: Operation["opening"]) => void;

  constructor(execution: CodeExecution, kind: string, name: string, submit: CommandOperation["submit"]) {
    const { scope } = execution;
    super(execution, scope, scope.nextId(kind, name), name);
    this.submit = submit;
  }

  open(): void {
    this.submit(this.opening);
  }
}
