// A run's open operations, indexed so that no question about them costs a walk over all of them.
import TinyQueue from "tinyqueue";
import type { Payload } from "../values/codec.ts";
import type { Failure } from "../values/failure.ts";
import type { OperationType } from "../values/run.ts";
import type { Lease, Task, WaitSpec } from "./events.ts";

export interface Operation {
  id: string;
  type: OperationType;
  name: string;
  parent?: string;
  openedAt: number;
  /** The event that opened it or, for a step, began its latest attempt. */
  seq: number;
  /** When a sleep ends, a wait, group or task times out, or a step is retried. */
  dueAt?: number;
  step?: Step;
  wait?: WaitSpec;
  child?: { runId: string; detached?: boolean };
}

export interface Step {
  /** Pending: the next attempt may start. */
  status: "pending" | "running" | "backoff";
  attempt: number;
  /** Attempts that spent a retry. */
  failures: number;
  /** When the status last changed. */
  since: number;
  atMostOnce?: boolean;
  /** The current attempt's body may have run. */
  begun?: boolean;
  /** It is an agent's turn, whose next attempt goes on from the last. */
  turn?: boolean;
  /** The current attempt has sent chunks. */
  streaming?: boolean;
  /** Set aside from the cost cap while the attempt runs. */
  reserveUsd?: number;
  /** What the current attempt has spent, and when it last reported. */
  costUsd?: number;
  spentAt?: number;
  task?: Task;
  lease?: Lease;
  lastError?: Failure;
  /** What earlier attempts left for later ones. */
  notes?: Record<string, Payload>;
}

type Timer = [dueAt: number, op: Operation];

const NONE: ReadonlySet<Operation> = new Set();

class Groups {
  private groups?: Map<string, Set<Operation>>;

  add(key: string, op: Operation): void {
    this.groups ??= new Map();
    this.groups.set(key, this.groups.get(key)?.add(op) ?? new Set([op]));
  }

  delete(key: string, op: Operation): void {
    const group = this.groups?.get(key);
    if (group?.delete(op) && group.size === 0) this.groups?.delete(key);
  }

  get(key: string): ReadonlySet<Operation> {
    return this.groups?.get(key) ?? NONE;
  }
}

export class Operations {
  /** Attempts running on the run's owner. */
  running = 0;
  /** Tasks on offer or with a worker. */
  tasks = 0;
  /** Waits and children. */
  waiting = 0;
  racing = 0;
  /** In billionths of a dollar, so that it returns to exactly nothing. */
  private reserved = 0;
  private readonly all = new Map<string, Operation>();
  private readonly byParent = new Groups();
  private readonly byEvent = new Groups();
  private timers?: TinyQueue<Timer>;

  get size(): number {
    return this.all.size;
  }

  get reservedUsd(): number {
    return this.reserved / 1e9;
  }

  get(id: string): Operation | undefined {
    return this.all.get(id);
  }

  /** In the order opened. */
  values(): Operation[] {
    return [...this.all.values()];
  }

  under(id: string): ReadonlySet<Operation> {
    return this.byParent.get(id);
  }

  waitingFor(event: string): ReadonlySet<Operation> {
    return this.byEvent.get(event);
  }

  add(op: Operation): void {
    this.all.set(op.id, op);
    if (op.parent) this.byParent.add(op.parent, op);
    if (op.wait) this.byEvent.add(op.wait.event, op);
    this.count(op, 1);
    this.schedule(op);
  }

  delete(op: Operation): void {
    this.all.delete(op.id);
    if (op.parent) this.byParent.delete(op.parent, op);
    if (op.wait) this.byEvent.delete(op.wait.event, op);
    this.count(op, -1);
  }

  update(op: Operation, change: Partial<Operation>): void {
    this.count(op, -1);
    Object.assign(op, change);
    this.count(op, 1);
    if (change.dueAt !== undefined) this.schedule(op);
  }

  soonest(): Operation | undefined {
    for (let timer = this.timers?.peek(); timer; timer = this.timers?.peek()) {
      if (this.isCurrent(timer)) return timer[1];
      this.timers?.pop();
    }
    return undefined;
  }

  private count({ step, wait, child }: Operation, by: 1 | -1): void {
    if (step?.task) this.tasks += step.status === "backoff" ? 0 : by;
    else if (step?.status === "running") this.running += by;
    if (step?.reserveUsd && step.status === "running")
      this.reserved += by * Math.round(step.reserveUsd * 1e9);
    if (child || (wait && wait.mode !== "lost")) this.waiting += by;
    if (wait?.mode === "racing") this.racing += by;
  }

  private isCurrent([dueAt, op]: Timer): boolean {
    return op.dueAt === dueAt && this.all.get(op.id) === op;
  }

  private schedule(op: Operation): void {
    if (op.dueAt === undefined) return;
    // Timers of closed operations stay in the heap until they surface, or until they outnumber the rest.
    if (!this.timers || this.timers.length > 2 * this.all.size + 32) {
      const current = this.timers?.data.filter((timer) => this.isCurrent(timer));
      this.timers = new TinyQueue(current, (a, b) => a[0] - b[0] || (a[1].id < b[1].id ? -1 : 1));
    }
    this.timers.push([op.dueAt, op]);
  }
}
