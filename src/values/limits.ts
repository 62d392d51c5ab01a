export const MAX_VALUE_BYTES = 16 * 1024 * 1024;
export const MAX_VALUE_DEPTH = 100;
export const MAX_NAME_LENGTH = 256;
export const MAX_DURATION_MS = 3650 * 86_400_000;
/** Generations of children below a root run. */
export const MAX_CHILD_DEPTH = 100;
export const MAX_STEPS = 1_000_000;
/** For a log line and for a progress value. */
export const MAX_NOTE_BYTES = 64 * 1024;
export const MAX_BUFFERED_SIGNALS = 10_000;
export const MAX_BUFFERED_BYTES = 64 * 1024 * 1024;
export const MAX_PAGE_SIZE = 1000;
export const MAX_PRIORITY = 100;
export const PARKED_EVENT_MS = 86_400_000;
/** For a concurrency or rate limit. */
export const MAX_GATE_LIMIT = 10_000;
/** The words and marks of a YAML file, and its values once aliases are written out. */
export const MAX_YAML_PARTS = 500_000;
