// A worker: claims tasks, runs their handlers, keeps their leases, and reports in batches.
import { MAX_CLAIM, REFUSALS, type TaskLease } from "../engine/tasks/types.ts";
import { checkFunction, checkInteger, checkKeys, checkName, invalid } from "../values/check.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import { pause } from "./abort.ts";
import { type Client, connect } from "./connect.ts";
import { backOffMs, CONNECT_OPTIONS, type ConnectOptions, isPassing } from "./connection.ts";
import { type Report, type TaskHandler, TaskRun } from "./task-run.ts";

export interface WorkerOptions extends ConnectOptions {
  /** By the type of task that each serves. */
  tasks: Record<string, TaskHandler>;
  /** JSON workflows to store before the first claim. */
  definitions?: { id: string; body: unknown }[];
  /** Shown as the owner of its attempts. Default: a random one. */
  workerId?: string;
  /** Tasks at once. Default 20. */
  concurrency?: number;
  /** Hears of trouble with the server, which the worker outlasts. Default: a line on standard error. */
  onError?(error: unknown): void;
}

export interface TaskWorker {
  readonly workerId: string;
  /** Claims nothing more, gives running tasks `grace` (default 10 s) to finish, and hands the rest back. */
  stop(options?: { grace?: Duration }): Promise<void>;
}

const POLL_MS = 30_000;
const MAX_POLLS = 4;
const MAX_REPORTS_LENGTH = 256 * 1024;
/** After the grace, how long a stopping worker tries to deliver its last reports. */
const HAND_BACK_MS = 5000;

/** The request was refused for what is in it. */
const UNFIT = new Set(["invalid_argument", "body_too_large"]);

interface Exchanged {
  results: { reason?: string; message?: string }[];
  leases: TaskLease[];
  heartbeatMs: number;
}

type Pending = [task: TaskRun, report: Report];

class Worker implements TaskWorker {
  readonly workerId: string;
  private readonly client: Client;
  private readonly handlers: Map<string, TaskHandler>;
  private readonly onError: (error: unknown) => void;
  /** From its claim until its report has landed. */
  private readonly held = new Set<TaskRun>();
  private readonly claiming = new AbortController();
  private readonly ending = new AbortController();
  /** Slots that neither a handler nor a claim in flight has. */
  private free: number;
  private finished: Pending[] = [];
  private flushing = false;
  private polls = 0;
  private polledSlots = 0;
  private failedPolls = 0;
  private exchanges = 0;
  private heartbeatMs = 0;
  private lastTrouble = "";
  private onIdle?: () => void;
  private stopped?: Promise<void>;

  constructor(options: WorkerOptions) {
    const { tasks, definitions: _, workerId, concurrency = 20, onError, ...connection } = options;
    this.client = connect(connection);
    this.handlers = new Map(Object.entries(tasks ?? {}));
    if (this.handlers.size === 0) throw invalid("tasks is empty. Give a function for each type of task.");
    for (const [type, handler] of this.handlers)
      checkFunction(handler, `tasks.${checkName(type, "A task's type")}`);
    this.workerId = checkName(workerId ?? `worker_${crypto.randomUUID().slice(-12)}`, "workerId");
    this.free = checkInteger(concurrency, "concurrency", 1, 10_000);
    this.onError = onError ?? ((error) => console.error(`stepwell: ${messageOf(error)}`));
  }

  async start(definitions: WorkerOptions["definitions"]): Promise<void> {
    const args = { workerId: this.workerId, definitions };
    ({ heartbeatMs: this.heartbeatMs } = await this.client.call<Exchanged>("register_worker", args));
    this.poll();
    void this.beat();
  }

  stop({ grace = "10s" }: { grace?: Duration } = {}): Promise<void> {
    this.stopped ??= this.shutDown(toMs(grace, "grace"));
    return this.stopped;
  }

  private async shutDown(graceMs: number): Promise<void> {
    this.claiming.abort();
    await this.idle(graceMs);
    for (const task of this.held) {
      if (task.dropped || task.reporting) continue;
      this.report(task, task.handBack("The worker stopped.", 0));
      task.drop(new StepwellError("worker_stopped", "The worker is stopping, and has handed the task back."));
    }
    await this.idle(HAND_BACK_MS);
    this.ending.abort();
  }

  private async idle(limitMs: number): Promise<void> {
    const done = new AbortController();
    this.onIdle = () => this.held.size + this.exchanges === 0 && done.abort();
    this.onIdle();
    await pause(Math.min(limitMs, 2 ** 31 - 1), done.signal);
  }

  private trouble(error: unknown): void {
    if (messageOf(error) !== this.lastTrouble) this.onError(error);
    this.lastTrouble = messageOf(error);
  }

  /** Sends reports, and fills up to `max` free slots. */
  private async exchange(reports: Report[], max: number, waitMs = 0): Promise<Exchanged["results"]> {
    const wanted = this.claiming.signal.aborted ? 0 : Math.min(max, this.free, MAX_CLAIM);
    const claim = wanted > 0 ? { types: [...this.handlers.keys()], max: wanted, waitMs } : undefined;
    const { signal } = waitMs > 0 ? this.claiming : this.ending;
    this.free -= wanted;
    this.exchanges++;
    try {
      const args = { workerId: this.workerId, reports, claim };
      const answer = await this.client.call<Exchanged>("report_steps", args, { signal });
      this.heartbeatMs = answer.heartbeatMs;
      this.lastTrouble = "";
      for (const lease of answer.leases) void this.serve(new TaskRun(lease));
      return answer.results;
    } finally {
      this.free += wanted;
      this.exchanges--;
      this.onIdle?.();
    }
  }

  /** Slots that came free after a poll left get one of their own, so that no task has to wait for the next. */
  private poll(): void {
    while (this.free > this.polledSlots && this.polls < MAX_POLLS && !this.claiming.signal.aborted)
      void this.pollFor(Math.min(this.free, MAX_CLAIM));
  }

  private async pollFor(slots: number): Promise<void> {
    const { signal } = this.claiming;
    this.polls++;
    this.polledSlots += slots;
    try {
      await this.exchange([], slots, POLL_MS);
      this.failedPolls = 0;
    } catch (error) {
      if (!signal.aborted) this.trouble(error);
      await pause(backOffMs(this.failedPolls++), signal);
    }
    this.polls--;
    this.polledSlots -= slots;
    this.flushSoon();
  }

  private async serve(task: TaskRun): Promise<void> {
    const { leaseId, type, effect } = task.lease;
    this.held.add(task);
    // Its claim was on its way when the stop began.
    if (this.claiming.signal.aborted) return this.report(task, task.handBack("The worker is stopping.", 0));
    this.free--;
    let report: Report | undefined;
    try {
      if (effect === "at_most_once")
        await this.persist(() => this.client.call("start_step", { lease: leaseId }));
      if (!task.dropped) report = await task.run(this.handlers.get(type) as TaskHandler);
    } catch (error) {
      if (!isRefusal((error as StepwellError).code)) this.trouble(error);
    }
    this.free++;
    if (report && !task.dropped) this.report(task, report);
    else if (!task.reporting) this.forget([task]);
  }

  private forget(tasks: TaskRun[]): void {
    for (const task of tasks) this.held.delete(task);
    this.onIdle?.();
    // With reports about to go, the poll goes with them.
    if (!this.flushing) this.poll();
  }

  /** For calls that are safe to repeat. */
  private async persist<Result>(call: () => Promise<Result>): Promise<Result> {
    for (let failures = 0; ; failures++) {
      try {
        return await call();
      } catch (error) {
        if (!isPassing(error) || this.ending.signal.aborted) throw error;
        this.trouble(error);
        await pause(backOffMs(failures), this.ending.signal);
      }
    }
  }

  private report(task: TaskRun, report: Report): void {
    task.reporting = true;
    this.finished.push([task, report]);
    this.flushSoon();
  }

  /** The reports of quick tasks, and the next poll, share a request. */
  private flushSoon(): void {
    if (!this.flushing) setTimeout(() => this.flush(), 0);
    this.flushing = true;
  }

  private flush(): void {
    this.flushing = false;
    let batch: Pending[] = [];
    let length = 0;
    for (const pending of this.finished.splice(0)) {
      if (
        batch.length === MAX_CLAIM ||
        (batch.length > 0 && length + pending[0].length > MAX_REPORTS_LENGTH)
      ) {
        void this.deliver(batch);
        [batch, length] = [[], 0];
      }
      batch.push(pending);
      length += pending[0].length;
    }
    if (batch.length > 0) void this.deliver(batch);
    this.poll();
  }

  private async deliver(batch: Pending[]): Promise<void> {
    const reports = batch.map(([, report]) => report);
    let done = batch.map(([task]) => task);
    try {
      const results = await this.persist(() => this.exchange(reports, reports.length));
      done = done.filter((task, index) => {
        const { reason, message } = results[index] ?? {};
        if (!reason || isRefusal(reason) || reports[index]?.fail) return true;
        // The result itself was refused, and running the task again would give the same.
        this.report(task, task.failure(new StepwellError(reason, message ?? ""), "fatal"));
        return false;
      });
    } catch (error) {
      const isUnfit = UNFIT.has((error as StepwellError).code);
      // One report that cannot be sent must not cost the others theirs.
      if (isUnfit && batch.length > 1) return batch.forEach((pending) => void this.deliver([pending]));
      const [task, report] = batch[0] as Pending;
      // Left to its lease, the task would run again for ever, since a lost attempt spends no retry.
      if (isUnfit && (report.complete || report.fail?.usage)) return this.report(task, task.refused(error));
      if (!this.ending.signal.aborted) this.trouble(error);
    }
    this.forget(done);
  }

  private async beat(): Promise<void> {
    const { signal } = this.ending;
    while (!signal.aborted) {
      await pause(this.heartbeatMs, signal);
      const tasks = [...this.held].filter(({ dropped }) => !dropped);
      // Not awaited, so that one slow beat does not hold up the next.
      while (tasks.length > 0 && !signal.aborted) void this.renew(tasks.splice(0, MAX_CLAIM));
    }
  }

  private async renew(tasks: TaskRun[]): Promise<void> {
    try {
      const results = await this.exchange(
        tasks.map(({ lease }) => ({ leaseId: lease.leaseId })),
        0,
      );
      for (const [index, task] of tasks.entries()) {
        const { reason, message } = results[index] ?? {};
        if (!reason || task.reporting) continue;
        task.drop(new StepwellError(reason, message ?? ""));
        this.forget([task]);
      }
    } catch (error) {
      if (!this.ending.signal.aborted) this.trouble(error);
    }
  }
}

const isRefusal = (code: string) =>
  code === "lease_not_found" || (REFUSALS as readonly string[]).includes(code);

/** Resolves once the worker has registered, and rejects if the server cannot be reached or refuses it. */
export async function serveTasks(options: WorkerOptions): Promise<TaskWorker> {
  const known = [...CONNECT_OPTIONS, "tasks", "definitions", "workerId", "concurrency", "onError"];
  checkKeys(options, "The worker's options", known);
  const worker = new Worker(options);
  await worker.start(options.definitions);
  return worker;
}
