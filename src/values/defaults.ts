/** What a step gets when its config is silent. */
export const STEP_DEFAULTS = {
  retries: { limit: 5, delay: 1000, backoff: "exponential", maxDelay: 3_600_000 },
  timeout: 600_000,
} as const;

export const DEFAULT_PROJECT = "default";
