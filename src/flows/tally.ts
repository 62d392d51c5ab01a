// A count over a span of time, which all nodes share.
import type { Core } from "../engine/core.ts";
import type { RecordId } from "../store/store.ts";

export interface Tally extends RecordId {
  /** When a span that begins at `now` ends. */
  endOf(now: number): number;
  /** The record falls due as its span ends. */
  expires?: boolean;
}

interface Count {
  until: number;
  used: number;
}

/** Without a limit, it is counted whatever has been used. */
interface Ask {
  limit?: number;
  resolve(fullUntil?: number): void;
  reject(error: unknown): void;
}

const gathering = new WeakMap<Core, Map<string, Ask[]>>();

/** One guarded write serves all who asked meanwhile. Nothing is set aside for later, so the count is exact. */
async function serve(core: Core, { space, key, endOf, expires }: Tally, asks: Ask[]): Promise<void> {
  for (;;) {
    const record = await core.reader.record({ space, key });
    const stored: Count | undefined = record && JSON.parse(record.value);
    const now = core.clock.now();
    const count = stored && stored.until > now ? stored : { until: endOf(now), used: 0 };
    const granted = asks.map(({ limit = Infinity }) => count.used < limit && ++count.used > 0);
    const dueAt = expires ? count.until : undefined;
    const write = { space, key, value: JSON.stringify(count), dueAt, expect: record?.version ?? null };
    if (granted.includes(true) && !(await core.committer.write([write]))) continue;
    for (const [index, { resolve }] of asks.entries()) resolve(granted[index] ? undefined : count.until);
    return;
  }
}

/** Counts one or, if `limit` has been reached, gives the time when the span ends. */
export function countOne(core: Core, tally: Tally, limit?: number) {
  const name = `${tally.space} ${tally.key}`;
  const tallies = gathering.get(core) ?? new Map<string, Ask[]>();
  gathering.set(core, tallies);
  return new Promise<number | undefined>((resolve, reject) => {
    const asks = tallies.get(name) ?? [];
    tallies.set(name, asks);
    if (asks.push({ limit, resolve, reject }) > 1) return;
    const turn = async () => {
      await new Promise<void>((resolve) => core.clock.soon(resolve));
      tallies.delete(name);
      await serve(core, tally, asks);
    };
    core.queues.run(name, turn).catch((error) => {
      for (const { reject } of asks) reject(error);
    });
  });
}
