// Hands a task to a claim as it is scheduled here, so that its lease shares that commit and no offer is written.
import type { OperationRef } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";

export type TaskRef = Pick<OperationRef, "runId" | "op">;

/** The tasks that a claim is for. */
export interface Filter {
  project: string;
  /** Absent: every type. */
  types?: string[];
}

/** A claim in progress. */
export interface Taker extends Filter {
  /** How many more tasks it wants. */
  room: number;
  take(task: TaskRef): void;
}

/** Claims that wait for the same tasks. */
export interface Waiting extends Filter {
  /** False when nobody waits, or an earlier offer may be in the store. */
  give(task: TaskRef): boolean;
}

const covers = (filter: Filter, project: string, type: string) =>
  filter.project === project && filter.types?.includes(type) !== false;

export class Takers {
  readonly waiting = new Set<Waiting>();
  /** Claims that found the store empty, and whose answers wait for a commit anyway. */
  private readonly gathering: Taker[] = [];

  /** Gives the taker what is scheduled from now until `until` settles. */
  gather(taker: Taker, until: Promise<unknown>): Promise<unknown> {
    const { gathering } = this;
    gathering.push(taker);
    return until.finally(() => gathering.splice(gathering.indexOf(taker), 1));
  }

  scheduled({ id: runId, start: { project }, ops }: RunState, op: string): void {
    const type = ops.get(op)?.step?.task?.type;
    if (type === undefined) return;
    // The latest is the likeliest to have this very commit still ahead of it.
    const taker = this.gathering.findLast((each) => each.room > 0 && covers(each, project, type));
    if (taker) taker.take({ runId, op });
    else for (const line of this.waiting) if (covers(line, project, type) && line.give({ runId, op })) return;
  }
}
