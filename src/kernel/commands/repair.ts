// Taking an ended run up again, in place or as a new run.
import { StepwellError } from "../../values/errors.ts";
import type { Draft } from "../draft.ts";
import type { JournalEvent, Rewind, Start } from "../events.ts";
import { start as begin } from "./lifecycle.ts";

/** `rewind` was planned from the journal as it stood at `seq`. */
export function retry(
  draft: Draft,
  { seq, rewind, deadline, places }: { seq: number; rewind: Rewind; deadline?: number; places?: string[] },
): void {
  const { state } = draft;
  if (!state.end || state.seq !== seq) {
    throw new StepwellError(
      "run_not_ended",
      `Run ${state.id} is running. Only a run that has ended can be retried.`,
    );
  }
  draft.emit({ kind: "run.retried", generation: state.generation + 1, deadline, places, ...rewind });
}

/** `kept` holds the events of the operations that the new run takes over as done. */
export function fork(
  draft: Draft,
  {
    start,
    kept,
    cursor,
    seed,
  }: { start: Start; kept: JournalEvent[]; cursor?: Rewind["cursor"]; seed: string },
): void {
  begin(draft, start);
  for (const event of kept) {
    const copy = { ...event };
    // The new run never buffered this signal.
    Reflect.deleteProperty(copy, "buffered");
    draft.emit(copy, event.at);
  }
  if (cursor) draft.emit({ kind: "cursor.moved", set: cursor, position: draft.state.seq });
  draft.emit({ kind: "run.forked", seed });
}
