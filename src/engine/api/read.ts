// Reading runs as they are on disk.
import { runNotFound } from "../../kernel/decide.ts";
import { standingOf } from "../../kernel/state.ts";
import type { RunQuery, RunRow } from "../../store/store.ts";
import { checkChoice, checkFlag, checkInteger, checkKeys, checkName, invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import { MAX_PAGE_SIZE } from "../../values/limits.ts";
import { ENDINGS, PHASES, type Run, type RunDetail, STATUSES } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { latestAttempts } from "./attempts.ts";
import { loadRun, runIdOf } from "./lookup.ts";
import { runsOfTrace } from "./trace.ts";
import type { GetOptions, ListOptions, RunFilter, RunPage } from "./types.ts";
import { timersOf, toBriefRun, toRun, toRunEvent, waitsOf } from "./views.ts";

/** A page of runs ends early once it holds this much. */
const MAX_PAGE_LENGTH = 64 << 20;

export async function getRun(
  core: Core,
  project: string,
  id: string,
  { attempts: wanted = true, limit = MAX_PAGE_SIZE }: GetOptions = {},
): Promise<RunDetail> {
  checkInteger(limit, "limit", 1, MAX_PAGE_SIZE);
  const state = await loadRun(core, project, id);
  const { attempts, more } = wanted
    ? await latestAttempts(core, state, limit)
    : { attempts: [], more: false };
  return {
    run: toRun(state),
    attempts,
    moreAttempts: more,
    timers: timersOf(state),
    waits: waitsOf(state),
    eventCount: state.seq,
  };
}

export const checkAfter = (after = -1) => checkInteger(after, "after", -1, Number.MAX_SAFE_INTEGER);

export async function readJournal(
  core: Core,
  project: string,
  id: string,
  options: { after?: number; limit?: number } = {},
) {
  const from = checkAfter(options.after) + 1;
  const limit = checkInteger(options.limit ?? MAX_PAGE_SIZE, "limit", 1, MAX_PAGE_SIZE);
  const runId = id === (await runIdOf(core, project, id)) ? id : (await loadRun(core, project, id)).id;
  // The first event says whose run it is. Its state would cost every page as much as it has operations open.
  const [[first], page, [head = -1]] = await Promise.all([
    core.reader.page(runId, 0, 1),
    core.reader.page(runId, from, from + limit + 1),
    core.outage.patiently(() => core.store.heads([runId])),
  ]);
  if (first?.kind !== "run.started" || first.project !== project) throw runNotFound(id);
  return {
    events: page.slice(0, limit).map(toRunEvent),
    more: page.length > limit || head >= from + page.length,
  };
}

function standingsOf({ status, phase }: RunFilter): string[] {
  if (status !== undefined) checkChoice(status, "status", STATUSES);
  if (phase !== undefined)
    return (status ?? "running") === "running" ? [checkChoice(phase, "phase", PHASES)] : [];
  if (status === undefined) return [...PHASES, ...ENDINGS];
  return status === "running" ? [...PHASES] : [status];
}

export async function listRows(
  core: Core,
  project: string,
  filter: RunFilter,
  after: RunQuery["after"],
  limit: number,
): Promise<RunRow[]> {
  core.checkOpen();
  const { workflow } = filter;
  const standings = standingsOf(filter);
  if (workflow !== undefined) checkName(workflow, "workflow");
  return standings.length === 0
    ? []
    : core.outage.patiently(() => core.store.runs({ project, standings, workflow, after, limit }));
}

function parseCursor(cursor: string): RunQuery["after"] {
  const [, time, runId] = /^(\d{1,15})\.(run_\w{1,64})$/.exec(cursor) ?? [];
  if (!runId) throw invalid(`cursor is ${quote(cursor)}. Give the cursor of an earlier page.`);
  return { updatedAt: Number(time), runId };
}

export async function listRuns(core: Core, project: string, options: ListOptions = {}): Promise<RunPage> {
  checkKeys(options, "The list's options", [
    "workflow",
    "status",
    "phase",
    "traceId",
    "cursor",
    "limit",
    "brief",
  ]);
  checkFlag(options.brief, "brief");
  const view = options.brief ? toBriefRun : toRun;
  const limit = checkInteger(options.limit ?? 50, "limit", 1, MAX_PAGE_SIZE);
  if (options.traceId !== undefined) {
    const wanted = ({ workflow, status, phase }: Run) =>
      standingsOf(options).includes(phase ?? status) && workflow === (options.workflow ?? workflow);
    return {
      runs: (await runsOfTrace(core, project, options.traceId, limit, view)).filter(wanted),
      cursor: null,
    };
  }
  const rows = await listRows(
    core,
    project,
    options,
    options.cursor ? parseCursor(options.cursor) : undefined,
    limit + 1,
  );
  const standings = standingsOf(options);
  const runs: Run[] = [];
  let [read, length] = [0, 0];
  const runIds = rows.slice(0, limit).map(({ runId }) => runId);
  for await (const { state, tailLength, snapshotLength } of core.reader.loadEach(runIds)) {
    const { updatedAt } = rows[read++] as RunRow;
    // It may have moved on, or been deleted, since its row was read.
    if (state.seq > 0 && standings.includes(standingOf(state)))
      runs.push(Object.assign(view(state), { updatedAt: new Date(updatedAt) }));
    length += tailLength + snapshotLength;
    if (length >= MAX_PAGE_LENGTH) break;
  }
  const last = rows.length > read ? rows[read - 1] : undefined;
  return { runs, cursor: last ? `${last.updatedAt}.${last.runId}` : null };
}
