import { isSettled, type JournalEvent } from "../../kernel/events.ts";

const TURNING_POINTS = new Set(["run.started", "run.continued", "run.unwinding", "run.forked"]);

/** Whether workflow code is handed this event. The order of these is what makes a replay equal the live run. */
export function isDelivered(event: JournalEvent): boolean {
  return isSettled(event) || TURNING_POINTS.has(event.kind);
}
