// Cron schedules. A schedule is a record that falls due at its next tick, and a tick's run has the tick
// as its idempotency key, so it starts once however many nodes see it.
import type { Cron } from "croner";
import { isUnavailable } from "../../store/errors.ts";
import type { StoredRecord } from "../../store/store.ts";
import { DEFAULT_PROJECT } from "../../values/defaults.ts";
import { digest } from "../../values/digest.ts";
import { hasCode, messageOf, quote, StepwellError } from "../../values/errors.ts";
import { commitStart, planStart } from "../api/start.ts";
import type { Core } from "../core.ts";
import type { Workflow } from "../workflow.ts";

export interface Schedule<Input = unknown> {
  name: string;
  /** Five fields, or six with seconds first. */
  cron: string;
  /** An IANA name. Default UTC. */
  timezone?: string;
  /** The input of each run, or a function of the tick's time that gives it. */
  input?: Input | ((tick: Date) => Input);
  /** Of the ticks that passed while no node was up: run the `"latest"` (default), `"all"`, or `"none"`. */
  missed?: "latest" | "all" | "none";
  /** While the last tick's run is unfinished: `"allow"` another (default), or `"skip"` the tick. */
  overlap?: "allow" | "skip";
}

export interface ScheduleRecord {
  cron: string;
  timezone: string;
  nextAt: number | null;
  lastRunId?: string;
}

export const scheduleSpace = (workflow: string) => `schedule:${workflow}`;

/** A tick that is taken up later than this counts as missed. */
const ON_TIME_MS = 60_000;
const MAX_TICKS_AT_ONCE = 100;
const LEASE_MS = 2000;

/** Checks all of a schedule that can be checked before a tick. */
export async function cronOf(
  workflow: Workflow,
  { name, cron, timezone = "UTC", input }: Schedule,
): Promise<Cron> {
  const { Cron } = await import("croner");
  try {
    // Croner would read a pattern with a colon in it as one date.
    if (cron.includes(":")) throw new Error("a cron expression has five fields, or six with seconds first");
    const parsed = new Cron(cron, { timezone });
    if (!parsed.nextRun()) throw new Error("it never comes due");
    if (typeof input !== "function") await workflow.terms(input, DEFAULT_PROJECT);
    return parsed;
  } catch (cause) {
    const message = `Schedule ${quote(name)} of ${workflow.name} (${quote(cron)}, ${quote(timezone)}) is not valid: ${messageOf(cause)}`;
    throw new StepwellError("invalid_schedule", message, { cause });
  }
}

export function nextAfter(cron: Cron, time: number): number | null {
  // In the hour that a change of clocks repeats, croner can answer with a time already past.
  for (let from = time; ; from += 60_000) {
    const next = cron.nextRun(new Date(from))?.getTime() ?? null;
    if (next === null || next > time) return next;
  }
}

/** The last tick up to `now`, found by halving, since a frequent schedule can miss millions. */
export function latestTick(cron: Cron, first: number, now: number): number {
  let [tick, beyond] = [first, now];
  while (beyond > tick) {
    const middle = Math.floor((tick + beyond) / 2);
    const next = nextAfter(cron, middle);
    if (next !== null && next <= now) tick = next;
    else beyond = middle;
  }
  return tick;
}

/** Gives nothing for a tick whose input cannot be made, so that it holds up no later one. */
async function planTick(core: Core, workflow: Workflow, { name, input }: Schedule, at: Date) {
  const tick = at.toISOString();
  const extras = { key: `schedule:${digest(workflow.name, name)}:${tick}`, labels: { schedule: name, tick } };
  try {
    const options = { workflow, input: typeof input === "function" ? input(at) : input };
    return await planStart(core, DEFAULT_PROJECT, options, extras);
  } catch (cause) {
    if (hasCode(cause, "engine_closed") || isUnavailable(cause)) throw cause;
    const message = `Schedule ${quote(name)} of ${workflow.name} skipped its tick at ${tick}: ${messageOf(cause)}`;
    core.report(new StepwellError("invalid_schedule", message, { cause }));
    return undefined;
  }
}

async function fire(
  core: Core,
  workflow: Workflow,
  schedule: Schedule,
  cron: Cron,
  record: StoredRecord,
): Promise<void> {
  const stored = JSON.parse(record.value) as ScheduleRecord;
  const { missed = "latest", overlap } = schedule;
  const now = core.clock.now();
  for (let count = 0; stored.nextAt !== null && stored.nextAt <= now && count < MAX_TICKS_AT_ONCE; count++) {
    const tick = missed === "all" ? stored.nextAt : latestTick(cron, stored.nextAt, now);
    stored.nextAt = nextAfter(cron, tick);
    if (missed === "none" && now - tick > ON_TIME_MS) continue;
    const last =
      overlap === "skip" && stored.lastRunId ? (await core.reader.load(stored.lastRunId)).state : undefined;
    if (last?.seq && !last.end) continue;
    const start = await planTick(core, workflow, schedule, new Date(tick));
    if (start) stored.lastRunId = (await commitStart(core, start)).run.runId;
  }
  await save(core, record, stored, record.version);
}

async function save(
  core: Core,
  { space, key }: { space: string; key: string },
  stored: ScheduleRecord,
  expect: string | null,
) {
  await core.committer.write([
    { space, key, value: JSON.stringify(stored), dueAt: stored.nextAt ?? undefined, expect },
  ]);
  if (stored.nextAt !== null) core.chores.wake(space, stored.nextAt);
}

/** The node that started last decides which schedules a workflow has. */
async function declare(core: Core, workflow: Workflow): Promise<void> {
  const space = scheduleSpace(workflow.name);
  const records = new Map(
    (await core.reader.scan({ space, limit: 10_000 })).map((record) => [record.key, record]),
  );
  const declared = new Map<string, { schedule: Schedule; cron: Cron }>();
  for (const schedule of workflow.schedules ?? []) {
    const { name: key, timezone = "UTC" } = schedule;
    const cron = await cronOf(workflow, schedule);
    declared.set(key, { schedule, cron });
    const record = records.get(key);
    const stored: ScheduleRecord | undefined = record && JSON.parse(record.value);
    if (stored?.cron === schedule.cron && stored.timezone === timezone) continue;
    const nextAt = nextAfter(cron, core.clock.now());
    await save(
      core,
      { space, key },
      { ...stored, cron: schedule.cron, timezone, nextAt },
      record?.version ?? null,
    );
  }
  const dropped = [...records.keys()].filter((key) => !declared.has(key)).map((key) => ({ space, key }));
  if (dropped.length > 0) await core.committer.write(dropped);
  if (declared.size === 0) return;
  const handle = async (record: StoredRecord) => {
    const known = declared.get(record.key);
    const { cron, timezone } = JSON.parse(record.value) as ScheduleRecord;
    // One that newer code declared is left for a node with that code.
    if (known?.schedule.cron === cron && (known.schedule.timezone ?? "UTC") === timezone) {
      await fire(core, workflow, known.schedule, known.cron, record);
    }
  };
  core.chores.addLane({ spaces: [space], leaseMs: LEASE_MS, handle });
}

export async function startSchedules(core: Core): Promise<void> {
  await Promise.all(core.catalog.latest().map((workflow) => declare(core, workflow)));
}
