// Which types of task a project has had, so that a worker that names none can be offered them all.
import { taskSpace } from "../../kernel/records.ts";
import type { RecordWrite } from "../../store/store.ts";
import type { Reader } from "../reader.ts";

/** Its keys are the names of task spaces. */
export const TASK_TYPE_SPACE = "task-type";

const MAX_REMEMBERED = 10_000;

/** A type is recorded in the commit of this node's first offer of it, so later offers cost nothing. */
export class TaskTypes {
  private readonly recorded = new Set<string>();

  /** Adds to a write the record of each type that it is the first to offer. */
  addTo(records: RecordWrite[]): void {
    let fresh: Set<string> | undefined;
    for (const { space } of records) {
      if (space.startsWith("task:") && !this.recorded.has(space)) fresh = (fresh ?? new Set()).add(space);
    }
    for (const key of fresh ?? []) records.push({ space: TASK_TYPE_SPACE, key, value: "" });
  }

  committed(records: RecordWrite[]): void {
    if (this.recorded.size > MAX_REMEMBERED) this.recorded.clear();
    for (const { space, key } of records) if (space === TASK_TYPE_SPACE) this.recorded.add(key);
  }
}

export async function taskSpacesOf(reader: Reader, project: string): Promise<string[]> {
  const spaces: string[] = [];
  for await (const { key } of reader.all({ space: TASK_TYPE_SPACE, prefix: taskSpace(project, "") }))
    spaces.push(key);
  return spaces;
}
