// Runs a workflow on the real engine, in this process and on virtual time.
import { createEngine, type Engine } from "../create-engine.ts";
import type { StartSettings } from "../engine/api/types.ts";
import { attemptsIn, toRunEvent } from "../engine/api/views.ts";
import { isWorkflow } from "../engine/catalog.ts";
import type { Workflow } from "../engine/workflow.ts";
import { MemoryStore } from "../store/sqlite/memory-store.ts";
import { checkKeys, invalid } from "../values/check.ts";
import { type Duration, dueAt, toDue, toMs, toTime } from "../values/duration.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Run, RunDetail, RunEvent } from "../values/run.ts";
import type { ScriptedTurn, Scripts } from "./agents.ts";
import { stageAgents } from "./agents-stage.ts";
import { Pacer } from "./pacer.ts";
import { ReplayCheck } from "./replay-check.ts";
import { type MockOptions, Stage } from "./stage.ts";
import { VirtualClock } from "./virtual-clock.ts";

/** Something that happens to the run: an event, or whatever `act` does. */
export type TestEvent = {
  /** A time, or how long after the start. Default: at once. */
  at?: Duration | Date;
} & (
  | {
      event: string;
      payload?: unknown;
      /** Publishes the event under this key. Without one, it is sent to the run. */
      key?: string;
    }
  | { act(engine: Engine, runId: string): unknown }
);

export interface TestOptions<Input = unknown> extends MockOptions, Pick<StartSettings, "timeout"> {
  input?: Input;
  /** By key, in which `*` stands for any text. */
  agents?: Scripts;
  events?: readonly TestEvent[];
  /** Workflows that it starts by name. */
  workflows?: readonly Workflow[];
  /** The time at the start. Default: the present. */
  now?: Date | number;
  /** Stop after this much virtual time, and give the run as it stands. */
  runFor?: Duration;
  /** Afterwards, crash and replay the run and its children at every position. Steps' bodies run again. */
  checkReplay?: boolean;
}

export interface TestResult<Output = unknown> extends RunDetail<Output> {
  /** Undefined unless the run succeeded. */
  output: Output | undefined;
  journal: RunEvent[];
  /** The run's descendants, in the order started. */
  children: Run[];
  /** Virtual time. */
  elapsedMs: number;
  /** Names in `steps` and `children` that nothing asked for. */
  unusedMocks: string[];
  /** The prompts that a scripted agent was sent, nudges included. */
  turnsOf(key: string): ScriptedTurn[];
}

const OPTIONS = [
  "input",
  "timeout",
  "steps",
  "children",
  "agents",
  "events",
  "workflows",
  "now",
  "runFor",
  "checkReplay",
];
/** Stops of the clock before a run counts as endless. */
export const MAX_STOPS = 100_000;
/** Timers further off than this are the engine's way to say "never". */
const HORIZON_MS = 2 ** 44;

/** Resolves however the run ends. Rejects with `test_stuck` when nothing is left that could move it. */
export async function testWorkflow<Input, Output>(
  workflow: Workflow<Input, Output>,
  options: TestOptions<NoInfer<Input>> = {},
): Promise<TestResult<Output>> {
  checkKeys(options, "The test's options", OPTIONS);
  const { input, timeout, events = [], workflows = [], now = Date.now(), runFor } = options;
  for (const given of [workflow, ...workflows])
    if (!isWorkflow(given))
      throw invalid(`testWorkflow was given ${quote(given)}. Give what defineWorkflow returns.`);
  const began = toTime(now, "now");
  const endAt = runFor === undefined ? Infinity : began + toMs(runFor, "runFor");
  const clock = new VirtualClock(began);
  const troubles: unknown[] = [];
  const check = options.checkReplay ? new ReplayCheck() : undefined;
  const stage = new Stage(options, check);
  let engine: Engine | undefined;
  try {
    engine = await createEngine({
      db: new MemoryStore(),
      clock,
      workflows: stage.cast([workflow, ...workflows]),
      onError: (error) => troubles.push(error),
    });
    const pacer = new Pacer(engine.core, clock, stage);
    const turnsOf = stageAgents(engine.core, stage, pacer, options.agents ?? {}, (error) =>
      troubles.push(error),
    );
    const { runId } = await engine.runs.start({ workflow: workflow as Workflow<unknown>, input, timeout });
    for (const event of events) {
      const act = actOf(event, engine, runId);
      clock.after((dueAt(toDue(event.at, "An event's at"), began) ?? began) - began, () => {
        pacer.acting++;
        act()
          .catch((error) => troubles.push(error))
          .finally(() => pacer.acting--);
      });
    }
    let ended = false;
    const end = () => {
      ended = true;
    };
    engine.runs.wait(runId).then(end, end);
    if (endAt < Infinity) clock.after(endAt - began, () => {});

    const isDone = () => (ended && pacer.acting === 0) || troubles.length > 0;
    for (let stops = 0; ; stops++) {
      await pacer.rest(isDone);
      if (troubles.length > 0) throw troubles[0];
      if (isDone() || clock.now() >= endAt) break;
      const waitMs = (clock.nextAt ?? Infinity) - clock.now();
      if (waitMs > HORIZON_MS) throw await stuck(engine);
      if (stops >= MAX_STOPS) throw endless(workflow);
      await clock.advance(waitMs);
    }
    const result = await resultOf(engine, runId, stage, clock.now() - began);
    for (const run of [result.run, ...result.children])
      await check?.verify(engine.core, run.runId, (work) => pacer.finish(work));
    return { ...result, turnsOf } as TestResult<Output>;
  } finally {
    stage.realWork.close();
    if (engine) await clock.finish(engine.close({ grace: 0 }));
  }
}

function actOf(event: TestEvent, engine: Engine, runId: string): () => Promise<unknown> {
  checkKeys(event, "An event", "act" in Object(event) ? ["at", "act"] : ["at", "event", "payload", "key"]);
  if ("act" in event) return async () => event.act(engine, runId);
  const { key, at: _, ...sent } = event;
  return async () => {
    if (key !== undefined) return engine.events.publish({ ...sent, key });
    const { run } = await engine.runs.get(runId, { attempts: false });
    return run.status === "running" && engine.runs.signal(runId, sent);
  };
}

async function allRuns({ runs }: Engine): Promise<Run[]> {
  const all: Run[] = [];
  let cursor: string | null = null;
  do {
    const page = await runs.list({ cursor });
    all.push(...page.runs);
    cursor = page.cursor;
  } while (cursor);
  return all.sort((a, b) => (a.runId < b.runId ? -1 : 1));
}

async function resultOf(
  engine: Engine,
  runId: string,
  stage: Stage,
  elapsedMs: number,
): Promise<Omit<TestResult, "turnsOf">> {
  const { reader } = engine.core;
  const detail = await engine.runs.get(runId, { attempts: false });
  const { state } = await reader.load(runId);
  const events = await reader.events(runId, 0, state.seq);
  return {
    ...detail,
    attempts: attemptsIn(events),
    moreAttempts: false,
    output: detail.run.output,
    journal: events.map(toRunEvent),
    children: (await allRuns(engine)).filter((run) => run.parentRunId !== null),
    elapsedMs,
    unusedMocks: [...stage.steps.unused, ...stage.children.unused],
  };
}

async function stuck(engine: Engine): Promise<StepwellError> {
  const running = (await allRuns(engine)).filter((run) => run.status === "running").slice(0, 10);
  const lines = await Promise.all(
    running.map(async (run) => `${run.workflow}: ${await engine.runs.why(run.runId)}`),
  );
  const remedy =
    "Send what it waits for in `events`, mock it in `steps`, or set `runFor` to stop the test there.";
  return new StepwellError("test_stuck", ["The run can never move.", ...lines, remedy].join("\n"));
}

function endless({ name }: Workflow): StepwellError {
  const message = `The run of ${name} has not ended after ${MAX_STOPS} timers. If it never does, set \`runFor\`.`;
  return new StepwellError("test_endless", message);
}
