// Starts a run's code afresh at every position of its journal, as after a crash there, and compares what it
// then does with what it did the first time.
import type { Core } from "../engine/core.ts";
import { Attempt, type StepPlan } from "../engine/driving/attempt.ts";
import { dryRun } from "../engine/driving/dry-run.ts";
import { isDelivered } from "../engine/driving/history.ts";
import type { OwnedCommand } from "../kernel/decide.ts";
import { isCompleted, isOpened, type JournalEvent } from "../kernel/events.ts";
import { apply } from "../kernel/fold.ts";
import { RunState } from "../kernel/state.ts";
import { quote, StepwellError } from "../values/errors.ts";

/** The last position is replayed this often, so that even a short run shows up a choice made by chance. */
const FINAL_REPLAYS = 32;
/** Whose copy of a body is called in turn. It has no period, so that a counter in the body cannot keep step. */
const TRIALS = "replay live live replay live replay replay live live replay replay live replay live".split(
  " ",
);
const MAX_SHOWN = 300;

const REMEDY =
  "Code outside a step runs again on every replay. Take the time from wf.now(), chance from wf.random() or wf.uuid(), and all else from what steps return.";

type Args = Record<string, unknown> & { op?: string; name?: string; wait?: object; error?: object };

/** For the commands that code gives: the part that must come out the same each time. */
const ASKS: Partial<Record<OwnedCommand, (args: Args) => unknown>> = {
  sleep: ({ due }) => due,
  group: ({ due }) => due,
  wait: ({ due, wait }) => ({ due, ...wait, mode: undefined, turn: undefined }),
  child: ({ workflow, input, due }) => ({ workflow, input, due }),
  scheduleTask: ({ task }) => task,
  continueAsNew: ({ input }) => input,
  finish: ({ output, error }) => output ?? { ...error, thrown: undefined },
  unwind: ({ error }) => ({ ...error, thrown: undefined }),
};

/** What one segment and generation of a run asked for, by operation. Its ending is under "". */
class Asked {
  readonly commands = new Map<string, { name?: string; text: string }>();
  readonly steps = new Map<string, StepPlan>();
}

/** Lets virtual time pass until `work` settles. */
type Finish = <T>(work: Promise<T>) => Promise<T>;

const eraOf = ({ id, segment, generation }: RunState) => `${id} ${segment} ${generation}`;
const shorten = (text: string) => (text.length > MAX_SHOWN ? `${text.slice(0, MAX_SHOWN)}…` : text);

export class ReplayCheck {
  private readonly live = new Map<string, Asked>();
  private replay?: { state: RunState; asked: Asked };

  submitted(state: RunState, command: OwnedCommand, given: unknown): void {
    const args = given as Args;
    const ask = ASKS[command]?.(args);
    if (ask === undefined) return;
    const text = typeof ask === "string" ? ask : JSON.stringify(ask);
    this.askedBy(state).commands.set(args.op ?? "", { name: args.name, text });
  }

  planned(state: RunState, plan: StepPlan): void {
    this.askedBy(state).steps.set(plan.step.op, plan);
  }

  /** Rejects with `not_deterministic`. */
  async verify(core: Core, runId: string, finish: Finish): Promise<void> {
    const { state: last } = await core.reader.load(runId);
    // A cursor's run is never replayed.
    if (last.start.cursor) return;
    const events = await core.reader.events(runId, 0, last.seq);
    const positions = events.filter(
      (event) => isOpened(event) || isDelivered(event) || event.kind === "run.claimed",
    );
    const state = new RunState(runId);
    for (const event of positions) {
      while (state.seq <= event.seq) apply(state, structuredClone(events[state.seq] as JournalEvent));
      // Before its first claim, a run has no code to crash.
      const live = state.epoch > 0 ? this.live.get(eraOf(state)) : undefined;
      for (let left = event === positions.at(-1) ? FINAL_REPLAYS : 1; live && left > 0; left--) {
        const asked = new Asked();
        this.replay = { state, asked };
        const mismatch = await finish(dryRun(core, state));
        const problem =
          mismatch?.reason.replace(/ Deploy code .*$/, "") ??
          difference(live, asked) ??
          (left === 1 ? await lostMemory(core, live, asked, event, events, finish) : undefined);
        if (!problem) continue;
        const where = `event ${event.seq} (${event.kind}${"name" in event ? ` ${quote(event.name)}` : ""})`;
        const message = `${state.start.workflow} is not deterministic, as a crash after ${where} shows. ${problem} ${REMEDY}`;
        throw new StepwellError("not_deterministic", message);
      }
    }
  }

  private askedBy(state: RunState): Asked {
    if (state === this.replay?.state) return this.replay.asked;
    const asked = this.live.get(eraOf(state)) ?? new Asked();
    this.live.set(eraOf(state), asked);
    return asked;
  }
}

function difference(live: Asked, replayed: Asked): string | undefined {
  for (const [op, { name, text }] of replayed.commands) {
    const first = live.commands.get(op)?.text ?? text;
    if (first === text) continue;
    const what = name === undefined ? "The run ended" : `It asked for ${quote(name)}`;
    return `${what} with ${shorten(first)}, and its replay with ${shorten(text)}.`;
  }
  return undefined;
}

/** How the attempt that `started` began went on: its next event, or the first of anything nested in it. */
function sequelOf(started: JournalEvent & { op: string }, events: JournalEvent[]): JournalEvent | undefined {
  return events.find(
    (event) =>
      event.seq > started.seq &&
      "name" in event &&
      (event.op === started.op || event.op.startsWith(`${started.op}/`)),
  );
}

/**
 * Makes again the attempt that a crash here would cut off. If the replay's copy of the body keeps giving
 * another result while the first copy keeps giving the same, it reads something that only memory held.
 */
async function lostMemory(
  core: Core,
  live: Asked,
  replayed: Asked,
  event: JournalEvent,
  events: JournalEvent[],
  finish: Finish,
): Promise<string | undefined> {
  if (event.kind !== "step.started" || event.atMostOnce) return undefined;
  const sequel = sequelOf(event, events);
  const plans = { live: live.steps.get(event.op), replay: replayed.steps.get(event.op) };
  if (!sequel || !isCompleted(sequel) || sequel.op !== event.op || !plans.live || !plans.replay)
    return undefined;
  let instead = "";
  for (const copy of TRIALS) {
    const plan = copy === "live" ? plans.live : plans.replay;
    const outcome = await finish(attemptAgain(core, plan, event.attempt));
    if ((outcome === `gives ${sequel.output}`) !== (copy === "live")) return undefined;
    if (copy === "replay") instead ||= outcome;
  }
  return `Step ${quote(event.name)} gave ${shorten(sequel.output ?? "")}, but after the crash it ${shorten(instead)}: it reads something that an earlier step left in memory.`;
}

function attemptAgain(core: Core, plan: StepPlan, number: number): Promise<string> {
  return new Promise((resolve) => {
    core.permits.takeBack();
    const attempt = new Attempt(
      {
        ...{ core, runId: "", busy: 0 },
        ended: (_, result) =>
          resolve(
            result && "output" in result
              ? `gives ${result.output}`
              : `throws ${quote(result?.error.message)}`,
          ),
      },
      plan,
    );
    attempt.run(number);
  });
}
