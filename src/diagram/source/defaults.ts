/** What Cloudflare documents for a step whose config is silent. */
export const CLOUDFLARE_STEP_DEFAULTS = {
  retries: { limit: 5, delay: 10_000, backoff: "exponential" },
  timeout: 600_000,
} as const;

export const CLOUDFLARE_WAIT_TIMEOUT = "24 hours";
