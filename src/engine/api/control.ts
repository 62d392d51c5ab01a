// Cancelling, holding and repairing runs.
import { isOpened, type Rewind, type Start } from "../../kernel/events.ts";
import { SPACES } from "../../kernel/records.ts";
import { currentHistory, planRewind, stateAfter } from "../../kernel/rewind.ts";
import { type RunState, rootOf } from "../../kernel/state.ts";
import type { RunRow } from "../../store/store.ts";
import { checkFlag, checkKeys, checkName, invalid } from "../../values/check.ts";
import { dueAt, toDue } from "../../values/duration.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { MAX_NOTE_BYTES } from "../../values/limits.ts";
import type { Run, Status } from "../../values/run.ts";
import type { Core } from "../core.ts";
import { dispatch, untilFresh } from "../dispatch.ts";
import { loadRun, runIdOf } from "./lookup.ts";
import { listRows } from "./read.ts";
import { notGoing } from "./remove.ts";
import type { BulkResult, CancelOptions, ForkOptions, RetryOptions, RunFilter } from "./types.ts";
import { toRun } from "./views.ts";

const BULK_PAGE = 500;

export async function cancelRun(
  core: Core,
  project: string,
  id: string,
  options: CancelOptions = {},
): Promise<Run> {
  checkKeys(options, "The cancel's options", ["reason", "rollback"]);
  const { reason = "It was cancelled on request.", rollback } = options;
  checkFlag(rollback, "rollback");
  if (typeof reason !== "string" || reason.length > MAX_NOTE_BYTES)
    throw invalid(`reason is ${quote(reason)}. Give text of up to 64 KiB.`);
  const runId = await runIdOf(core, project, id);
  await dispatch(core, runId, "cancel", { reason, rollback }, { project });
  const state = await loadRun(core, project, runId);
  await core.chores.followUps.finished(`${rootOf(state)}/`);
  return toRun(state);
}

export async function holdRun(
  core: Core,
  project: string,
  id: string,
  command: "pause" | "resume",
): Promise<Run> {
  const runId = await runIdOf(core, project, id);
  await dispatch(core, runId, command, undefined, { project });
  return toRun(await loadRun(core, project, runId));
}

async function rewindOf(core: Core, state: RunState, from: string | undefined, forking: boolean) {
  if (from !== undefined && typeof from !== "string") checkName(from, "from");
  const history = currentHistory(await core.reader.events(state.id, state.segmentSeq, state.seq));
  if (!state.start.cursor) return { history, rewind: planRewind(state, history, from, forking) };
  const driver =
    (await core.catalog.protocolOf(state.start)) ?? core.catalog.programs.get(state.start.program);
  const rewind: Rewind | undefined = await driver?.rewind?.(state, history, from);
  if (!rewind)
    throw invalid(`Run ${state.id} can be retried only by a process that holds ${state.start.workflow}.`);
  return { history, rewind };
}

const deadlineOf = (core: Core, { timeout }: RetryOptions) =>
  dueAt(toDue(timeout, "timeout"), core.clock.now());

export async function planRetry(core: Core, state: RunState, from?: string): Promise<Rewind> {
  const { history, rewind } = await rewindOf(core, state, from, false);
  // Word of how a child ended must land in the old generation, or the new one would take it for its own.
  const settle = async ({ runId }: { runId: string }) => {
    for (const about of [runId, `ended/${runId}`]) {
      const message = await core.reader.record({ space: SPACES.message, key: `${rootOf(state)}/${about}` });
      if (message) await core.chores.followUps.handle(message);
    }
  };
  await Promise.all(Object.values(rewind.children ?? {}).map(settle));
  return { ...rewind, state: stateAfter(history, rewind) };
}

export async function retryRun(
  core: Core,
  project: string,
  id: string,
  options: RetryOptions = {},
): Promise<Run> {
  checkKeys(options, "The retry's options", ["from", "timeout"]);
  const state = await loadRun(core, project, id);
  if (!state.end) {
    throw new StepwellError(
      "run_not_ended",
      `Run ${state.id} is running. Only a run that has ended can be retried: cancel it first, or fork it.`,
    );
  }
  if (state.end.status === "succeeded" && options.from === undefined) {
    throw new StepwellError(
      "run_terminal",
      `Run ${state.id} succeeded. To run part of it again, name the step to retry from.`,
    );
  }
  const rewind = await planRetry(core, state, options.from);
  core.takeOn(rootOf(state));
  const args = { seq: state.seq, rewind, deadline: deadlineOf(core, options) };
  await untilFresh(core, () =>
    core.places.take(state.start, state.id, (places, guards = []) =>
      dispatch(core, state.id, "retry", { ...args, places }, { records: [...guards, notGoing(state)] }),
    ),
  );
  return toRun(await loadRun(core, project, state.id));
}

export async function forkRun(
  core: Core,
  project: string,
  id: string,
  options: ForkOptions = {},
): Promise<Run> {
  checkKeys(options, "The fork's options", ["from", "timeout", "version"]);
  const state = await loadRun(core, project, id);
  const { history, rewind } = await rewindOf(core, state, options.from, true);
  const voided = new Set(rewind.voided);
  const opened = new Set(
    history.flatMap((event) => (isOpened(event) && !voided.has(event.op) ? event.op : [])),
  );
  const kept = history.filter((event) =>
    "name" in event ? opened.has(event.op) : event.kind === "run.patched" || event.kind === "run.forked",
  );
  const { version, program } =
    options.version === undefined
      ? state.start
      : await core.catalog.find(project, state.start.workflow, options.version);
  const begun = state.segment > 0 ? history[0] : history.find(({ kind }) => kind === "run.claimed");
  const start: Start = {
    ...state.start,
    ...{ version, program, traceId: "", sampled: undefined, deadline: deadlineOf(core, options) },
    ...{
      key: undefined,
      keyBase: undefined,
      parent: undefined,
      parentSpanId: undefined,
      notBefore: undefined,
      debounce: undefined,
      capInherited: undefined,
    },
    fork: { of: state.id, clock: state.start.fork?.clock ?? begun?.at ?? state.createdAt },
  };
  const runId = core.ids.run();
  core.takeOn(runId);
  const args = { kept, cursor: rewind.cursor, seed: core.ids.seed() };
  await untilFresh(core, () =>
    core.places.take(start, runId, (places, records) =>
      dispatch(core, runId, "fork", { ...args, start: { ...start, places } }, { isNew: true, records }),
    ),
  );
  return toRun(await loadRun(core, project, runId));
}

/** The runs are listed before any is touched, since a command moves its run in the list. */
export async function inBulk(
  core: Core,
  project: string,
  given: RunFilter,
  defaultStatus: Status,
  command: (runId: string) => Promise<unknown>,
): Promise<BulkResult> {
  checkKeys(given, "The filter", ["workflow", "status", "phase"]);
  const filter = { ...given, status: given.status ?? defaultStatus };
  const runIds = new Set<string>();
  for (let after: RunRow | undefined; ; ) {
    const rows = await listRows(core, project, filter, after, BULK_PAGE);
    for (const { runId } of rows) runIds.add(runId);
    after = rows[BULK_PAGE - 1];
    if (!after) break;
  }
  const result: BulkResult = { count: 0, refused: [] };
  const queue = runIds.values();
  const work = async () => {
    for (const runId of queue) {
      try {
        await command(runId);
        result.count++;
      } catch (error) {
        if (!(error instanceof StepwellError) || /^(store_|engine_|invalid_)/.test(error.code)) throw error;
        result.refused.push({ runId, code: error.code, message: error.message });
      }
    }
  };
  await Promise.all(Array.from({ length: BULK_PAGE }, work));
  return result;
}
