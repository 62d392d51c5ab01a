// The engine's side of the worker protocol: claims, heartbeats and reports, on any node.

import { type Grant, type Standing, standingAfter, type TaskResult } from "../../kernel/commands/tasks.ts";
import type { StatePatch } from "../../kernel/events.ts";
import { type OperationRef, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import { checkName } from "../../values/check.ts";
import { decode, encode } from "../../values/codec.ts";
import { toMs } from "../../values/duration.ts";
import { hasCode, quote } from "../../values/errors.ts";
import { MAX_VALUE_BYTES } from "../../values/limits.ts";
import type { Usage } from "../../values/run.ts";
import { decodeEach } from "../api/views.ts";
import type { Core } from "../core.ts";
import type { Cutoff } from "../cutoff.ts";
import { dispatch } from "../dispatch.ts";
import { leaseWithinCaps } from "../driving/budgets.ts";
import { priced } from "../prices.ts";
import { leaseIdStem, parseLeaseId, projectTag, refusalOf } from "./leases.ts";
import { Offers } from "./offers.ts";
import type { Taker, TaskRef } from "./takers.ts";
import type { Completion, TaskFailure, TaskLease } from "./types.ts";

/** How long a task that a worker could not serve is kept from all workers. */
const UNSERVABLE_HOLD_MS = 1000;
const MAX_REMEMBERED = 10_000;

export interface Claim {
  workerId: string;
  /** Absent: every type. */
  types?: string[];
  max: number;
  waitMs: number;
  /** Ends the wait with nothing. */
  signal?: Cutoff;
}

type Granted = Grant & TaskRef;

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

function patchOf(state: Completion["state"]): StatePatch | undefined {
  const entries = Object.entries(state ?? {});
  if (entries.length === 0) return undefined;
  return Object.fromEntries(entries.map(([key, value]) => [key, encode(value, `state ${quote(key)}`)]));
}

export class Tasks {
  readonly leaseMs: number;
  /** Two heartbeats in a row may be lost. */
  readonly heartbeatMs: number;
  private readonly core: Core;
  private readonly offers: Offers;
  /** The step of each lease lately granted here, which saves a report one read. */
  private readonly granted = new Map<string, string>();
  private readonly tags = new Map<string, string>();

  constructor(core: Core, leaseMs: number) {
    this.core = core;
    this.leaseMs = leaseMs;
    this.heartbeatMs = Math.floor(leaseMs / 3);
    this.offers = new Offers(core);
  }

  /** Empty only when the wait has ended. `report` makes the worker's reports, whose commit the leases share. */
  async claim(project: string, claim: Claim, report?: () => Promise<unknown>): Promise<TaskLease[]> {
    const { core, offers } = this;
    const { workerId, max, waitMs, signal } = claim;
    core.checkOpen();
    checkName(workerId, "worker_id");
    const types = claim.types && [...new Set(claim.types)].sort();
    for (const type of types ?? []) checkName(type, "An entry of types");
    const endsAt = core.clock.now() + waitMs;
    const lease = (task: TaskRef) => this.lease(project, workerId, task);
    let leasing: Promise<Granted | undefined>[] = [];
    let gathered: Promise<unknown> | undefined;
    const taker: Taker = {
      project,
      types,
      room: max,
      take(task) {
        // The run may be in the middle of a command.
        const granting = Promise.resolve(task).then(lease);
        leasing.push(granting);
        if (--taker.room > 0 && !report) gathered ??= core.takers.gather(taker, granting);
      },
    };
    for (;;) {
      if (report) {
        // Tasks that are on offer already go before those that the reports lead to.
        if (!offers.areDrained(taker)) await offers.fill(taker, 0, signal);
        await (signal?.aborted ? report() : core.takers.gather(taker, report()));
      } else {
        await offers.fill(taker, Math.max(0, endsAt - core.clock.now()), signal);
        await gathered;
      }
      const grants = (await Promise.all(leasing)).filter((grant) => grant !== undefined);
      const isOver = leasing.length === 0 && (!report || (waitMs === 0 && offers.areDrained(taker)));
      if (grants.length > 0 || isOver) return this.deliverable(project, grants, signal);
      [leasing, gathered, report, taker.room] = [[], undefined, undefined, max];
    }
  }

  async begin(project: string, leaseId: string): Promise<void> {
    const { runId, op } = await this.taskOf(project, leaseId);
    await dispatch(this.core, runId, "beginTask", { op, leaseId }, { project }).catch((error) =>
      this.refuse(project, leaseId, error),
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

  complete(project: string, leaseId: string, { output, state, usage }: Completion): Promise<Standing> {
    return this.finish(project, leaseId, { output: encode(output, "output"), state: patchOf(state) }, usage);
  }

  fail(project: string, leaseId: string, failure: TaskFailure): Promise<Standing> {
    return this.finish(project, leaseId, resultOf(failure), failure.usage);
  }

  private tagOf(project: string): string {
    const tag = this.tags.get(project) ?? projectTag(project);
    this.tags.set(project, tag);
    return tag;
  }

  /** An offer that cannot be leased is left alone: it is gone, or it comes back in a moment. */
  private async lease(project: string, worker: string, step: TaskRef): Promise<Granted | undefined> {
    const { core } = this;
    const lease = { id: leaseIdStem(core, this.tagOf(project), step.runId), worker, ttlMs: this.leaseMs };
    let grant: Grant | undefined;
    try {
      grant = await leaseWithinCaps(core, step.runId, { op: step.op, lease }, { project });
    } catch (error) {
      // The start that scheduled it may have been refused.
      if (!hasCode(error, "run_not_found")) core.chores.trouble(error);
    }
    if (!grant) return undefined;
    if (this.granted.size >= MAX_REMEMBERED) this.granted.clear();
    this.granted.set(grant.leaseId, step.op);
    return Object.assign(grant, step);
  }

  /** Hands back what would make the answer too large, and everything if its worker has gone. */
  private deliverable(project: string, grants: Granted[], signal: Cutoff | undefined): TaskLease[] {
    const leases: TaskLease[] = [];
    let length = 0;
    for (const grant of grants) {
      if (length <= MAX_VALUE_BYTES && !signal?.aborted) leases.push(toLease(grant));
      else this.finish(project, grant.leaseId, { holdMs: 0 }).catch(() => {});
      length += grant.state.reduce((sum, [, value]) => sum + value.length, grant.input.length);
    }
    return leases;
  }

  private async finish(
    project: string,
    leaseId: string,
    result: TaskResult,
    reported?: Usage[],
  ): Promise<Standing> {
    const { core } = this;
    const usage = reported?.map((entry) => priced(entry, core.settings.prices));
    const found = this.taskOf(project, leaseId);
    const { runId, op } = found instanceof Promise ? await found : found;
    // The run may go on to its end in the same commit.
    let committed: Standing | undefined;
    const capture = (state: RunState) => {
      committed = standingAfter(state, op);
    };
    try {
      const args = { op, leaseId, result, usage };
      const decided = await dispatch(core, runId, "finishTask", args, { project, capture });
      this.granted.delete(leaseId);
      return { runStatus: (committed ?? decided).runStatus, attemptsLeft: decided.attemptsLeft };
    } catch (error) {
      return this.refuse(project, leaseId, error);
    }
  }

  private taskOf(project: string, leaseId: string): TaskRef | Promise<TaskRef> {
    this.core.checkOpen();
    const { runId } = parseLeaseId(this.tagOf(project), leaseId);
    const op = this.granted.get(leaseId);
    return op === undefined ? this.readTask(project, leaseId) : { runId, op };
  }

  private async readTask(project: string, leaseId: string): Promise<TaskRef> {
    const record = await this.core.reader.record({ space: SPACES.lease, key: leaseId });
    if (record) return JSON.parse(record.value) as OperationRef;
    throw await refusalOf(this.core, this.tagOf(project), leaseId);
  }

  /** The kernel knows only that the lease does not hold. The journal tells why. */
  private async refuse(project: string, leaseId: string, error: unknown): Promise<never> {
    if (!["fenced", "run_terminal", "run_not_found"].some((code) => hasCode(error, code))) throw error;
    throw await refusalOf(this.core, this.tagOf(project), leaseId);
  }
}
