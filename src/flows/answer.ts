// What a step may answer. Anything else is refused, naming what is wrong.
import { checkKeys, invalid } from "../values/check.ts";
import { formatMs } from "../values/duration.ts";
import { quote } from "../values/errors.ts";
import type { Json } from "../values/json.ts";
import { DELAY_MS } from "./limits.ts";
import { durationMs } from "./spec.ts";

export interface Wait {
  event: string;
  timeout: string;
  otherwise: string;
}

export type Answer =
  | { next: string; state?: Json; sleep?: string; until?: string; wait?: Wait }
  | { retry: string; state?: Json }
  | { done: true; output?: Json }
  | { fail: string };

const KEYS = {
  next: ["next", "state", "sleep", "until", "wait"],
  retry: ["retry", "state"],
  done: ["done", "output"],
  fail: ["fail"],
};
const KINDS = Object.keys(KEYS) as (keyof typeof KEYS)[];
const DELAYS = ["sleep", "until", "wait"];
const NAME = /^[\w-]{1,100}$/;
const TIME = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/;

export const delayMs = (text: unknown, what: string) => durationMs(text, what, DELAY_MS);

export function checkProtocolName(name: unknown, what: string): string {
  if (typeof name === "string" && NAME.test(name)) return name;
  throw invalid(`${what} is ${quote(name)}. Give 1 to 100 letters, digits, dashes or underscores.`);
}

function checkStep(name: unknown, what: string): void {
  if (checkProtocolName(name, what) === "failed" || name === "cancelled")
    throw invalid(
      `${what} is ${quote(name)}, which is kept for the call that ends a run. Give another name.`,
    );
}

function checkUntil(until: unknown, now: number): void {
  const day = typeof until === "string" ? TIME.exec(until)?.[1] : undefined;
  const time = day ? Date.parse(until as string) : Number.NaN;
  // Date.parse takes 30 February for a day in March.
  if (!day || Number.isNaN(time) || !new Date(day).toJSON()?.startsWith(day))
    throw invalid(`until is ${quote(until)}. Give a time with its zone, such as "2027-01-04T09:00:00Z".`);
  if (time > now + DELAY_MS.max)
    throw invalid(`until is ${quote(until)}. Give a time at most ${formatMs(DELAY_MS.max)} away.`);
}

function checkWait(wait: unknown): void {
  checkKeys(wait, "wait", ["event", "timeout", "otherwise"]);
  const { event, timeout, otherwise } = wait as Partial<Wait>;
  checkProtocolName(event, "wait.event");
  delayMs(timeout, "wait.timeout");
  if (otherwise === undefined) throw invalid("wait has no otherwise. Name the step to run at its timeout.");
  checkStep(otherwise, "wait.otherwise");
}

function checkNext(answer: Record<string, unknown>, now: number): void {
  checkStep(answer.next, "next");
  const delays = DELAYS.filter((key) => key in answer);
  if (delays.length > 1) throw invalid(`It has ${delays.join(" and ")}. Give at most one of them.`);
  if ("sleep" in answer) delayMs(answer.sleep, "sleep");
  if ("until" in answer) checkUntil(answer.until, now);
  if ("wait" in answer) checkWait(answer.wait);
}

export function checkAnswer(value: unknown, now: number): Answer {
  const answer = Object(value) as Record<string, unknown>;
  const kind = KINDS.find((key) => key in answer);
  checkKeys(value, "The answer", kind ? KEYS[kind] : KINDS.flatMap((key) => KEYS[key]));
  if (!kind) throw invalid(`It has none of: ${KINDS.join(", ")}. Give one.`);
  if (kind === "next") checkNext(answer, now);
  if (kind === "retry") delayMs(answer.retry, "retry");
  if (kind === "done" && answer.done !== true) throw invalid(`done is ${quote(answer.done)}. Give true.`);
  if (kind === "fail" && typeof answer.fail !== "string")
    throw invalid(`fail is ${quote(answer.fail)}. Give the reason as text.`);
  return value as Answer;
}
