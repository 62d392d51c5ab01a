// Deletes trees whose root ended longer ago than their window, and old audit entries. One node sweeps at a time, a page a turn.
import { descending, SPACES } from "../../kernel/records.ts";
import type { RunRow, StoredRecord } from "../../store/store.ts";
import { checkKeys } from "../../values/check.ts";
import { type Duration, toMs } from "../../values/duration.ts";
import { ENDINGS } from "../../values/run.ts";
import { removeRun } from "../api/remove.ts";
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
      /** For entries of the audit log. Default: the longest window of any run. */
      audit?: Window;
    };

export interface Windows {
  shortestMs: number;
  auditMs: number;
  msFor(project: string, workflow: string): number;
}

const SWEEP_SPACE = "sweep";
const PAGE = 200;
const LEASE_MS = 30_000;
const MAX_GAP_MS = 600_000;
/** The sweep rests this many times as long as it works, to leave the database to live runs. */
const REST_FACTOR = 3;

interface Place {
  project: string;
  after: Pick<RunRow, "updatedAt" | "runId">;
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
  const auditMs = rules.audit === undefined ? Math.max(...all) : msOf(rules.audit, "retention.audit");
  if (Math.min(shortestMs, auditMs) === Infinity) return undefined;
  return {
    shortestMs,
    auditMs,
    msFor: (project, workflow) =>
      workflows.get(`${project}/${workflow}`) ??
      workflows.get(workflow) ??
      projects.get(project) ??
      defaultMs,
  };
}

/** Gives where to go on from, or nothing when every project has been swept. */
async function sweepPage(core: Core, windows: Windows, place: Place | undefined): Promise<Place | undefined> {
  const now = core.clock.now();
  const startOf = async (previous?: string) => {
    const project = (await core.store.projects())
      .sort()
      .find((name) => previous === undefined || name > previous);
    return project === undefined
      ? undefined
      : { project, after: { updatedAt: now - windows.shortestMs, runId: "" } };
  };
  const here = place ?? (await startOf());
  if (!here) return undefined;
  const rows = await core.store.runs({ ...here, standings: [...ENDINGS], limit: PAGE });
  const endedBy = ({ project, workflow }: RunRow) => now - windows.msFor(project, workflow);
  const expired = rows.filter((row) => row.updatedAt <= endedBy(row));
  // A child goes with its root, and a run that was retried since its row was read has a new window.
  await Promise.all(
    expired.map((row) =>
      removeRun(core, row.runId, ({ start, end }) => !start.parent && (end?.at ?? now) <= endedBy(row)),
    ),
  );
  const last = rows[PAGE - 1];
  return last
    ? { project: here.project, after: { updatedAt: last.updatedAt, runId: last.runId } }
    : startOf(here.project);
}

/** Deletes a page of the first project that has old entries. Gives that project's prefix, to go on from. */
async function sweepAudit(core: Core, { auditMs }: Windows, from = ""): Promise<string | undefined> {
  const space = SPACES.audit;
  for (let after = from; ; ) {
    const [latest] = await core.reader.scan({ space, after, limit: 1 });
    if (!latest) return undefined;
    const prefix = latest.key.slice(0, latest.key.indexOf("/") + 1);
    const cutOff = prefix + descending(core.clock.now() - auditMs);
    const old = await core.reader.scan({ space, prefix, after: cutOff, limit: PAGE });
    if (old.length > 0) await core.committer.write(old.map(({ key }) => ({ space, key })));
    if (old.length === PAGE) return prefix;
    after = `${prefix}~`;
  }
}

/** One sweep from end to end. */
interface Pass {
  /** It rests this many times as long as it works. */
  rest: number;
  beganAt?: number;
  place?: unknown;
  /** How long the pass before it took. */
  lastMs?: number;
}

/** A pass clears what ended during the one before. If it took longer than that one, runs end faster than they go. */
function passAfter({ rest, lastMs = Infinity }: Pass, tookMs: number, gapMs: number): Pass {
  if (tookMs < gapMs) return { rest: REST_FACTOR, lastMs: tookMs };
  return { rest: tookMs > lastMs ? 0 : rest, lastMs: tookMs };
}

export async function startRetention(core: Core, windows: Windows): Promise<void> {
  const { shortestMs, auditMs } = windows;
  const handle = async ({ space, key, value, version }: StoredRecord) => {
    const keptMs = key === "audit" ? auditMs : shortestMs;
    const sweep = key === "audit" ? sweepAudit : sweepPage;
    const began = core.clock.now();
    const pass: Pass = value ? JSON.parse(value) : { rest: REST_FACTOR };
    pass.beganAt ??= began;
    const place = keptMs === Infinity ? undefined : await sweep(core, windows, pass.place as never);
    const now = core.clock.now();
    const gapMs = Math.min(Math.max(keptMs / 4, 1000), MAX_GAP_MS);
    const dueAt = now + (place ? pass.rest * (now - began) : gapMs);
    const next = place ? { ...pass, place } : passAfter(pass, now - pass.beganAt, gapMs);
    await core.committer.write([{ space, key, value: JSON.stringify(next), dueAt, expect: version }]);
    core.chores.wake(space, dueAt);
  };
  core.chores.addLane({ spaces: [SWEEP_SPACE], leaseMs: LEASE_MS, handle });
  const dueAt = core.clock.now();
  await core.committer.write(
    ["retention", "audit"].map((key) => ({ space: SWEEP_SPACE, key, value: "", dueAt })),
  );
}
