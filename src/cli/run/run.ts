// `stepwell run`: drives one run and its children in this process, until it ends or the process is told to.
import type { Engine } from "../../create-engine.ts";
import { atMost, systemClock } from "../../engine/runtime.ts";
import { invalid } from "../../values/check.ts";
import { formatMs } from "../../values/duration.ts";
import type { ErrorData, Run } from "../../values/run.ts";
import { attendAgents } from "../agent/attend.ts";
import { styleOf, suggest } from "../describe.ts";
import { EXIT } from "../exit.ts";
import { Follower } from "../follow/follow.ts";
import { storeDrawings } from "../graphs.ts";
import { loadWorkflows, ownFrames } from "../load/load.ts";
import { withEngine } from "../open.ts";
import { note, printJson, reserveStdout } from "../output.ts";
import { askAtTerminal } from "../people/terminal.ts";
import { plural } from "../text.ts";
import { begin, type Job, type RunOptions } from "./begin.ts";
import { Interrupts } from "./interrupts.ts";

/** How long a run that has ended waits for its workflow to be drawn. */
const DRAWING_MS = 3000;

const CODES = {
  succeeded: EXIT.ok,
  failed: EXIT.failed,
  timed_out: EXIT.failed,
  stopped: EXIT.stopped,
  cancelled: EXIT.cancelled,
};

function explain(error: ErrorData): string {
  const title = `${error.name}: ${error.message}`;
  const frames = ownFrames(error.stack ?? "").match(/^\s+at .*/gm) ?? [];
  const cause = error.cause as ErrorData | undefined;
  return [title, ...frames, ...(cause?.message ? [`caused by ${explain(cause)}`] : [])].join("\n");
}

function report(run: Run, steps: number, { file, options }: Job): number {
  const { runId, status, error, createdAt, endedAt } = run;
  const again = suggest(options, "run", file, "--continue", runId);
  if (status === "running") {
    note(`Run ${runId} is unfinished. To go on: ${again}`, "yellow");
    return EXIT.terminated;
  }
  const took = formatMs((endedAt ?? createdAt).getTime() - createdAt.getTime());
  const ending = status === "cancelled" ? "was cancelled" : status.replace("_", " ");
  note(`Run ${runId} ${ending} after ${took} and ${plural(steps, "step")}.`, styleOf(status));
  // A run keeps its cap, so one that has spent it cannot go on itself.
  const hint =
    error?.code === "max_cost_usd"
      ? `\nTo go on under a fresh cap: ${suggest(options, "runs", "fork", runId)}, then --continue the new run`
      : `\nTo go on from there: ${again}`;
  if (error) note(`${status === "failed" ? explain(error) : error.message}${hint}`);
  else printJson(run.output);
  return CODES[status];
}

async function drive(engine: Engine, job: Job): Promise<number> {
  const interrupts = new Interrupts(engine);
  attendAgents(engine, job.options);
  const { runId, from } = await begin(engine, job);
  const drawn = storeDrawings(engine, job.loaded);
  let blocked = false;
  const leave = new AbortController();
  const follower = new Follower(engine.runs, {
    stream: process.stderr,
    shared: job.options,
    from,
    signal: AbortSignal.any([leave.signal, interrupts.terminated]),
    adopt: engine.adopt,
    // What comes through a pipe is no person's answer.
    onRequest: process.stdin.isTTY ? (id, op) => askAtTerminal(engine, id, op) : undefined,
    onBlocked() {
      blocked = true;
      leave.abort();
    },
  });
  interrupts.aimAt(runId, follower.display);
  await follower.follow(runId);
  const { run } = await engine.runs.get(runId, { attempts: false });
  const code = report(run, follower.steps.done, job);
  for (const childId of follower.detached) {
    if ((await engine.runs.get(childId, { attempts: false })).run.status !== "running") continue;
    note(`Its detached child goes on with: ${suggest(job.options, "run", job.file, "--continue", childId)}`);
  }
  if (run.status !== "running")
    await Promise.all([interrupts.windDown(), atMost(systemClock, DRAWING_MS, drawn)]);
  return blocked ? EXIT.refused : code;
}

export async function run(file: string, args: string[], options: RunOptions): Promise<void> {
  if (options.continue !== undefined && options.key !== undefined)
    throw invalid("--continue and --key each name a run. Give one: --continue takes a key too.");
  if (options.from !== undefined && options.continue === undefined)
    throw invalid("--from names a step of an earlier run. Name that run with --continue.");
  reserveStdout();
  const loaded = await loadWorkflows([file]);
  const workflows = loaded.map(({ workflow }) => workflow);
  const opening = { create: options.continue === undefined, workflows, drive: "started" } as const;
  process.exitCode = await withEngine(options, opening, (engine) =>
    drive(engine, { file, args, options, loaded }),
  );
}
