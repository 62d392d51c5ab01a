// The engine's side of the worker protocol: claims, heartbeats and reports, on any node.

import { type Grant, type Standing, standingAfter, type TaskResult } from "../../kernel/commands/tasks.ts";
import { type OperationRef, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { StoredRecord } from "../../store/store.ts";
import { checkName } from "../../values/check.ts";
import { decode, encode } from "../../values/codec.ts";
import { toMs } from "../../values/duration.ts";
import { hasCode, quote } from "../../values/errors.ts";
import { MAX_VALUE_BYTES } from "../../values/limits.ts";
import type { Usage } from "../../values/run.ts";
import { decodeEach } from "../api/views.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { priced } from "../prices.ts";
import { leaseIdStem, parseLeaseId, projectTag, refusalOf } from "./leases.ts";
import { Offers, type Want } from "./offers.ts";
import type { TaskRef } from "./takers.ts";
import type { Completion, TaskFailure, TaskLease } from "./types.ts";

/** How long a task that a worker could not serve is kept from all workers. */
const UNSERVABLE_HOLD_MS = 1000;
const MAX_REMEMBERED = 10_000;

export interface Claim extends Want {
  workerId: string;
  types?: string[];
}

type Granted = Grant & TaskRef;

const taskOf = (offer: StoredRecord) => JSON.parse(offer.value) as TaskRef;

function toLease(grant: Granted): TaskLease {
  const { leaseId, runId, workflow, version, name, type, attempt, idempotencyKey, traceId } = grant;
  return {
    leaseId,
    runId,
    workflow,
    version,
    stepKey: grant.op,
    name,
    type,
    attempt,
    effect: grant.atMostOnce ? "at_most_once" : "at_least_once",
    input: decode(grant.input),
    state: decodeEach(grant.state),
    idempotencyKey,
    expiresAt: new Date(grant.expiresAt),
    traceId,
    spanId: grant.spanId,
  };
}

function resultOf({ class: kind, message, name, retryAfterMs }: TaskFailure): TaskResult {
  if (retryAfterMs !== undefined) toMs(retryAfterMs, "error.retry_after_ms");
  if (kind === "unservable") return { holdMs: retryAfterMs ?? UNSERVABLE_HOLD_MS };
  const final = kind !== "retryable";
  return { error: { name: name ?? "TaskError", message, code: kind }, final, retryAfterMs };
}

export class Tasks {
  readonly leaseMs: number;
  /** Two heartbeats in a row may be lost. */
  readonly heartbeatMs: number;
  private readonly core: Core;
  private readonly offers: Offers;
  /** The step of each lease lately granted here, which saves a report one read. */
  private readonly steps = new Map<string, string>();
  private readonly tags = new Map<string, string>();

  constructor(core: Core, leaseMs: number) {
    this.core = core;
    this.leaseMs = leaseMs;
    this.heartbeatMs = Math.floor(leaseMs / 3);
    this.offers = new Offers(core);
  }

  /** Empty only when the wait has ended. `report` makes the worker's reports, whose commit the leases share. */
  async claim(
    project: string,
    { workerId, types, ...want }: Claim,
    report?: () => Promise<unknown>,
  ): Promise<TaskLease[]> {
    const { core } = this;
    core.checkOpen();
    checkName(workerId, "worker_id");
    for (const type of types ?? []) checkName(type, "An entry of types");
    const endsAt = core.clock.now() + want.waitMs;
    const lease = (task: TaskRef) => this.lease(project, workerId, task);
    if (report) {
      // Tasks that are on offer already go before those that the reports lead to.
      const offers = await this.offers.take(project, types, { ...want, waitMs: 0 });
      const leasing = offers.map(taskOf).map(lease);
      // The run is in the middle of a command when it calls this.
      const take = (task: TaskRef) => leasing.push(Promise.resolve(task).then(lease));
      const taker = { project, types, room: want.max - offers.length, take };
      if (taker.room > 0 && !want.signal?.aborted) core.takers.add(taker);
      await report().finally(() => core.takers.delete(taker));
      const grants = (await Promise.all(leasing)).flat();
      if (grants.length > 0) return this.deliverable(project, grants, want.signal);
    }
    for (;;) {
      const offers = await this.offers.take(project, types, want);
      const grants = (await Promise.all(offers.map(taskOf).map(lease))).flat();
      if (grants.length > 0 || offers.length === 0) return this.deliverable(project, grants, want.signal);
      want.waitMs = Math.max(0, endsAt - core.clock.now());
    }
  }

  async begin(project: string, leaseId: string): Promise<void> {
    await this.report(project, leaseId, (runId, op) =>
      dispatch(this.core, runId, "beginTask", { op, leaseId }, { project }),
    );
  }

  /** Gives the lease's new expiry. */
  async heartbeat(project: string, leaseId: string): Promise<Date> {
    const { core } = this;
    core.checkOpen();
    parseLeaseId(this.tagOf(project), leaseId);
    for (;;) {
      const record = await core.reader.record({ space: SPACES.lease, key: leaseId });
      if (!record) throw await refusalOf(core, this.tagOf(project), leaseId);
      const { space, key, value, version } = record;
      const dueAt = core.clock.now() + this.leaseMs;
      // The guard keeps a lease that has just ended from coming back.
      if (await core.committer.write([{ space, key, value, dueAt, expect: version }])) return new Date(dueAt);
    }
  }

  async complete(project: string, leaseId: string, { output, state, usage }: Completion): Promise<Standing> {
    const entries = Object.entries(state ?? {}).map(([key, value]) => [
      key,
      encode(value, `state ${quote(key)}`),
    ]);
    const patch = entries.length > 0 ? Object.fromEntries(entries) : undefined;
    return this.finish(project, leaseId, { output: encode(output, "output"), state: patch }, usage);
  }

  async fail(project: string, leaseId: string, failure: TaskFailure): Promise<Standing> {
    return this.finish(project, leaseId, resultOf(failure), failure.usage);
  }

  private tagOf(project: string): string {
    const tag = this.tags.get(project) ?? projectTag(project);
    this.tags.set(project, tag);
    return tag;
  }

  /** An offer that cannot be leased is left alone: it is gone, or it comes back in a moment. */
  private async lease(project: string, worker: string, step: TaskRef): Promise<Granted | []> {
    const { core } = this;
    const lease = { id: leaseIdStem(core, this.tagOf(project), step.runId), worker, ttlMs: this.leaseMs };
    const grant = await dispatch(core, step.runId, "leaseTask", { op: step.op, lease }, { project }).catch(
      core.chores.trouble,
    );
    if (!grant) return [];
    if (this.steps.size >= MAX_REMEMBERED) this.steps.clear();
    this.steps.set(grant.leaseId, step.op);
    return Object.assign(grant, step);
  }

  /** Hands back what would make the answer too large, and everything if its worker has gone. */
  private deliverable(project: string, grants: Granted[], signal: AbortSignal | undefined): TaskLease[] {
    const leases: TaskLease[] = [];
    let length = 0;
    for (const grant of grants) {
      if (length <= MAX_VALUE_BYTES && !signal?.aborted) leases.push(toLease(grant));
      else this.finish(project, grant.leaseId, { holdMs: 0 }).catch(() => {});
      length += grant.state.reduce((sum, [, value]) => sum + value.length, grant.input.length);
    }
    return leases;
  }

  private finish(
    project: string,
    leaseId: string,
    result: TaskResult,
    reported?: Usage[],
  ): Promise<Standing> {
    const { core } = this;
    const usage = reported?.map((entry) => priced(entry, core.settings.prices));
    return this.report(project, leaseId, async (runId, op) => {
      // The run may go on to its end in the same commit.
      let committed: Standing | undefined;
      const capture = (state: RunState) => {
        committed = standingAfter(state, op);
      };
      const args = { op, leaseId, result, usage };
      const decided = await dispatch(core, runId, "finishTask", args, { project, capture });
      this.steps.delete(leaseId);
      return Object.assign(decided, { runStatus: (committed ?? decided).runStatus });
    });
  }

  private async report<Result>(
    project: string,
    leaseId: string,
    apply: (runId: string, op: string) => Promise<Result>,
  ): Promise<Result> {
    const { core } = this;
    core.checkOpen();
    const tag = this.tagOf(project);
    const { runId } = parseLeaseId(tag, leaseId);
    const op = this.steps.get(leaseId) ?? (await this.stepOf(leaseId));
    try {
      if (op !== undefined) return await apply(runId, op);
    } catch (error) {
      if (!["fenced", "run_terminal", "run_not_found"].some((code) => hasCode(error, code))) throw error;
    }
    throw await refusalOf(core, tag, leaseId);
  }

  private async stepOf(leaseId: string): Promise<string | undefined> {
    const record = await this.core.reader.record({ space: SPACES.lease, key: leaseId });
    return record && (JSON.parse(record.value) as OperationRef).op;
  }
}
