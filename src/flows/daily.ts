// What is counted by the UTC day: a pool's steps, and notices.
import { EXPIRING_SPACE } from "../engine/chores/chores.ts";
import type { Core } from "../engine/core.ts";
import { digest } from "../values/digest.ts";
import { DAY_MS } from "./limits.ts";
import type { FlowEndpoint, FlowNotice } from "./types.ts";

const DAY_SPACE = "flow-day";

interface Count {
  until: number;
  used: number;
}

/** Without a limit, the step is counted whatever has been used. */
interface Ask {
  limit?: number;
  resolve(pausedUntil?: number): void;
  reject(error: unknown): void;
}

const nextMidnight = (now: number) => (Math.floor(now / DAY_MS) + 1) * DAY_MS;

const gathering = new WeakMap<Core, Map<string, Ask[]>>();

/** One guarded write serves all who asked meanwhile. Nothing is set aside for later, so the count is exact. */
async function serve(core: Core, key: string, asks: Ask[]): Promise<void> {
  const id = { space: DAY_SPACE, key };
  for (;;) {
    const record = await core.reader.record(id);
    const stored: Count | undefined = record && JSON.parse(record.value);
    const now = core.clock.now();
    const count = stored && stored.until > now ? stored : { until: nextMidnight(now), used: 0 };
    const granted = asks.map(({ limit = Infinity }) => count.used < limit && ++count.used > 0);
    const write = { ...id, value: JSON.stringify(count), expect: record?.version ?? null };
    if (granted.includes(true) && !(await core.committer.write([write]))) continue;
    for (const [index, { resolve }] of asks.entries()) resolve(granted[index] ? undefined : count.until);
    return;
  }
}

/** Counts one step against a pool's day or, if that is used up, gives the time when the day ends. */
export function countStep(core: Core, project: string, pool: string, limit?: number) {
  const key = digest(project, pool);
  const pools = gathering.get(core) ?? new Map<string, Ask[]>();
  gathering.set(core, pools);
  return new Promise<number | undefined>((resolve, reject) => {
    const asks = pools.get(key) ?? [];
    pools.set(key, asks);
    if (asks.push({ limit, resolve, reject }) > 1) return;
    const turn = async () => {
      await new Promise<void>((resolve) => core.clock.soon(resolve));
      pools.delete(key);
      await serve(core, key, asks);
    };
    core.queues.run(`${DAY_SPACE} ${key}`, turn).catch((error) => {
      for (const { reject } of asks) reject(error);
    });
  });
}

/** Passes on the day's first notice about `subject`, whichever node has it, and drops the rest. */
export async function notifyOnce(core: Core, endpoint: FlowEndpoint, subject: string, notice: FlowNotice) {
  if (!endpoint.notify) return;
  const dueAt = nextMidnight(core.clock.now());
  const id = {
    space: EXPIRING_SPACE,
    key: digest(DAY_SPACE, notice.run.project, notice.kind, subject, dueAt),
  };
  if (await core.reader.record(id)) return;
  if (await core.committer.write([{ ...id, value: "", dueAt, expect: null }])) await endpoint.notify(notice);
}
