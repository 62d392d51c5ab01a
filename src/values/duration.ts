import { quote, StepwellError } from "./errors.ts";
import { MAX_DURATION_MS } from "./limits.ts";

/** Milliseconds, or text such as "500ms", "30s", "10m", "2h", "1d" or "3 days". */
export type Duration = number | string;
/** A duration from now, a time to end by, or false to inherit the enclosing deadline. */
export type Timeout = Duration | Date | false;

const UNITS = [
  ["w", "week", 604_800_000],
  ["d", "day", 86_400_000],
  ["h", "hour", 3_600_000],
  ["m", "minute", 60_000],
  ["s", "second", 1000],
  ["ms", "millisecond", 1],
] as const;

const UNIT_MS = new Map(UNITS.flatMap(([short, long, ms]) => [short, long, `${long}s`].map((u) => [u, ms])));

export function toMs(duration: unknown, what: string): number {
  let ms = duration;
  if (typeof duration === "string") {
    const [, amount, unit = ""] = /^(\d{1,20}(?:\.\d{1,20})?) ?([a-z]{1,12})$/.exec(duration) ?? [];
    ms = Number(amount) * Number(UNIT_MS.get(unit));
  }
  if (typeof ms !== "number" || !(ms >= 0)) {
    throw new StepwellError(
      "invalid_duration",
      `${what} is ${quote(duration)}, which is not a duration. Give milliseconds, or text such as "30s", "10m", "2h" or "3 days".`,
    );
  }
  if (ms > MAX_DURATION_MS) {
    throw new StepwellError(
      "invalid_duration",
      `${what} is ${quote(duration)}, over the limit of ${formatMs(MAX_DURATION_MS)}. Give a shorter duration.`,
    );
  }
  return Math.round(ms);
}

/** A Date or epoch milliseconds, as epoch milliseconds. */
export function toTime(when: unknown, what: string): number {
  const time = typeof when === "number" || when instanceof Date ? new Date(when).getTime() : Number.NaN;
  if (Number.isNaN(time)) {
    throw new StepwellError(
      "invalid_time",
      `${what} is ${quote(when)}, which is not a time. Give a valid Date or epoch milliseconds.`,
    );
  }
  return time;
}

/** A moment whose clock may not have started yet: so long after it starts, or a fixed time. */
export type Due = { ms: number } | { at: number };

export function toDue(timeout: unknown, what: string): Due | undefined {
  if (timeout === undefined || timeout === false) return undefined;
  return timeout instanceof Date ? { at: toTime(timeout, what) } : { ms: toMs(timeout, what) };
}

export function dueAt(due: Due, now: number): number;
export function dueAt(due: Due | undefined, now: number): number | undefined;
export function dueAt(due: Due | undefined, now: number): number | undefined {
  return due && ("at" in due ? due.at : now + due.ms);
}

/** The two largest units of a duration, for people: "1d 2h", "1.5s", "20ms". */
export function formatMs(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))}ms`;
  if (ms < 59_950) return `${Number((ms / 1000).toFixed(1))}s`;
  let rest = Math.round(ms / 1000) * 1000;
  const parts = UNITS.slice(1, -1).map(([unit, , size]) => {
    const amount = Math.floor(rest / size);
    rest -= amount * size;
    return amount > 0 ? `${amount}${unit}` : "";
  });
  const first = parts.findIndex(Boolean);
  return parts
    .slice(first, first + 2)
    .join(" ")
    .trim();
}
