// Decides which run `stepwell run` drives, and sets it going.
import type { Engine } from "../../create-engine.ts";
import { loadRun } from "../../engine/api/lookup.ts";
import { liveNodes } from "../../engine/membership.ts";
import type { Workflow } from "../../engine/workflow.ts";
import type { RunState } from "../../kernel/state.ts";
import { invalid } from "../../values/check.ts";
import { DEFAULT_PROJECT } from "../../values/defaults.ts";
import type { Duration } from "../../values/duration.ts";
import { hasCode, messageOf, quote, StepwellError } from "../../values/errors.ts";
import { relative, suggest } from "../describe.ts";
import type { Loaded } from "../load/load.ts";
import type { SharedOptions } from "../options.ts";
import { note } from "../output.ts";
import { readJsonOption } from "../read.ts";

export interface RunOptions extends SharedOptions {
  input?: string;
  key?: string;
  timeout?: Duration;
  continue?: string;
  from?: string;
  workflow?: string;
}

export interface Job {
  file: string;
  args: string[];
  options: RunOptions;
  loaded: Loaded[];
}

interface Begun {
  runId: string;
  /** The number of the first event that is news. */
  from: number;
}

const MENTIONED = 3;

function choose(engine: Engine, { file, loaded, options }: Job): Workflow {
  const names = [...new Set(loaded.map(({ workflow }) => workflow.name))];
  const defaults = loaded.filter(({ exportName }) => exportName === "default");
  if (options.workflow === undefined && defaults[0] && defaults.length === 1) return defaults[0].workflow;
  const found = engine.core.catalog.held(options.workflow ?? (names.length === 1 ? names.join() : ""));
  if (found) return found;
  throw new StepwellError(
    "unknown_workflow",
    `${file} exports ${names.map(quote).join(", ")}. Name one with --workflow.`,
  );
}

async function inputOf({ name, prepare }: Workflow, { args, options }: Job): Promise<unknown> {
  if (options.input !== undefined && args.length > 0)
    throw invalid("Give the input with --input or as arguments, not both.");
  if (prepare && options.input === undefined) {
    try {
      return await prepare({ argv: args, cwd: process.cwd() });
    } catch (cause) {
      throw new StepwellError("invalid_input", `${name} refused its arguments: ${messageOf(cause)}`, {
        cause,
      });
    }
  }
  if (args.length === 0) return readJsonOption("--input", options.input);
  throw invalid(`${name} has no \`prepare\` to read ${quote(args[0])} with. Give its input with --input.`);
}

/** Speaks of the workflow's latest runs that nothing is driving. */
async function mentionInterrupted(
  { runs, core }: Engine,
  workflow: Workflow,
  { file, options }: Job,
): Promise<void> {
  const nodes = await liveNodes(core);
  nodes.delete(core.id);
  if ([...nodes.values()].some(({ programs }) => programs.includes(workflow.program))) return;
  let mentioned = 0;
  for (const run of (await runs.list({ workflow: workflow.name, status: "running", limit: 20 })).runs) {
    const { owner } = await loadRun(core, DEFAULT_PROJECT, run.runId);
    if (run.parentRunId || (owner && nodes.has(owner)) || mentioned++ >= MENTIONED) continue;
    // A run that only waits has no owner, even while another `stepwell run` waits with it.
    const how = owner || nodes.size === 0 ? "was interrupted" : "is unfinished";
    const command = suggest(options, "run", file, "--continue", run.runId);
    note(`A run that began ${relative(run.createdAt)} ${how}. To go on with it: ${command}`, "yellow");
  }
}

function checkHeld({ core }: Engine, { id, start }: RunState, { file }: Job): void {
  if (core.catalog.programs.has(start.program)) return;
  throw new StepwellError(
    "unknown_workflow",
    `Run ${id} needs version ${start.version} of ${start.workflow}, which ${file} does not export. Give the file that does.`,
  );
}

async function takeUp(engine: Engine, state: RunState, job: Job): Promise<Begun> {
  const { runs } = engine;
  const { from, timeout, input, continue: continuing } = job.options;
  const runId = state.id;
  const kept = input !== undefined || job.args.length > 0 ? " It keeps the input that it began with." : "";
  if (state.end && from === undefined && (state.end.status === "succeeded" || continuing === undefined)) {
    note(`Run ${runId} has already ended.${kept}`, "dim");
    return { runId, from: state.seq };
  }
  checkHeld(engine, state, job);
  if (continuing !== undefined && !state.end && (state.deadline ?? Infinity) <= engine.core.clock.now()) {
    // Its deadline passed while it lay interrupted. It times out first, and is then continued like any that did.
    await engine.adopt(runId);
    await runs.wait(runId).catch((error) => hasCode(error, "run_failed") || Promise.reject(error));
    return takeUp(engine, await loadRun(engine.core, DEFAULT_PROJECT, runId), job);
  }
  if (state.end || from !== undefined) await runs.retry(runId, { from, timeout });
  else if (state.paused && continuing !== undefined) await runs.resume(runId);
  await engine.adopt(runId);
  const deadline = !state.end && timeout !== undefined ? " It has not ended, so it keeps its deadline." : "";
  note(`Continuing run ${runId} of ${state.start.workflow}.${kept}${deadline}`, "dim");
  return { runId, from: state.seq };
}

export async function begin(engine: Engine, job: Job): Promise<Begun> {
  const { key, timeout, continue: continuing } = job.options;
  const load = (id: string) => loadRun(engine.core, DEFAULT_PROJECT, id);
  if (continuing !== undefined) return takeUp(engine, await load(continuing), job);
  const workflow = choose(engine, job);
  if (key === undefined) await mentionInterrupted(engine, workflow, job);
  else {
    const earlier = await load(key).catch((error) =>
      hasCode(error, "run_not_found") ? undefined : Promise.reject(error),
    );
    // `start` refuses a key that belongs to another workflow.
    if (earlier?.start.key === key && earlier.start.workflow === workflow.name)
      return takeUp(engine, earlier, job);
  }
  const { name, version } = workflow;
  const input = await inputOf(workflow, job);
  const { runId } = await engine.runs.start({ workflow: name, version, input, idempotencyKey: key, timeout });
  note(`Started run ${runId} of ${name}.`, "dim");
  // A debounced start, or a key that another process has just used, gives a run that this engine did not make.
  await engine.adopt(runId);
  return { runId, from: 0 };
}
