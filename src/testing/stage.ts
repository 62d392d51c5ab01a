// Stands between the engine and the workflows under test: swaps in mocks, and sees which bodies are running.
import { CodeExecution } from "../code/execution.ts";
import { StepOperation } from "../code/step.ts";
import type { Attempt, StepPlan } from "../engine/driving/attempt.ts";
import type { Host, Workflow } from "../engine/workflow.ts";
import { encode } from "../values/codec.ts";
import { forAttempt, type Mock, type MockContext, Mocks, play, TIMES_OUT } from "./mocks.ts";
import { RealWork } from "./real-work.ts";
import type { ReplayCheck } from "./replay-check.ts";
import { TaskWorker } from "./tasks.ts";

export interface MockOptions {
  /** Steps and tasks, of the run and its children, by name, `name#2` or id. */
  steps?: Record<string, Mock<MockContext>>;
  /** Child workflows, by the workflow's name. A function gets the child's input. */
  children?: Record<string, Mock<never>>;
}

function untilAborted({ signal }: MockContext): Promise<unknown> {
  return new Promise((resolve) => signal.addEventListener("abort", resolve));
}

export class Stage {
  readonly steps: Mocks<MockContext>;
  readonly children: Mocks<never>;
  readonly tasks: TaskWorker;
  /** Attempts whose bodies may need real time. Some are over. */
  readonly bodies = new Set<Attempt>();
  readonly realWork: RealWork;
  /** Rises whenever the code asks for something or a body begins. */
  activity = 0;
  private readonly check?: ReplayCheck;

  constructor({ steps, children }: MockOptions, check?: ReplayCheck) {
    this.check = check;
    this.steps = new Mocks("steps", steps);
    this.children = new Mocks("children", children);
    this.tasks = new TaskWorker(this.steps);
    this.realWork = new RealWork();
  }

  /** What the engine is given in place of `workflows`. Their schedules do not run. */
  cast(workflows: readonly Workflow[]): Workflow[] {
    const missing = this.children.names.filter((name) => !workflows.some((known) => known.name === name));
    return [...new Set(workflows), ...missing.map((name) => this.understudy(name))].map((workflow) => ({
      ...workflow,
      schedules: [],
      open: (host) => this.open(workflow, host),
    }));
  }

  /** Not made by `defineWorkflow`, which would put it in the real child's place for the whole process. */
  private understudy(name: string): Workflow {
    const run = (_: unknown, input: never) => play(this.children.find(name)?.mock, input);
    return {
      ...{ name, version: 1, program: `${name}@mock`, jsonSchema: () => undefined },
      terms: (input) => ({ input: encode(input, `The input of ${name}`) }),
      open: (host) => new CodeExecution(host, { run, errors: [], parse: (input) => input }),
    };
  }

  private async open(workflow: Workflow, host: Host) {
    const { parent, workflow: name } = host.state.start;
    const mocked = parent && this.children.find(name);
    const execution = await (mocked ? this.understudy(name) : workflow).open(this.watched(host));
    this.realWork.owners.add(execution);
    return execution;
  }

  private watched(host: Host): Host {
    return {
      core: host.core,
      get state() {
        return host.state;
      },
      get position() {
        return host.position;
      },
      nudge: () => {
        this.activity++;
        host.nudge();
      },
      submit: (command, args, done) => {
        if (command === "scheduleTask") this.tasks.serve(host, args as never);
        this.check?.submitted(host.state, command, args);
        host.submit(command, args, done);
      },
      runStep: (plan, fresh) => {
        const staged = this.staged(plan);
        this.check?.planned(host.state, staged);
        host.runStep(staged, fresh);
      },
    };
  }

  private staged(plan: StepPlan): StepPlan {
    const { step, retries, timeout, reserveUsd } = plan;
    const body = (attempt: Attempt) => {
      this.activity++;
      const found = this.steps.findFor(step);
      const mock = forAttempt(found?.mock, attempt.number);
      if (mock !== TIMES_OUT) this.bodies.add(attempt);
      if (!found || !(plan instanceof StepOperation)) return plan.body(attempt);
      const { scope } = plan;
      const fn = mock === TIMES_OUT ? untilAborted : (context: MockContext) => play(mock, context);
      new StepOperation(scope.owner as CodeExecution, scope, step.op, step.name, { retries }, fn).body(
        attempt,
      );
    };
    return { step, retries, timeout, reserveUsd, abandoned: () => plan.abandoned?.() ?? false, body };
  }
}
