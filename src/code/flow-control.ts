// Turns a workflow's limits into the terms of one run.
import type { Schedule } from "../engine/chores/schedules.ts";
import type { Gate, Terms } from "../kernel/events.ts";
import {
  checkChoice,
  checkFlag,
  checkFunction,
  checkInteger,
  checkKeys,
  checkName,
  invalid,
} from "../values/check.ts";
import { digest } from "../values/digest.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { messageOf, quote, StepwellError } from "../values/errors.ts";
import { MAX_GATE_LIMIT, MAX_STEPS } from "../values/limits.ts";
import { checkUsd } from "../values/usage.ts";

/** Gives the key that a run is limited under. */
type Key<Input> = (input: Input) => string | number;

export interface Concurrency<Input> {
  /** Runs working at once: for each key if there is one, else for the workflow. */
  limit: number;
  key?: Key<Input>;
  /** Keep the slot while sleeping and waiting too. */
  hold?: boolean;
}

export interface FlowControl<Input> {
  limits?: { maxSteps?: number; timeout?: Duration; maxCostUsd?: number };
  /** A number is a limit for the whole workflow. A list applies each of its limits. */
  concurrency?: number | Concurrency<Input> | readonly Concurrency<Input>[];
  /** At most `limit` runs begin in any `period`. The others queue. */
  rateLimit?: { limit: number; period: Duration; key?: Key<Input> };
  /** Starts that follow each other within `period` become one run, with the last input. */
  debounce?: { period: Duration; key?: Key<Input>; maxDelay?: Duration };
}

type TermsOf<Input> = (input: Input, project: string) => Omit<Terms, "input">;

/** Checks the options now, and gives the function that applies them to an input. */
export function flowControl<Input>(
  name: string,
  { limits = {}, concurrency = [], rateLimit, debounce }: FlowControl<Input>,
): { termsOf: TermsOf<Input>; gateLimits: Record<string, number> } {
  const gateLimits: Record<string, number> = {};
  const idOf = (what: string, place: number, key: Key<Input> | undefined) => {
    if (key !== undefined) checkFunction(key, `${what}.key of ${name}`);
    const keyOf = (input: Input) => {
      try {
        return key?.(input);
      } catch (cause) {
        const message = `${what}.key of ${name} threw ${quote(messageOf(cause))}. It must give text or a number for every input.`;
        throw new StepwellError("invalid_argument", message, { cause });
      }
    };
    return (input: Input, project: string) => {
      const value = keyOf(input);
      if (key && typeof value !== "string" && typeof value !== "number")
        throw invalid(`${what}.key of ${name} gave ${quote(value)}. It must give text or a number.`);
      return digest(project, name, what, place, key ? `=${value}` : "");
    };
  };
  const gateOf = (what: string, place: number, { limit, key }: Concurrency<Input>, periodMs?: number) => {
    checkInteger(limit, `${what}.limit of ${name}`, 1, MAX_GATE_LIMIT);
    const id = idOf(what, place, key);
    const rule = digest(name, what, place, key ? "keyed" : "", periodMs ?? 0);
    gateLimits[rule] = limit;
    return (input: Input, project: string): Gate => ({ id: id(input, project), limit, periodMs, rule });
  };
  const periodOf = (what: string, period: Duration) =>
    checkInteger(
      toMs(period, `${what}.period of ${name}`),
      `${what}.period of ${name}, in milliseconds,`,
      1,
      Number.MAX_SAFE_INTEGER,
    );

  checkKeys(limits, `limits of ${name}`, ["maxSteps", "timeout", "maxCostUsd"]);
  const fixed: Omit<Terms, "input"> = {};
  if (limits.maxSteps !== undefined)
    fixed.maxSteps = checkInteger(limits.maxSteps, `limits.maxSteps of ${name}`, 1, MAX_STEPS);
  if (limits.maxCostUsd !== undefined)
    fixed.maxCostUsd = checkUsd(limits.maxCostUsd, `limits.maxCostUsd of ${name}`);
  if (limits.timeout !== undefined) fixed.timeoutMs = toMs(limits.timeout, `limits.timeout of ${name}`);

  const rules: Concurrency<Input>[] =
    typeof concurrency === "number" ? [{ limit: concurrency }] : [concurrency].flat();
  for (const rule of rules) {
    checkKeys(rule, `concurrency of ${name}`, ["limit", "key", "hold"]);
    checkFlag(rule.hold, `concurrency.hold of ${name}`);
  }
  // Keys come first, so a busy key has no more runs in the workflow's line than its own limit, and starves nobody.
  const ordered = [rules.filter(({ key }) => key), rules.filter(({ key }) => !key)].flatMap((group) =>
    [...group.entries()].sort(([, a], [, b]) => Number(!a.hold) - Number(!b.hold)),
  );
  const gates = ordered.map(([place, rule]) => gateOf("concurrency", place, rule));
  // Slots are taken in one order, so a run keeps those before a held one too.
  const holdSlots = ordered.findLastIndex(([, rule]) => rule.hold) + 1;
  if (holdSlots > 0) fixed.holdSlots = holdSlots;
  if (rateLimit !== undefined) {
    checkKeys(rateLimit, `rateLimit of ${name}`, ["limit", "period", "key"]);
    const rate = gateOf("rateLimit", 0, rateLimit, periodOf("rateLimit", rateLimit.period));
    // As with slots, a rate that all share comes after the keyed limits.
    const reserveAt = rateLimit.key ? 0 : rules.filter(({ key }) => key).length;
    gates.push(
      reserveAt < rules.length ? (input, project) => ({ ...rate(input, project), reserveAt }) : rate,
    );
  }

  if (debounce !== undefined) checkKeys(debounce, `debounce of ${name}`, ["period", "key", "maxDelay"]);
  const debounceId = idOf("debounce", 0, debounce?.key);
  const delays = debounce && {
    delayMs: periodOf("debounce", debounce.period),
    maxDelayMs:
      debounce.maxDelay === undefined ? undefined : toMs(debounce.maxDelay, `debounce.maxDelay of ${name}`),
  };
  if (gates.length === 0 && !delays) return { termsOf: () => fixed, gateLimits };
  const termsOf: TermsOf<Input> = (input, project) => ({
    gates: gates.length > 0 ? gates.map((gate) => gate(input, project)) : undefined,
    debounce: delays && { id: debounceId(input, project), ...delays },
    ...fixed,
  });
  return { termsOf, gateLimits };
}

export function checkSchedules(name: string, schedules: readonly Schedule[]): void {
  if (!Array.isArray(schedules)) throw invalid(`schedules of ${name} is ${quote(schedules)}. Give a list.`);
  const seen = new Set<string>();
  for (const schedule of schedules) {
    checkKeys(schedule, `A schedule of ${name}`, ["name", "cron", "timezone", "input", "missed", "overlap"]);
    const of = `schedule ${quote(checkName(schedule.name, `A schedule's name in ${name}`))} of ${name}`;
    if (seen.size === seen.add(schedule.name).size)
      throw invalid(`There is more than one ${of}. Give each a name of its own.`);
    checkName(schedule.cron, `cron of ${of}`);
    checkChoice(schedule.missed ?? "latest", `missed of ${of}`, ["latest", "all", "none"]);
    checkChoice(schedule.overlap ?? "allow", `overlap of ${of}`, ["allow", "skip"]);
  }
}
