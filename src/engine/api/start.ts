// Starting runs.
import type { Start } from "../../kernel/events.ts";
import { type RecordChange, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import { checkInteger, checkKeys, checkName, invalid } from "../../values/check.ts";
import { dueAt, toDue } from "../../values/duration.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { MAX_PRIORITY } from "../../values/limits.ts";
import type { Run } from "../../values/run.ts";
import { isWorkflow, type Startable } from "../catalog.ts";
import type { Core } from "../core.ts";
import { dispatch, untilFresh } from "../dispatch.ts";

import { checkTraceparent } from "../tracer.ts";
import { startDebounced } from "./debounce.ts";
import { hasFreedKey, keyRecord, keyRecords } from "./lookup.ts";

import type { StartSettings } from "./types.ts";
import { toRun } from "./views.ts";

export type AnyStart = StartSettings & { workflow: unknown; input?: unknown };

/** What only the engine's own surfaces may set. */
export type StartExtras = Partial<Pick<Start, "key" | "labels" | "ownKeptMs">>;

export interface Started {
  run: Run;
  /** False when a key or a debounce gave an existing run. */
  created: boolean;
}

const OPTIONS = [
  "workflow",
  "input",
  "idempotencyKey",
  "version",
  "timeout",
  "subject",
  "priority",
  "delay",
  "traceparent",
];
const AT_ONCE = 2000;

function checkKey(key: unknown): string {
  const name = checkName(key, "idempotencyKey");
  if (!/^(run_|schedule:)/.test(name)) return name;
  throw invalid(
    `idempotencyKey is ${quote(key)}, and may not begin with "run_" or "schedule:". Choose another.`,
  );
}

function startable(
  core: Core,
  project: string,
  { workflow, version }: AnyStart,
): Startable | Promise<Startable> {
  if (version !== undefined) checkInteger(version, "version", 1, Number.MAX_SAFE_INTEGER);
  if (!isWorkflow(workflow))
    return (
      core.catalog.held(workflow as string, version) ??
      core.catalog.find(project, workflow as string, version)
    );
  if (version !== undefined && version !== workflow.version)
    return core.catalog.find(project, workflow.name, version);
  // The code is in hand, but some node must have registered it, or the run would never move.
  return (
    core.catalog.held(workflow.name, workflow.version) ??
    core.catalog.find(project, workflow.name, workflow.version).then(() => workflow)
  );
}

/** Checks a start and settles everything about it, writing nothing. */
export async function planStart(
  core: Core,
  project: string,
  options: AnyStart,
  extras?: StartExtras,
): Promise<Start> {
  core.checkOpen();
  checkKeys(options, "The start", OPTIONS);
  const found = startable(core, project, options);
  return await planStartOf(core, project, found instanceof Promise ? await found : found, options, extras);
}

/** As `planStart`, for a caller that has found the workflow itself. */
export async function planStartOf(
  core: Core,
  project: string,
  workflow: Startable,
  options: Omit<AnyStart, "workflow">,
  extras?: StartExtras,
): Promise<Start> {
  core.checkOpen();
  // The engine's own starts, such as a schedule's, have no caller whose span they could be in.
  const {
    idempotencyKey,
    subject,
    priority,
    traceparent = extras?.key ? undefined : core.tracer?.active(),
  } = options;
  const pending = workflow.terms(options.input, project);
  const terms = pending instanceof Promise ? await pending : pending;
  const { name, version, program, cursor, protocol, quotas, unprepared } = workflow;
  const start: Start = {
    project,
    workflow: name,
    version,
    program,
    cursor,
    protocol,
    quotas,
    unprepared,
    seed: core.ids.seed(),
    traceId: "",
    ...terms,
    ...extras,
  };
  const now = core.clock.now();
  if (traceparent !== undefined) Object.assign(start, checkTraceparent(traceparent));
  if (core.tracer?.exporting) start.traced = true;
  if (idempotencyKey !== undefined) start.key = checkKey(idempotencyKey);
  if (subject !== undefined) start.subject = checkName(subject, "subject");
  if (priority !== undefined)
    start.priority = checkInteger(priority, "priority", -MAX_PRIORITY, MAX_PRIORITY);
  if (terms.debounce && options.delay !== undefined)
    throw invalid(`${name} is debounced, which decides when its runs begin. Leave out delay.`);
  const notBefore = terms.debounce ? now + terms.debounce.delayMs : dueAt(toDue(options.delay, "delay"), now);
  if (notBefore !== undefined && (notBefore > now || terms.debounce)) start.notBefore = notBefore;
  start.deadline = dueAt(toDue(options.timeout, "timeout"), start.notBefore ?? now);
  return start;
}

/** The run that the start's key already names, if any. */
export async function runOfKey(
  core: Pick<Core, "reader" | "committer" | "clock">,
  { project, workflow, key }: Start,
): Promise<RunState | undefined> {
  const record = key === undefined ? undefined : await core.reader.record(keyRecord(project, key));
  const state = record && (await core.reader.load(record.value)).state;
  if (record && (!state?.seq || hasFreedKey(state, core.clock.now()))) {
    // A debounced run takes on many keys, and its removal finds only its first.
    await core.committer.write([{ space: record.space, key: record.key, expect: record.version }]);
    return undefined;
  }
  if (!state || state.start.workflow === workflow) return state;
  throw new StepwellError(
    "key_in_use",
    `The key ${quote(key)} names run ${state.id} of ${state.start.workflow}. Give this run of ${workflow} another key.`,
  );
}

async function create(
  core: Core,
  start: Start,
  recordsFor?: (runId: string) => RecordChange[],
): Promise<Started> {
  const runId = core.ids.run();
  let run: Run | undefined;
  const capture = (state: RunState) => {
    run = toRun(state);
  };
  core.takeOn(runId);
  const records = recordsFor?.(runId);
  await core.places.take(start, runId, (places, guards) =>
    core.gates.enter(start, runId, () =>
      dispatch(core, runId, "start", places ? { ...start, places } : start, {
        isNew: true,
        records: guards ? [...guards, ...(records ?? [])] : records,
        capture,
      }),
    ),
  );
  return { run: run as Run, created: true };
}

async function createOnce(core: Core, start: Start): Promise<Started> {
  const existing = await runOfKey(core, start);
  if (existing) return { run: toRun(existing), created: false };
  if (!start.debounce) return create(core, start, (runId) => keyRecords(start, runId));
  const id = { space: SPACES.debounce, key: start.debounce.id };
  const joined = (await core.reader.record(id))?.value;
  if (!joined)
    return create(core, start, (runId) => [
      ...keyRecords(start, runId),
      { ...id, value: runId, expect: null },
    ]);
  await dispatch(core, joined, "debounce", start, { records: keyRecords(start, joined) });
  return { run: toRun((await core.reader.load(joined)).state), created: false };
}

export function commitStart(core: Core, start: Start): Promise<Started> {
  if (start.key === undefined && !start.debounce && !start.quotas) return create(core, start);
  const alone = (one: Start) => untilFresh(core, () => createOnce(core, one));
  if (start.debounce) return startDebounced(core, start.debounce.id, start, alone);
  return start.key === undefined ? alone(start) : core.queues.run(`key ${start.key}`, () => alone(start));
}

export async function startRun(
  core: Core,
  project: string,
  options: AnyStart,
  extras?: StartExtras,
): Promise<Run> {
  return (await commitStart(core, await planStart(core, project, options, extras))).run;
}

async function inBatches<Item, Result>(
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results: Result[] = [];
  for (let from = 0; from < items.length; from += AT_ONCE) {
    results.push(...(await Promise.all(items.slice(from, from + AT_ONCE).map(work))));
  }
  return results;
}

export async function startMany(core: Core, project: string, list: readonly AnyStart[]): Promise<Run[]> {
  if (!Array.isArray(list)) throw invalid(`startMany was given ${quote(list)}. Give an array of starts.`);
  const workflowOfKey = new Map<string, string>();
  const starts = await inBatches([...list.entries()], async ([index, options]) => {
    try {
      const start = await planStart(core, project, options);
      if (start.key === undefined) return start;
      const other = workflowOfKey.get(start.key) ?? start.workflow;
      if (other !== start.workflow) {
        throw new StepwellError(
          "key_in_use",
          `The key ${quote(start.key)} is given to both ${other} and ${start.workflow}. Give each a key of its own.`,
        );
      }
      workflowOfKey.set(start.key, other);
      await runOfKey(core, start);
      return start;
    } catch (error) {
      if (error instanceof StepwellError)
        error.message = `Start ${index}: ${error.message} No run was started.`;
      throw error;
    }
  });
  return inBatches(starts, async (start) => (await commitStart(core, start)).run);
}
