// How an error is told to a caller.
import type { Problem } from "../client/wire.ts";
import { REFUSALS } from "../engine/tasks/types.ts";
import { StepwellError } from "../values/errors.ts";

/** Any other error of ours is a 400. */
const CODES_BY_STATUS: Record<number, readonly string[]> = {
  401: ["unauthorized"],
  403: ["forbidden", "person_only", "not_allowed"],
  404: [
    ...["route_not_found", "run_not_found", "step_not_found", "unknown_workflow"],
    ...["definition_not_found", "lease_not_found", "key_not_found"],
    ...["app_not_found", "preview_not_found", "version_not_found", "connection_not_found"],
  ],
  405: ["method_not_allowed"],
  409: [
    ...REFUSALS,
    ...["key_in_use", "name_in_use", "run_not_ended", "outcome_unknown", "retry_ambiguous"],
    ...["not_waiting", "already_sent", "cancelled", "stale", "run_not_failed", "app_elsewhere"],
  ],
  413: ["body_too_large", "value_too_large"],
  429: ["too_many_streams", "too_many_pending", "too_many_runs", "rate_limited"],
  500: ["body_already_read"],
  503: ["store_unavailable", "store_full", "engine_closed", "unserved_workflow"],
};

const STATUS_BY_CODE = new Map(
  Object.entries(CODES_BY_STATUS).flatMap(([status, codes]) => codes.map((code) => [code, Number(status)])),
);

const INTERNAL: Problem = { error: "internal", message: "The server failed. Its log has the cause." };

/** The store's own messages name hosts and paths, which are not for callers. */
const STORE_AWAY =
  "The database is not available. A command may still take effect: repeat it with the same idempotency key or event id.";

export function problemOf(error: unknown): { status: number; body: Problem } {
  if (!(error instanceof StepwellError)) return { status: 500, body: INTERNAL };
  const { code, message } = error;
  const status = STATUS_BY_CODE.get(code);
  if (code.startsWith("store_"))
    return status ? { status, body: { error: code, message: STORE_AWAY } } : { status: 500, body: INTERNAL };
  const reason = (REFUSALS as readonly string[]).includes(code) ? code : undefined;
  return { status: status ?? 400, body: { error: code, message, reason } };
}
