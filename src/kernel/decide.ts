// Every command, by name. A command checks before it emits, so one that throws has changed nothing.
import { StepwellError } from "../values/errors.ts";
import { capSpent, childSpent, spend } from "./commands/caps.ts";
import {
  admit,
  cancel,
  continueAsNew,
  debounce,
  finish,
  finishUnwinding,
  pause,
  prepare,
  resume,
  start,
  unblock,
  unwind,
} from "./commands/lifecycle.ts";
import { abandon, child, childEnded, closeGroup, group, note, sleep, wait } from "./commands/opening.ts";
import { block, catchUp, claim, giveWay, release, wake } from "./commands/ownership.ts";
import { fork, retry } from "./commands/repair.ts";
import { answer, changeWait, missEvent, signal } from "./commands/signals.ts";
import { finishAttempt, noteAttempt, startAttempt, stream, supply } from "./commands/steps.ts";
import { beginTask, finishTask, leaseTask, loseTask, scheduleTask } from "./commands/tasks.ts";
import { hurry, tick } from "./commands/timers.ts";
import { keepSpan } from "./commands/tracing.ts";
import type { Draft } from "./draft.ts";

/** Any process may apply these. */
const OPEN = {
  ...{ start, debounce, admit, cancel, pause, resume, unblock, retry, fork },
  ...{
    claim,
    giveWay,
    release,
    wake,
    tick,
    hurry,
    signal,
    answer,
    missEvent,
    childEnded,
    childSpent,
    capSpent,
    spend,
    keepSpan,
  },
  ...{ leaseTask, beginTask, finishTask, loseTask, supply },
};

/** Only the run's owner may apply these. */
const OWNED = {
  ...{ prepare, finish, unwind, finishUnwinding, continueAsNew, block, catchUp, note },
  ...{ sleep, wait, changeWait, child, group, closeGroup, abandon },
  ...{ startAttempt, finishAttempt, noteAttempt, stream, scheduleTask },
};

const COMMANDS = { ...OPEN, ...OWNED };

export type OpenCommand = keyof typeof OPEN;
export type OwnedCommand = keyof typeof OWNED;
export type Command = OpenCommand | OwnedCommand;
export type ArgsOf<C extends Command> = Parameters<(typeof COMMANDS)[C]>[1];
export type ResultOf<C extends Command> = ReturnType<(typeof COMMANDS)[C]>;

/** These make sense for a run that is not there. */
const NEEDS_NO_RUN = new Set<Command>(["start", "fork", "cancel", "childEnded", "childSpent", "capSpent"]);

export function runNotFound(id: string): StepwellError {
  return new StepwellError(
    "run_not_found",
    `There is no run ${JSON.stringify(id)}. Check the id or key, and which database is in use.`,
  );
}

/** The answer to an owner's command when the run is no longer its own. */
export const FENCED = Symbol("fenced");

/** `epoch` is the claim under which an owner acts. */
export function decide<C extends Command>(
  draft: Draft,
  command: C,
  args: ArgsOf<C>,
  now: number,
  epoch?: number,
): ResultOf<C> | typeof FENCED {
  const { state } = draft;
  draft.now = now;
  if (state.seq === 0 && !NEEDS_NO_RUN.has(command)) throw runNotFound(state.id);
  // What fell due first happened first, however late its timer is.
  if (state.seq > 0) tick(draft);
  if (command in OWNED && (!state.owner || state.epoch !== epoch)) return FENCED;
  return (COMMANDS[command] as (draft: Draft, args: ArgsOf<C>) => ResultOf<C>)(draft, args);
}
