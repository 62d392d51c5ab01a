// The test API of `cloudflare:test`. It changes the runs that the binding's own engine drives.
import { watchRun } from "../engine/api/follow.ts";
import { sleep } from "../engine/runtime.ts";
import { occurrenceOf } from "../kernel/op-ids.ts";
import type { RunState } from "../kernel/state.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { ErrorData } from "../values/run.ts";
import { WorkflowBinding } from "./binding.ts";
import { checkId, findInstance, loadInstance, type Target } from "./identity.ts";
import { statusOf } from "./instance.ts";
import { Modifications, register, type StepSelector } from "./modifiers.ts";
import { restored } from "./streams.ts";
import type { ErrorSummary, InstanceStatus } from "./types.ts";

const POLL_MS = 5;

function modifierOf(changes: Modifications) {
  return {
    disableSleeps: async (steps?: StepSelector[]) => changes.sleeps.add(steps),
    disableRetryDelays: async (steps?: StepSelector[]) => changes.retryDelays.add(steps),
    mockStepResult: async (step: StepSelector, result: unknown) =>
      changes.substitute(step, { result, times: Infinity }),
    mockStepError: async (step: StepSelector, error: Error, times = Infinity) =>
      changes.substitute(step, { error, times }),
    forceStepTimeout: async (step: StepSelector, times = Infinity) =>
      changes.substitute(step, { timesOut: true, times }),
    mockEvent: async (event: { type: string; payload: unknown }) => void changes.events.push(event),
    forceEventTimeout: async (step: StepSelector) => changes.eventTimeouts.add([step]),
  };
}

export type WorkflowInstanceModifier = ReturnType<typeof modifierOf>;
type Modify = (modifier: WorkflowInstanceModifier) => unknown;

/** Holds modifications, which apply from the first `apply` until it is disposed of. */
class Modifying {
  protected readonly target: Target;
  protected readonly changes = new Modifications();
  protected disposed = false;
  private undo?: () => void;

  constructor(target: Target) {
    this.target = target;
  }

  protected apply(id?: string): void {
    this.undo ??= register(this.target.core, this.target.workflow, id, this.changes);
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    this.undo?.();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }
}

export class WorkflowInstanceIntrospector extends Modifying {
  private readonly id: string;

  constructor(target: Target, id: string) {
    super(target);
    this.id = checkId(id);
  }

  async modify(change: Modify): Promise<this> {
    await change(modifierOf(this.changes));
    this.apply(this.id);
    return this;
  }

  /** Rejects if the instance ends in another status. */
  async waitForStatus(status: InstanceStatus["status"]): Promise<void> {
    await this.until((state) => {
      if (statusOf(state).status === status) return true;
      if (state.end) throw this.unmet(state, `it will never be ${status}`);
      return false;
    });
  }

  /** Rejects with the step's error if it fails. */
  async waitForStepResult({ name, index = 1 }: StepSelector): Promise<unknown> {
    const { core, project } = this.target;
    const { id } = await this.until(() => true);
    for await (const event of watchRun(core, project, id)) {
      const { kind, op, ...step } = event as {
        kind: string;
        op?: string;
        name?: string;
        output?: unknown;
        error?: ErrorData;
      };
      if (step.name !== name || occurrenceOf(op ?? "") !== index) continue;
      if (kind === "step.completed") return restored(step.output);
      if (kind === "step.failed") throw Object.assign(new Error(), step.error);
    }
    throw this.unmet(await loadInstance(this.target, this.id), `step ${quote(name)} has no result`);
  }

  async getOutput(): Promise<unknown> {
    await this.waitForStatus("complete");
    return statusOf(await loadInstance(this.target, this.id)).output;
  }

  async getError(): Promise<ErrorSummary> {
    await this.waitForStatus("errored");
    return statusOf(await loadInstance(this.target, this.id)).error as ErrorSummary;
  }

  /** The instance need not exist yet. */
  private async until(isMet: (state: RunState) => boolean): Promise<RunState> {
    while (!this.disposed) {
      const state = await findInstance(this.target, this.id);
      if (state && isMet(state)) return state;
      await sleep(this.target.core.clock, POLL_MS);
    }
    throw new StepwellError(
      "test_stuck",
      `The introspector of ${quote(this.id)} was disposed of. Await its waits first.`,
    );
  }

  private unmet(state: RunState, consequence: string): StepwellError {
    const { status, error } = statusOf(state);
    return new StepwellError(
      "test_stuck",
      `Instance ${quote(this.id)} is ${status}${error ? ` (${error.message})` : ""}, so ${consequence}.`,
    );
  }
}

export class WorkflowIntrospector extends Modifying {
  constructor(target: Target) {
    super(target);
    this.apply();
  }

  async modifyAll(change: Modify): Promise<void> {
    await change(modifierOf(this.changes));
  }

  /** One introspector for each instance that was created since this one was. */
  get(): WorkflowInstanceIntrospector[] {
    return this.changes.created.map((id) => new WorkflowInstanceIntrospector(this.target, id));
  }
}

export async function introspectWorkflowInstance(
  binding: WorkflowBinding<never>,
  id: string,
): Promise<WorkflowInstanceIntrospector> {
  return new WorkflowInstanceIntrospector(WorkflowBinding.targetOf(binding), id);
}

export async function introspectWorkflow(binding: WorkflowBinding<never>): Promise<WorkflowIntrospector> {
  return new WorkflowIntrospector(WorkflowBinding.targetOf(binding));
}
