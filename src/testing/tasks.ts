// A worker in the test's own process, for the tasks that have a mock.
import type { Core } from "../engine/core.ts";
import { dispatch } from "../engine/dispatch.ts";
import { leaseWithinCaps } from "../engine/driving/budgets.ts";
import type { Host } from "../engine/workflow.ts";
import type { AttemptResult } from "../kernel/commands/steps.ts";
import type { Task } from "../kernel/events.ts";
import { type OperationRef, taskSpace } from "../kernel/records.ts";
import { decode, encode } from "../values/codec.ts";
import { dueAt, toDue } from "../values/duration.ts";
import { hasCode, NonRetryableError, quote, RetryAfterError } from "../values/errors.ts";
import { toFailure } from "../values/failure.ts";
import { forAttempt, type MockContext, type Mocks, play, TIMES_OUT } from "./mocks.ts";

/** This worker never dies, so its leases need no heartbeat. */
const FOR_EVER_MS = 2 ** 45;

export class TaskWorker {
  /** Mocks that have been called and have yet to settle. */
  running = 0;
  private readonly mocks: Mocks<MockContext>;
  private readonly spaces = new Set<string>();

  constructor(mocks: Mocks<MockContext>) {
    this.mocks = mocks;
  }

  /** Takes tasks of this one's type from now on. */
  serve({ core, state }: Host, scheduled: { op: string; name: string; task: Task }): void {
    const space = taskSpace(state.start.project, scheduled.task.type);
    if (this.spaces.has(space) || !this.mocks.findFor(scheduled)) return;
    this.spaces.add(space);
    core.chores.addLane({
      spaces: [space],
      leaseMs: FOR_EVER_MS,
      handle: async ({ value }) => void this.work(core, JSON.parse(value)).catch(core.report),
    });
  }

  private async work(core: Core, { runId, op }: OperationRef): Promise<void> {
    const { state } = await core.reader.load(runId);
    const { name = "" } = state.ops.get(op) ?? {};
    const found = this.mocks.findFor({ op, name });
    if (!found) return;
    const lease = { id: core.ids.hex(32), worker: "test", ttlMs: FOR_EVER_MS };
    const grant = await leaseWithinCaps(core, runId, { op, lease });
    if (!grant) return;
    const { leaseId, attempt, idempotencyKey } = grant;
    const held = { op, leaseId };
    try {
      await dispatch(core, runId, "beginTask", held);
      const mock = forAttempt(found.mock, attempt);
      if (mock === TIMES_OUT) return;
      const context = { attempt, input: decode(grant.input), idempotencyKey };
      const result = await this.resultOf(core, name, play(mock, context as MockContext));
      await dispatch(core, runId, "finishTask", { ...held, result });
    } catch (error) {
      // The task was cancelled or timed out meanwhile.
      if (!hasCode(error, "fenced") && !hasCode(error, "run_terminal")) throw error;
    }
  }

  private async resultOf(core: Core, name: string, playing: Promise<unknown>): Promise<AttemptResult> {
    this.running++;
    try {
      return { output: encode(await playing, `The result of task ${quote(name)}`) };
    } catch (thrown) {
      const now = core.clock.now();
      const retryAt = thrown instanceof RetryAfterError && dueAt(toDue(thrown.retryAfter, "retryAfter"), now);
      const retryAfterMs = retryAt ? Math.max(0, retryAt - now) : undefined;
      return { error: toFailure(thrown), final: thrown instanceof NonRetryableError, retryAfterMs };
    } finally {
      this.running--;
    }
  }
}
