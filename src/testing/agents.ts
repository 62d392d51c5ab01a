// Agents that follow a script. Their turns go through the real supervisor: queue, checks, nudges and deadlines.
import { isRuntime } from "../agents/registry.ts";
import { AgentFailure, type AgentRuntime, type Receipt } from "../agents/runtime.ts";
import type { Supervisor } from "../agents/supervisor.ts";
import type { NoAnswer, PromptKind } from "../agents/types.ts";
import { sleep } from "../engine/runtime.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Usage } from "../values/run.ts";
import type { Schema } from "../values/schema.ts";

/** One prompt that a scripted agent was sent. */
export interface ScriptedTurn {
  key: string;
  label: string;
  /** Which of the agent's turns it is, from 1. A nudge has the number of its turn. */
  number: number;
  /** As the workflow gave it. */
  prompt: string;
  nudge: boolean;
  kind: PromptKind;
  /** All that a real agent would have been sent. */
  text: string;
}

type Act = (turn: Supervisor, seen: ScriptedTurn, wait: Wait) => Promise<NoAnswer | undefined>;
/** Marks work that only virtual time can move. */
type Wait = <T>(work: Promise<T>) => Promise<T>;

/** What an agent does with a prompt. */
export class Move {
  readonly act: Act;

  constructor(act: Act) {
    this.act = act;
  }

  /** It works for so long first. */
  after(duration: Duration): Move {
    const ms = toMs(duration, "The duration of after");
    return new Move(async (turn, seen, wait) => {
      await wait(sleep(turn.core.clock, ms));
      return turn.done ? undefined : this.act(turn, seen, wait);
    });
  }

  spending(usage: Usage): Move {
    return new Move((turn, seen, wait) => {
      turn.spend(usage);
      return this.act(turn, seen, wait);
    });
  }
}

/** One move for all of an agent's turns, or a list with one for each. */
export type Script = Move | readonly Move[];

const mistake = (message: string) => new StepwellError("test_script", message);

async function accepted(
  receipt: Promise<Receipt>,
  turn: Supervisor,
  { key }: ScriptedTurn,
): Promise<undefined> {
  const { accepted, message } = await receipt;
  if (!accepted && !turn.done) throw mistake(`The script of agent ${quote(key)} was refused: ${message}`);
}

type Answer = ((turn: ScriptedTurn) => unknown) | NonNullable<unknown> | null;

/** A function is called for each prompt, and may return another move. The turn's own schema checks the value. */
export function answer(value: Answer): Move;
export function answer(schema: Schema, value: Answer): Move;
export function answer(...args: unknown[]): Move {
  const given = args.at(-1);
  return new Move(async (turn, seen, wait) => {
    const value = typeof given === "function" ? await given(seen) : given;
    return value instanceof Move ? value.act(turn, seen, wait) : accepted(turn.submit(value), turn, seen);
  });
}

const ending = (outcome?: NoAnswer) => new Move(async () => outcome);

export const noAnswer = {
  /** It stops, and does so again when nudged. */
  silent: () => ending(),
  /** It works for ever, until a deadline or a cancel. */
  hang: () => new Move((_turn, _seen, wait) => wait(new Promise(() => {}))),
  timedOut: () => ending({ kind: "timed-out", reason: "The turn passed its deadline." }),
  blocked: (reason = "It needs a permission.") => ending({ kind: "blocked", reason }),
  failed: (reason = "The agent crashed.") => ending({ kind: "failed", reason, retryable: true }),
  interrupted: (reason = "The agent was interrupted.") => ending({ kind: "cancelled", reason }),
  needsLogin: (login = "Log in.") =>
    ending({ kind: "failed", reason: "The agent is not logged in.", retryable: false, login }),
  waiting: (reason: string, timeout?: Duration) =>
    new Move((turn, seen) => accepted(turn.wait(reason, timeout), turn, seen)),
  asks: (question: string) => new Move((turn, seen) => accepted(turn.ask(question), turn, seen)),
};

export interface ScriptOptions extends Pick<AgentRuntime, "lingers"> {
  onPrompt?(seen: ScriptedTurn): void;
  /** Hears when a script begins, and stops, to need real time. */
  onBusy?(turn: Supervisor, busy: boolean): void;
  onMistake?(error: unknown): void;
}

/** A runtime for `createEngine({ agents })`. It counts the turns of each run and key in this process. */
export function scripted(script: Script, options: ScriptOptions = {}): AgentRuntime {
  const { lingers, onPrompt, onBusy, onMistake } = options;
  const counts = new Map<string, number>();
  const play = async (key: string, kind: PromptKind, text: string, turn: Supervisor) => {
    const agent = `${turn.runId} ${key}`;
    const number = Math.max(1, (counts.get(agent) ?? 0) + Number(kind === "first"));
    counts.set(agent, number);
    const seen = { key, label: turn.label, number, prompt: turn.prompt, nudge: kind === "nudge", kind, text };
    const move = Array.isArray(script) ? script[number - 1] : script;
    const wait: Wait = (work) => {
      onBusy?.(turn, false);
      return work.finally(() => onBusy?.(turn, true));
    };
    onPrompt?.(seen);
    onBusy?.(turn, true);
    try {
      if (move instanceof Move) return await move.act(turn, seen, wait);
      throw mistake(
        `The script of agent ${quote(key)} has no move for turn ${number}. Give answer(…) or noAnswer.….`,
      );
    } catch (error) {
      onMistake?.(error);
      throw error;
    } finally {
      onBusy?.(turn, false);
    }
  };
  return {
    name: "scripted",
    lingers,
    open: ({ key }) => ({
      remembers: true,
      answersBy: ["tools"],
      prompt: ({ kind, text }, turn) => play(key, kind, text, turn as Supervisor),
    }),
  };
}

/** A runtime in place of a script is used as it is, such as `model(…)` on a mock model. */
export type Scripts = Record<string, Script | AgentRuntime>;

function matches(pattern: string, key: string): boolean {
  const parts = pattern.split("*").map((part) => part.replace(/\W/g, "\\$&"));
  return new RegExp(`^${parts.join(".*")}$`).test(key);
}

/** Gives each key its runtime. A key with no script fails the test, so that no real agent starts in one. */
export function castOf(scripts: Scripts, options: ScriptOptions): (key: string) => AgentRuntime {
  const runtimes = new Map(
    Object.entries(scripts).map(([key, script]) => [
      key,
      isRuntime(script) ? script : scripted(script, options),
    ]),
  );
  return (key) => {
    const runtime = runtimes.get(key) ?? [...runtimes].find(([pattern]) => matches(pattern, key))?.[1];
    if (runtime) return runtime;
    const error = mistake(`Agent ${quote(key)} has no script. Give it one in \`agents\`.`);
    options.onMistake?.(error);
    throw new AgentFailure(error.message);
  };
}
