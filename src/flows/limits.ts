import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../values/units.ts";

export const MAX_FLOWS = 20;
export const STEP_TIMEOUT_MS = { min: 30 * SECOND_MS, max: 15 * MINUTE_MS };
export const MAX_RETRIES = 10;
/** For a sleep, an `until`, a wait's timeout and a `retry` answer. */
export const DELAY_MS = { min: 30 * SECOND_MS, max: 30 * DAY_MS };
export const MAX_RETRY_ANSWERS = 30;
export const MAX_ANSWER_BYTES = 1024 * 1024;
/** For a run's input, an event's body and the output that a read gives. */
export const MAX_BODY_BYTES = 64 * 1024;
/** Every try counts, and every wait. */
export const MAX_FLOW_STEPS = 9900;
export const MAX_LOG_LINES_A_TRY = 1000;

/** The delays before the second and later tries. The last one repeats. */
export const LADDER_MS = [10 * SECOND_MS, MINUTE_MS, 10 * MINUTE_MS, HOUR_MS, 6 * HOUR_MS];
export const RETRY_AFTER_MS = { min: 10 * SECOND_MS, max: 6 * HOUR_MS };
/** A try that ran out of time may still be running. */
export const AFTER_TIMEOUT_MS = 90 * SECOND_MS;
export const CANCELLED_CALL_MS = 30 * SECOND_MS;
export const FAST_MS = { sleep: 5 * SECOND_MS, wait: MINUTE_MS, rung: 10 * SECOND_MS };

/** A wait takes no send this close to its timeout. */
export const WAIT_CLOSES_MS = 5 * SECOND_MS;
export const MAX_SENDS_A_SECOND = 10;
/** Sends to one run that a node has taken in and has yet to store. */
export const MAX_PENDING_SENDS = 10;
/** A read that the store has not answered in this long gives the status `unknown`. */
export const UNKNOWN_AFTER_MS = 5 * SECOND_MS;
export const KEY_KEPT_MS = 30 * DAY_MS;

/** Under a limit on steps at once, a run that has worked this long queues again before its next step. */
export const TURN_MS = 15 * SECOND_MS;
export const LIVE_QUOTAS = { stepsAtOnce: 50, stepsADay: 50_000, unfinishedRuns: 10_000 };
export const PREVIEW_QUOTAS = { stepsAtOnce: 10, stepsADay: 10_000, unfinishedRuns: 1000 };
export const MAX_PROJECT_RUNS = 50_000;
export const MAX_UNFINISHED_RUNS = 1_000_000;
