// Replays every unfinished run against the code that a node holds. No step runs and nothing is written.
import type { RunState } from "../../kernel/state.ts";
import { PHASES } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { dryRun } from "../driving/dry-run.ts";

/** A run that the code would not move. */
export interface Finding {
  runId: string;
  project: string;
  workflow: string;
  version: number;
  /** The id of the operation that the code does not ask for. Null when the run's version is gone. */
  step: string | null;
  reason: string;
}

export interface CheckReport {
  checked: number;
  blocked: Finding[];
  /** Runs of workflows that the code does not hold in any version. */
  skipped: { workflow: string; runs: number }[];
}

const LOADED_AT_ONCE = 200;
/** Bounds memory, yet lets thousands of mismatched runs sit out their grace together. */
const MAX_EVENTS_IN_HAND = 200_000;

async function unfinished(core: Core): Promise<string[]> {
  const { outage, store } = core;
  const runIds: string[] = [];
  for (const project of await outage.patiently(() => store.projects())) {
    // In one query, because a run that moved between two pages would be on neither.
    const query = { project, standings: [...PHASES], limit: Number.MAX_SAFE_INTEGER };
    for (const { runId } of await outage.patiently(() => store.runs(query))) runIds.push(runId);
  }
  return runIds;
}

async function examine(
  core: Core,
  state: RunState,
): Promise<Pick<Finding, "step" | "reason"> | "skip" | undefined> {
  const { program, cursor } = state.start;
  if (core.catalog.programs.has(program)) return cursor ? undefined : dryRun(core, state);
  // For a child that was never registered, the program is its parent's.
  const [, name = "", version] = /^(.*)@(\d+)$/.exec(program) ?? [];
  // A definition is stored with its runs, so no deploy changes it.
  if (cursor && !name) return undefined;
  if (!core.catalog.held(name)) return "skip";
  const reason = `The code no longer holds version ${version} of ${name}. Keep that version beside the new one until its runs have ended, or fork them onto another.`;
  return { step: null, reason };
}

/** `core` need not have been started, and writes nothing if it never is. */
export async function checkRuns(
  core: Core,
  onProgress?: (done: number, total: number) => void,
): Promise<CheckReport> {
  const runIds = await unfinished(core);
  const blocked: Finding[] = [];
  const skipped = new Map<string, number>();
  const replays = new Set<Promise<void>>();
  let checked = 0;
  let done = 0;
  let eventsInHand = 0;
  let wake: (() => void) | undefined;

  const judge = async (state: RunState) => {
    // It may have ended, or been deleted, since it was listed.
    if (state.seq === 0 || state.end) return;
    const { project, workflow, version } = state.start;
    const found = await examine(core, state);
    if (found === "skip") return void skipped.set(workflow, (skipped.get(workflow) ?? 0) + 1);
    checked++;
    if (found)
      blocked.push({ runId: state.id, project, workflow, version, step: found.step, reason: found.reason });
  };

  for (let from = 0; from < runIds.length; from += LOADED_AT_ONCE) {
    const page = runIds.slice(from, from + LOADED_AT_ONCE);
    for (const { state } of await Promise.all(page.map((runId) => core.reader.load(runId)))) {
      while (eventsInHand > MAX_EVENTS_IN_HAND) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      const events = state.seq - state.segmentSeq;
      eventsInHand += events;
      const replay = judge(state).finally(() => {
        eventsInHand -= events;
        onProgress?.(++done, runIds.length);
        wake?.();
      });
      replays.add(replay);
      // One that failed stays, to be thrown below.
      replay.then(
        () => replays.delete(replay),
        () => {},
      );
    }
  }
  await Promise.all(replays);
  blocked.sort((a, b) => (a.runId < b.runId ? -1 : 1));
  return { checked, blocked, skipped: [...skipped].map(([workflow, runs]) => ({ workflow, runs })) };
}
