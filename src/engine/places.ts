// Quotas on unfinished runs. A quota has numbered places. A run takes one under a guard in the commit that starts
// it, and gives it up in the commit that ends it, so the count is exact and starts do not queue on a counter.
import type { Quota, Start } from "../kernel/events.ts";
import { type RecordChange, SPACES } from "../kernel/records.ts";
import { digest } from "../values/digest.ts";
import { StepwellError } from "../values/errors.ts";
import type { Core } from "./core.ts";

interface Pool {
  limit: number;
  /** Places that were free at the last look. */
  free: string[];
  /** Places that this node is committing. */
  taking: Map<string, Promise<unknown>>;
  looking?: Promise<number>;
}

export class Places {
  private readonly core: Core;
  private readonly pools = new Map<string, Pool>();

  constructor(core: Core) {
    this.core = core;
  }

  /** Calls `commit` with a place under each of the run's quotas. Rejects with `stale` if another node was first. */
  take<T>(
    { project, quotas }: Start,
    runId: string,
    commit: (places?: string[], guards?: RecordChange[]) => Promise<T>,
  ): Promise<T> {
    const next = (rest: Quota[], places: string[]): Promise<T> => {
      const [quota, ...others] = rest;
      if (quota) return this.withPlace(project, quota, (place) => next(others, [...places, place]));
      return commit(
        places,
        places.map((key) => ({ space: SPACES.place, key, value: runId, expect: null })),
      );
    };
    return quotas ? next(quotas, []) : commit();
  }

  private async withPlace<T>(project: string, quota: Quota, use: (place: string) => Promise<T>): Promise<T> {
    const { id, limit, holder } = quota;
    const prefix = `${digest(project, id)}/`;
    const pool: Pool = this.pools.get(prefix) ?? { limit, free: [], taking: new Map() };
    this.pools.set(prefix, pool);
    if (pool.limit !== limit) Object.assign(pool, { limit, free: [] });
    let place = pool.free.pop();
    for (; place === undefined; place = pool.free.pop()) {
      // A look that was under way already may have missed a run that has ended since.
      if (pool.looking && (await pool.looking) > 0) continue;
      pool.looking ??= this.look(prefix, pool).finally(() => {
        pool.looking = undefined;
      });
      if ((await pool.looking) > 0) continue;
      throw new StepwellError(
        "too_many_runs",
        `The limit of ${limit} unfinished runs for ${holder} is reached. Start this one when another has ended, or cancel some.`,
      );
    }
    const using = use(place);
    pool.taking.set(place, using);
    try {
      return await using;
    } catch (error) {
      pool.free = [];
      throw error;
    } finally {
      pool.taking.delete(place);
    }
  }

  /** Gives how many places are free. */
  private async look(prefix: string, pool: Pool): Promise<number> {
    await Promise.allSettled(pool.taking.values());
    const held = new Set<string>();
    for await (const { key } of this.core.reader.all({ space: SPACES.place, prefix }, 5000)) held.add(key);
    // Nodes begin at different places, so that they seldom want the same one.
    const first = Number.parseInt(this.core.ids.hex(8), 16);
    pool.free = [];
    for (let count = 0; pool.free.length + held.size < pool.limit; count++) {
      const key = prefix + ((first + count) % pool.limit);
      if (!held.has(key)) pool.free.push(key);
    }
    return pool.free.length;
  }
}
