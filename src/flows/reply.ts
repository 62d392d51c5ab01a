// What a reply amounts to: an answer, a blip that is tried again, or a mistake that fails the run.
import type { Attempt } from "../engine/driving/attempt.ts";
import { failure } from "../kernel/commands/closing.ts";
import type { AttemptResult, Setback } from "../kernel/commands/steps.ts";
import type { Retries } from "../kernel/events.ts";
import { encode } from "../values/codec.ts";
import { messageOf, quote } from "../values/errors.ts";
import { refuseRounding } from "../values/rounding.ts";
import { decodeText } from "../values/text.ts";
import { checkAnswer } from "./answer.ts";
import {
  AFTER_TIMEOUT_MS,
  FAST_MS,
  LADDER_MS,
  MAX_ANSWER_BYTES,
  MAX_RETRY_ANSWERS,
  RETRY_AFTER_MS,
} from "./limits.ts";
import type { Place } from "./place.ts";
import { usageIn } from "./reports.ts";
import type { FlowReply, Gone } from "./types.ts";

const SHOWN_BYTES = 500;
const utf8 = new TextDecoder();

export const flowFailure = (code: string, message: string) => failure("FlowError", code, message);

export const goneFailure = ({ gone, cancel }: Gone) => flowFailure(cancel ? "cancelled" : "flow_gone", gone);

/** Any value but `false` hides it, so that a slip in the header shows nothing. */
const isSensitive = ({ sensitive = "false" }: FlowReply) => sensitive.trim() !== "false" || undefined;

function shown(reply: FlowReply): string {
  const { body } = reply;
  if (isSensitive(reply)) return "a sensitive body";
  const more = body.length > SHOWN_BYTES ? "…" : "";
  return body.length === 0
    ? "an empty body"
    : JSON.stringify(utf8.decode(body.subarray(0, SHOWN_BYTES)) + more);
}

/** Seconds, or an HTTP date. */
function retryAfterMs(header = "", now: number): number | undefined {
  const isDate = /^[A-Z][a-z]{2}.* GMT$/.test(header);
  const ms = /^\d+$/.test(header) ? Number(header) * 1000 : isDate ? Date.parse(header) - now : Number.NaN;
  return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, RETRY_AFTER_MS.min), RETRY_AFTER_MS.max);
}

/** `blips` is how many of the step's tries have spent a retry. */
export function resultOf(reply: FlowReply | Gone, place: Place, blips: number, now: number): AttemptResult {
  if ("gone" in reply) return { error: goneFailure(reply), final: true };
  const { status, body } = reply;
  const answered = (what: string) => `Step ${quote(place.step)} answered ${what}`;
  const mistake = (what: string) => ({ error: flowFailure("invalid_answer", answered(what)), final: true });
  if (status >= 500 && status < 600) {
    const error = flowFailure("step_unavailable", answered(`${status} with ${shown(reply)}.`));
    return { error, retryAfterMs: retryAfterMs(reply.retryAfter?.trim(), now) };
  }
  if (status < 200 || status >= 300) return mistake(`${status} with ${shown(reply)}. Answer 200, with JSON.`);
  if (body.length > MAX_ANSWER_BYTES)
    return mistake(`more than ${MAX_ANSWER_BYTES} bytes (1 MiB). Keep state to ids and cursors.`);
  try {
    const text = decodeText(body);
    const answer = checkAnswer(JSON.parse(text), now);
    refuseRounding(text, "the answer");
    if ("fail" in answer) return { error: flowFailure("flow_failed", answer.fail), final: true };
    const output = encode(answer, "The answer");
    const sensitive = isSensitive(reply);
    if (!("retry" in answer)) return { output, sensitive };
    return place.retried < MAX_RETRY_ANSWERS
      ? { output, sensitive, state: { blips: String(blips) } }
      : mistake(`retry more than ${MAX_RETRY_ANSWERS} times. To go on longer, answer next with a sleep.`);
  } catch (error) {
    const why = error instanceof SyntaxError ? "It is not JSON." : messageOf(error);
    return mistake(`${status} with ${shown(reply)}. ${why}`);
  }
}

/** Counts the usage that a reply reports, whatever its status. Gives the mistake, if the report is one. */
export function countUsage(attempt: Attempt, reply: FlowReply | Gone): Setback | undefined {
  try {
    if (!("gone" in reply)) for (const usage of usageIn(reply.usage)) attempt.spend(usage);
    return undefined;
  } catch (error) {
    const message = `Step ${quote(attempt.plan.step.name)} answered with ${messageOf(error)}`;
    return { error: flowFailure("invalid_answer", message), final: true };
  }
}

export function unreachable(step: string, error: unknown): Setback {
  // A failed connection to a name with several addresses has a code and no message.
  const why = messageOf(error) || String((error as { code?: unknown }).code);
  return { error: flowFailure("step_unavailable", `Step ${quote(step)} gave no answer: ${why}`) };
}

/** What follows if the next try is a blip, when `blips` came before it. `limit` is in the open operation's count. */
export function ladder(blips: number, limit: number, fast = false): Retries {
  const delayMs = fast ? FAST_MS.rung : (LADDER_MS[Math.min(blips, LADDER_MS.length - 1)] as number);
  return { limit, delayMs, backoff: "constant", maxDelayMs: delayMs };
}

export function paced(setback: Setback, { delayMs }: Retries, fast = false): Setback {
  if (setback.timedOut) return { ...setback, retryAfterMs: Math.max(delayMs, AFTER_TIMEOUT_MS) };
  return fast ? { ...setback, retryAfterMs: undefined } : setback;
}
