import { DAY_MS, MINUTE_MS, SECOND_MS } from "../values/units.ts";

export const MAX_APP_BYTES = 8 * 1024 * 1024;
export const MAX_APP_FILES = 1000;
export const MAX_MANIFEST_BYTES = 128 * 1024;
/** For each list of a manifest but `flows`. */
export const MAX_MANIFEST_ENTRIES = 50;
export const VERSIONS_KEPT = 20;
export const MAX_PREVIEWS = 20;
export const MAX_SHARES = 1000;
export const PREVIEW_MS = { usual: 7 * DAY_MS, min: SECOND_MS, max: 30 * DAY_MS };
/** How many runs a rollback names. */
export const ROLLBACK_RUNS = 100;

/** For a page that is fetched through the API. */
export const FETCH_MS = MINUTE_MS;
export const MAX_FETCHED_BYTES = 256 * 1024;

/** A process that answers no ping for this long is killed. */
export const HANG_MS = 30 * SECOND_MS;
export const LOAD_MS = 30 * SECOND_MS;
/** A connection's host has this long to answer whole, or to begin a stream. */
export const VENDOR_MS = MINUTE_MS;
export const VENDOR_STREAM_MS = 13 * MINUTE_MS;
