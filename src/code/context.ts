// The `wf` that a workflow's code is given. It checks arguments, and leaves the rest to operations.
import { hash } from "node:crypto";
import { isWorkflow } from "../engine/catalog.ts";
import type { Workflow } from "../engine/workflow.ts";
import { checkDepth } from "../kernel/commands/opening.ts";
import { checkFlag, checkFunction, checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { encode } from "../values/codec.ts";
import { type Due, type Duration, toDue, toMs, toTime } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import { MAX_NOTE_BYTES, MAX_PRIORITY, MAX_STEPS } from "../values/limits.ts";
import { checkSchema, type Schema, validate } from "../values/schema.ts";
import { askPerson } from "./approval.ts";
import { CONFIG_KEYS, DEFAULT_POLICY, policyOf } from "./config.ts";
import { Continuation, Stop } from "./endings.ts";
import type { CodeExecution } from "./execution.ts";
import { GroupOperation } from "./group.ts";
import { CommandOperation } from "./plain.ts";
import { remember } from "./registry.ts";
import { StepOperation } from "./step.ts";
import { logLine } from "./step-context.ts";
import { transactionStep } from "./transaction.ts";
import type {
  ApprovalOptions,
  ChildOptions,
  GroupOptions,
  ParallelOptions,
  StepBody,
  StepConfig,
  StepOptions,
  TaskOptions,
  WaitOptions,
  Wf,
} from "./types.ts";
import { WaitOperation } from "./wait.ts";

type AnyBody = StepBody<unknown>;
type AnyOptions = StepOptions<never>;

/** The members that are getters may be taken off `wf` and passed around. */
export class Context implements Wf<unknown> {
  readonly #execution: CodeExecution;

  constructor(execution: CodeExecution) {
    this.#execution = execution;
  }

  /** For the engine's own operations that are built on `wf`. */
  static executionOf(wf: Wf<never>): CodeExecution {
    return (wf as Context).#execution;
  }

  get runId(): string {
    return this.#execution.host.state.id;
  }

  get agents(): Wf["agents"] {
    return this.#execution.agents;
  }

  get deadline(): Date | undefined {
    const { deadline } = this.#execution.host.state;
    return deadline === undefined ? undefined : new Date(deadline);
  }

  do(
    name: string,
    second: StepConfig | AnyBody,
    third?: AnyBody | AnyOptions,
    fourth?: AnyOptions,
  ): Promise<never> {
    const execution = this.#execution;
    const configured = typeof second !== "function";
    const body = (configured ? third : second) as AnyBody;
    const options = (configured ? fourth : third) as StepOptions<unknown> | undefined;
    checkName(name, "A step's name");
    if (typeof body !== "function") checkFunction(body, `The body of step ${quote(name)}`);
    const policy = configured ? policyOf(second ?? {}, `step "${name}"`) : DEFAULT_POLICY;
    const { scope } = execution;
    const rollback = options && this.#rollbackOf(name, options);
    const step = new StepOperation(execution, scope, scope.nextId("step", name), name, policy, body);
    if (rollback) {
      step.rollback = rollback;
      step.step.undoable = true;
      execution.undoable.push(step);
    }
    return execution.ask(step);
  }

  transaction(name: string, ...rest: unknown[]): Promise<never> {
    const { host, code } = this.#execution;
    const run = {
      id: this.runId,
      seed: host.state.start.seed,
      reader: host.core.reader,
      errors: code.errors,
    };
    return this.do(name, ...transactionStep(name, run, rest));
  }

  #rollbackOf(name: string, options: StepOptions<unknown>): StepOperation["rollback"] {
    const of = `the rollback of step ${quote(name)}`;
    checkKeys(options, `The options of step ${quote(name)}`, ["rollback", "rollbackConfig"]);
    if (options.rollback === undefined) return undefined;
    checkFunction(options.rollback, of);
    // A finished step's body is not replayed, so a handler set inside it would be lost in a restart.
    if (this.#execution.scope.attempt)
      throw invalid(
        `Step ${quote(name)} is inside another step, so it cannot have a rollback. Put the rollback on the outer step.`,
      );
    return { handler: options.rollback, policy: policyOf(options.rollbackConfig ?? {}, of) };
  }

  sleep(name: string, duration: Duration): Promise<void> {
    return this.#sleep(name, { ms: toMs(duration, `The duration of sleep ${quote(name)}`) });
  }

  sleepUntil(name: string, when: Date | number): Promise<void> {
    return this.#sleep(name, { at: toTime(when, `The time of sleep ${quote(name)}`) });
  }

  #sleep(name: string, due: Due): Promise<void> {
    const execution = this.#execution;
    checkName(name, "A sleep's name");
    return execution.ask(
      new CommandOperation(execution, "sleep", name, (opening) =>
        execution.host.submit("sleep", { due, ...opening }),
      ),
    );
  }

  waitForEvent(name: string, options: WaitOptions<Schema | undefined>): Promise<never> {
    const of = `wait ${quote(checkName(name, "A wait's name"))}`;
    checkKeys(options, `The options of ${of}`, ["type", "key", "timeout", "schema"]);
    const { type, key, timeout, schema } = options;
    checkSchema(schema, `schema of ${of}`);
    if (key !== undefined) checkName(key, `key of ${of}`);
    const plan = {
      event: checkName(type, `type of ${of}`),
      key,
      parse: (payload: unknown) => validate(schema, payload, `The payload of event ${quote(type)}`),
      due: toDue(timeout, `timeout of ${of}`),
    };
    return this.#execution.ask(new WaitOperation(this.#execution, name, plan));
  }

  approval(name: string, options: ApprovalOptions<Schema | undefined> = {}): Promise<never> {
    return askPerson(this.#execution, "approval", name, options) as Promise<never>;
  }

  child(
    name: string,
    workflow: Workflow | string,
    input?: unknown,
    options: ChildOptions = {},
  ): Promise<never> {
    const execution = this.#execution;
    const { host, code } = execution;
    const of = `child ${quote(checkName(name, "A child's name"))}`;
    checkKeys(options, `The options of ${of}`, ["detached", "timeout", "priority", "version"]);
    checkDepth(host.state, of);
    const { detached, priority } = options;
    checkFlag(detached, `detached of ${of}`);
    if (priority !== undefined) checkInteger(priority, `priority of ${of}`, -MAX_PRIORITY, MAX_PRIORITY);
    const given = isWorkflow(workflow) ? workflow : undefined;
    const known = given && remember(given);
    const request = {
      workflow: given?.name ?? checkName(workflow, `The workflow of ${of}`),
      version: given?.version ?? options.version,
      // A child that was never registered runs wherever its parent can.
      program:
        known && !host.core.catalog.held(known.name, known.version) ? host.state.start.program : undefined,
      input: encode(input, `The input of ${of}`, code.errors),
      due: toDue(options.timeout, `timeout of ${of}`),
      ...{ detached, priority },
    };
    const child = new CommandOperation(execution, "child", name, (opening) =>
      host.submit("child", { ...opening, ...request, childId: host.core.ids.run() }),
    );
    child.errors = [...new Set([...(known?.code.errors ?? []), ...code.errors])];
    child.outlivesScope = detached === true;
    return execution.ask(child);
  }

  task(name: string, options: TaskOptions): Promise<never> {
    const execution = this.#execution;
    const of = `task ${quote(checkName(name, "A task's name"))}`;
    const { retries, timeout, atMostOnce, sensitive } = policyOf(options, of, [
      "type",
      "input",
      "sensitive",
      ...CONFIG_KEYS,
    ]);
    if (timeout && "at" in timeout)
      throw invalid(
        `timeout of ${of} is a Date. A task's clock starts when a worker claims it, so give a duration.`,
      );
    const task = {
      type: checkName(options.type, `type of ${of}`),
      input: encode(options.input, `The input of ${of}`),
      retries,
      timeoutMs: timeout?.ms,
      sensitive,
    };
    return execution.ask(
      new CommandOperation(execution, "step", name, (opening) =>
        execution.host.submit("scheduleTask", { atMostOnce, task, ...opening }),
      ),
    );
  }

  parallel<Item>(
    items: Iterable<Item>,
    each: (item: Item, index: number) => unknown,
    options: ParallelOptions = {},
  ): Promise<never> {
    checkKeys(options, "The options of wf.parallel", ["concurrency", "timeout", "label"]);
    checkFunction(each, "The second argument of wf.parallel");
    if (typeof items?.[Symbol.iterator] !== "function")
      throw invalid(`wf.parallel was given ${quote(items)}. Give an array or another iterable.`);
    const { concurrency = Infinity } = options;
    if (concurrency !== Infinity) checkInteger(concurrency, "concurrency of wf.parallel", 1, MAX_STEPS);
    const list = [...items];
    // They would all begin, and fill the memory, before the limit on steps is met.
    if (Math.min(list.length, concurrency) > MAX_STEPS)
      throw invalid(
        `wf.parallel was given ${list.length} items, over the limit of ${MAX_STEPS} steps in a run. Give each step or child a batch of them.`,
      );
    const group = this.#group("parallel", options);
    group.parallel(list, each, concurrency);
    return group.promise;
  }

  race(branches: Record<string, () => unknown>, options: GroupOptions = {}): Promise<never> {
    checkKeys(options, "The options of wf.race", ["timeout", "label"]);
    const entries = Object.entries(branches ?? {});
    if (entries.length === 0) throw invalid("wf.race has no branches. Give an object of functions.");
    for (const [name, run] of entries)
      checkFunction(run, `Branch ${quote(checkName(name, "A branch's name"))} of wf.race`);
    const group = this.#group("race", options);
    group.race(entries);
    return group.promise;
  }

  #group(kind: "parallel" | "race", { label, timeout }: GroupOptions): GroupOperation {
    if (label !== undefined) checkName(label, `label of wf.${kind}`);
    const group = new GroupOperation(this.#execution, kind, label, toDue(timeout, `timeout of wf.${kind}`));
    void this.#execution.ask(group);
    return group;
  }

  get stop() {
    return (reason: string) => new Stop(logLine(["%s", reason]));
  }

  get continueAsNew() {
    return (input: unknown) => new Continuation(input);
  }

  get now() {
    const execution = this.#execution;
    return () => new Date(execution.scope.attempt ? execution.host.core.clock.now() : execution.clock);
  }

  get random() {
    return () => Number.parseInt(this.#draw().slice(0, 13), 16) / 2 ** 52;
  }

  get uuid() {
    return () =>
      this.#draw().replace(
        /^(.{8})(.{4}).(.{3})(.)(.{3})(.{12}).*/,
        (_, a, b, c, variant, d, e) => `${a}-${b}-4${c}-${"89ab"[Number.parseInt(variant, 16) % 4]}${d}-${e}`,
      );
  }

  /** Each scope draws from a series of its own, so one branch's draws never shift another's. */
  #draw(): string {
    const { scope, seed } = this.#execution;
    return hash("sha256", `${seed} ${scope.draws++} ${scope.path}`, "hex");
  }

  get patched() {
    const execution = this.#execution;
    return (id: string) => {
      execution.patches ??= new Map();
      const known = execution.patches.get(checkName(id, "A patch's id"));
      if (known !== undefined) return known;
      // Recorded work that the code has yet to reach means that older code came this way.
      const patched = execution.ledger.unclaimed.size === 0;
      execution.patches.set(id, patched);
      if (patched) execution.note({ kind: "run.patched", patch: id });
      return patched;
    };
  }

  get log() {
    return (...args: unknown[]) => this.#say(() => ({ kind: "log", message: logLine(args) }));
  }

  get progress() {
    return (value: unknown) => {
      const progress = encode(value, "The progress value");
      if (progress.length > MAX_NOTE_BYTES)
        throw invalid(
          `The progress value takes ${progress.length} characters, over the limit of 64 KiB. Report a summary.`,
        );
      this.#say(() => ({ kind: "run.progress", progress }));
    };
  }

  #say(body: () => { kind: "log"; message: string } | { kind: "run.progress"; progress: string }): void {
    const execution = this.#execution;
    const { scope, host } = execution;
    if (scope.dead) return;
    if (scope.attempt)
      host.submit("note", { ...body(), op: scope.attempt.plan.step.op, attempt: scope.attempt.number });
    else if (!execution.replaying) execution.note({ ...body(), position: host.position });
  }
}
