// A lease's id, and what became of a lease that no longer holds its task.
import { isCancelled, isCompleted, isFailed, type JournalEvent } from "../../kernel/events.ts";
import { digest } from "../../values/digest.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import type { Core } from "../core.ts";

const LEASE_ID = /^(run_\w{1,64})\.([\w-]{11})[0-9a-f]{20}\.(\d{1,15})$/;

/** Failures that the engine records when no report came. */
const UNREPORTED = new Set<unknown>(["step_timeout", "outcome_unknown"]);

/** In the id of each lease of the project, so that a heartbeat is checked without reading its run. */
export const projectTag = (project: string) => digest(project).slice(0, 11);

/** The kernel completes it. */
export const leaseIdStem = (core: Core, tag: string, runId: string) => `${runId}.${tag}${core.ids.hex(20)}`;

const unknownLease = (leaseId: string) =>
  new StepwellError("lease_not_found", `There is no lease ${quote(leaseId)}. Give a lease_id from a claim.`);

export function parseLeaseId(tag: string, leaseId: string): { runId: string; seq: number } {
  const [, runId, ownTag, seq] = LEASE_ID.exec(leaseId) ?? [];
  if (!runId || ownTag !== tag) throw unknownLease(leaseId);
  return { runId, seq: Number(seq) };
}

function endsAttempt(event: JournalEvent): "reported" | "lost" | undefined {
  if (isCompleted(event)) return "reported";
  if (isFailed(event) || event.kind === "step.retrying")
    return UNREPORTED.has(event.error.code) ? "lost" : "reported";
  return isCancelled(event) || event.kind === "step.lost" ? "lost" : undefined;
}

/** Reads the journal from the event that granted the lease, up to the end of its attempt. */
export async function refusalOf(core: Core, tag: string, leaseId: string): Promise<StepwellError> {
  const { runId, seq } = parseLeaseId(tag, leaseId);
  let page = await core.reader.page(runId, seq);
  const [granted] = page;
  if (granted?.kind !== "step.started" || granted.lease?.id !== leaseId) return unknownLease(leaseId);
  let ending: ReturnType<typeof endsAttempt>;
  for (let next = seq; page.length > 0 && !ending; ) {
    for (const event of page) if ("name" in event && event.op === granted.op) ending ??= endsAttempt(event);
    next += page.length;
    if (!ending) page = await core.reader.page(runId, next);
  }
  if (ending === "reported")
    return new StepwellError(
      "already_applied",
      "This lease's result is recorded already. Go on to other work.",
    );
  const { end } = (await core.reader.load(runId)).state;
  return end
    ? new StepwellError("run_terminal", `Run ${runId} has ended (${end.status}). Drop the work.`)
    : new StepwellError("fenced", "This lease no longer holds its task. Drop the work and claim again.");
}
