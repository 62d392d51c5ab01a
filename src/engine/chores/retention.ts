// Deletes trees whose root ended longer ago than their window, and old audit entries. One node sweeps at a time, a page a turn.
import { descending, SPACES } from "../../kernel/records.ts";
import type { RunRow, StoredRecord } from "../../store/store.ts";
import { checkKeys } from "../../values/check.ts";
import { type Duration, toMs } from "../../values/duration.ts";
import { ENDINGS } from "../../values/run.ts";
import { removeTrees } from "../api/remove.ts";
import type { Core } from "../core.ts";

/** `false` keeps runs for ever. */
type Window = Duration | false;

/** How long ended runs are kept. The most specific entry applies. */
export type Retention =
  | Window
  | {
      default?: Window;
      /** By name, or by `project/name`. */
      workflows?: Record<string, Window>;
      projects?: Record<string, Window>;
      /** For entries of the audit log. Default: the longest window of any run, and at least 30 days. */
      audit?: Window;
    };

export interface Windows {
  shortestMs: number;
  auditMs: number;
  msFor(project: string, workflow: string): number;
  shortestMsIn(project: string): number;
}

const SWEEP_SPACE = "sweep";
/** A short window for runs is set to save room, not to forget who erased what or made a key. */
const MIN_AUDIT_MS = 30 * 86_400_000;
const AUDIT_PAGE = 200;
const PAGE = 1000;
/** A page goes in small batches, a few at a time, so that the database works on one while live runs have the main thread. */
const BATCH = 50;
const BATCHES_AT_ONCE = 3;
/** When the sweep has fallen behind, and resting less was not enough. */
const MAX_BATCHES_AT_ONCE = 10;
const LEASE_MS = 30_000;
const MAX_GAP_MS = 600_000;
/** The sweep rests this many times as long as it works, to leave the database to live runs. */
const REST_FACTOR = 4;
/** To keep up, runs that expired since the last pass go in at most this share of the time that they took to end. */
const PACE = 0.75;

interface Place {
  project: string;
  after: Pick<RunRow, "updatedAt" | "runId">;
}

/** One sweep from end to end. */
interface Pass {
  /** When the pass before it began. What had expired by then is a backlog, which can wait. */
  since: number;
  pace: number;
  beganAt?: number;
  place?: unknown;
}

interface Turn {
  /** Where to go on from. Absent when the pass is over. */
  place?: unknown;
  /** How long the turn and its rest may take. */
  allowedMs?: number;
}

export function windowsOf(retention: Retention = false): Windows | undefined {
  const rules = typeof retention === "object" ? retention : { default: retention };
  checkKeys(rules, "retention", ["default", "workflows", "projects", "audit"]);
  const msOf = (window: Window, what: string) => (window === false ? Infinity : toMs(window, what));
  const table = (name: "workflows" | "projects") =>
    new Map(
      Object.entries(rules[name] ?? {}).map(([key, window]) => [
        key,
        msOf(window, `retention.${name} of ${key}`),
      ]),
    );
  const [workflows, projects] = [table("workflows"), table("projects")];
  const defaultMs = msOf(rules.default ?? false, "retention");
  const all = [defaultMs, ...workflows.values(), ...projects.values()];
  const shortestMs = Math.min(...all);
  const auditMs =
    rules.audit === undefined ? Math.max(...all, MIN_AUDIT_MS) : msOf(rules.audit, "retention.audit");
  if (Math.min(shortestMs, auditMs) === Infinity) return undefined;
  return {
    shortestMs,
    auditMs,
    shortestMsIn: (project) => Math.min(projects.get(project) ?? defaultMs, ...workflows.values()),
    msFor: (project, workflow) =>
      workflows.get(`${project}/${workflow}`) ??
      workflows.get(workflow) ??
      projects.get(project) ??
      defaultMs,
  };
}

async function nextProject(core: Core, windows: Windows, previous = ""): Promise<Place | undefined> {
  const project = (await core.store.projects())
    .sort()
    .find((name) => name > previous && windows.shortestMsIn(name) < Infinity);
  if (project === undefined) return undefined;
  const updatedAt = core.clock.now() - windows.shortestMsIn(project);
  return { project, after: { updatedAt, runId: "" } };
}

async function sweepRuns(core: Core, windows: Windows, { place, since, pace }: Pass): Promise<Turn> {
  const here = (place as Place | undefined) ?? (await nextProject(core, windows));
  if (!here) return {};
  const { project, after } = here;
  const now = core.clock.now();
  const rows = await core.store.runs({ project, after, standings: [...ENDINGS], limit: PAGE });
  const keptMs = (workflow: string) => windows.msFor(project, workflow);
  const expired = rows.filter(({ updatedAt, workflow }) => updatedAt + keptMs(workflow) <= now);
  const isFresh = expired.some(({ updatedAt, workflow }) => updatedAt + keptMs(workflow) > since);
  const removeBatches = async () => {
    while (expired.length > 0 && !core.closing) {
      const loaded = await Promise.all(expired.splice(0, BATCH).map(({ runId }) => core.reader.load(runId)));
      // A child goes with its root, and a run that was retried since its row was read has a new window.
      const roots = loaded
        .map(({ state }) => state)
        .filter(({ start, end }) => end && !start.parent && end.at + keptMs(start.workflow) <= now);
      await removeTrees(core, roots);
    }
  };
  const atOnce = Math.min(Math.floor(BATCHES_AT_ONCE * (isFresh ? PACE / pace : 1)), MAX_BATCHES_AT_ONCE);
  await Promise.all(Array.from({ length: atOnce }, removeBatches));

  const [first, last] = [rows[0], rows[PAGE - 1]];
  if (!first || !last) return { place: await nextProject(core, windows, project) };
  return {
    place: { project, after: { updatedAt: last.updatedAt, runId: last.runId } } satisfies Place,
    allowedMs: isFresh ? pace * (first.updatedAt - last.updatedAt) : undefined,
  };
}

/** Deletes a page of the first project that has old entries. Its place is that project's prefix. */
async function sweepAudit(core: Core, { auditMs }: Windows, { place = "" }: Pass): Promise<Turn> {
  const space = SPACES.audit;
  for (let after = place as string; ; ) {
    const [latest] = await core.reader.scan({ space, after, limit: 1 });
    if (!latest) return {};
    const prefix = latest.key.slice(0, latest.key.indexOf("/") + 1);
    const cutOff = prefix + descending(core.clock.now() - auditMs);
    const old = await core.reader.scan({ space, prefix, after: cutOff, limit: AUDIT_PAGE });
    if (old.length > 0) await core.committer.write(old.map(({ key }) => ({ space, key })));
    if (old.length === AUDIT_PAGE) return { place: prefix };
    after = `${prefix}~`;
  }
}

/** Projects are swept in turn, so several busy ones need a brisker pace than one. */
function passAfter({ since, pace }: Pass, beganAt: number, tookMs: number, gapMs: number): Pass {
  const coveredMs = beganAt - since;
  const fitting = coveredMs < gapMs ? pace : (pace * PACE * coveredMs) / (tookMs + 1);
  return { since: beganAt, pace: Math.max(PACE / 100, Math.min(fitting, PACE)) };
}

export async function startRetention(core: Core, windows: Windows): Promise<void> {
  const { shortestMs, auditMs } = windows;
  const { clock, committer } = core;
  const space = SWEEP_SPACE;
  const handle = async ({ key, value, version }: StoredRecord) => {
    const keptMs = key === "audit" ? auditMs : shortestMs;
    const sweep = key === "audit" ? sweepAudit : sweepRuns;
    const began = clock.now();
    const pass: Pass = JSON.parse(value);
    const { beganAt = began } = pass;
    const { place, allowedMs = Infinity }: Turn = keptMs === Infinity ? {} : await sweep(core, windows, pass);
    const now = clock.now();
    const gapMs = Math.min(Math.max(keptMs / 4, 1000), MAX_GAP_MS);
    const restMs = place ? Math.min(REST_FACTOR * (now - began), began + allowedMs - now) : gapMs;
    const dueAt = now + Math.max(0, Math.round(restMs));
    const next = place ? { ...pass, beganAt, place } : passAfter(pass, beganAt, now - beganAt, gapMs);
    await committer.write([{ space, key, value: JSON.stringify(next), dueAt, expect: version }]);
    core.chores.wake(space, dueAt);
  };
  core.chores.addLane({ spaces: [space], leaseMs: LEASE_MS, handle });
  // The windows may have changed, so a pass begins anew.
  const anew = async (key: string) => {
    const dueAt = clock.now();
    const { since = dueAt } = JSON.parse((await core.reader.record({ space, key }))?.value || "{}");
    return { space, key, value: JSON.stringify({ since, pace: PACE } satisfies Pass), dueAt };
  };
  await committer.write(await Promise.all(["retention", "audit"].map(anew)));
}
