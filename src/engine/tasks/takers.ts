import type { OperationRef } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";

export type TaskRef = Pick<OperationRef, "runId" | "op">;

export interface Taker {
  project: string;
  /** Absent: every type. */
  types?: string[];
  /** How many more tasks it wants. */
  room: number;
  take(task: TaskRef): void;
}

/** Claims that found the store empty, and take a task as it is scheduled here, so that its lease shares that commit. */
export class Takers extends Set<Taker> {
  scheduled({ id: runId, start, ops }: RunState, op: string): void {
    const type = ops.get(op)?.step?.task?.type;
    if (type === undefined) return;
    for (const taker of this) {
      if (taker.project !== start.project || taker.types?.includes(type) === false) continue;
      if (--taker.room === 0) this.delete(taker);
      taker.take({ runId, op });
      return;
    }
  }
}
