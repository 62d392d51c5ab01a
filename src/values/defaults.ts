/** What a step gets when its config is silent. */
export const STEP_DEFAULTS = {
  retries: { limit: 5, delay: 1000, backoff: "exponential", maxDelay: 3_600_000 },
  timeout: 600_000,
} as const;

export const DEFAULT_PROJECT = "default";

/** Cloudflare's documented defaults, which its adapter applies and its diagrams show. */
export const CLOUDFLARE_STEP_DEFAULTS = {
  retries: { limit: 5, delay: 10_000, backoff: "exponential" },
  timeout: 600_000,
} as const;
export const CLOUDFLARE_WAIT_TIMEOUT = "24 hours";
