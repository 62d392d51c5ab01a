// A manifest's schedules. A tick is its run's key, so it starts once whoever sees it.
import { Cron } from "croner";
import { latestTick, nextAfter } from "../engine/chores/schedules.ts";
import type { Core } from "../engine/core.ts";
import { type Site, startFlow } from "./site.ts";

const SCHEDULE_SPACE = "app-schedule";

/** Of the ticks that passed while the node was down, only the latest starts a run. */
export async function fireSchedules(core: Core, site: Site): Promise<void> {
  const prefix = `${site.app.id}/`;
  const records = new Map<string, { rule: string; nextAt: number | null }>();
  for await (const { key, value } of core.reader.all({ space: SCHEDULE_SPACE, prefix }))
    records.set(key, JSON.parse(value));
  for (const { name, cron: pattern, timezone, flow, input } of site.manifest.schedules) {
    const key = prefix + name;
    const rule = `${pattern} ${timezone}`;
    const stored = records.get(key);
    records.delete(key);
    const dueAt = stored?.rule === rule ? (stored.nextAt ?? Infinity) : undefined;
    const now = core.clock.now();
    if (dueAt !== undefined && dueAt > now) continue;
    const cron = new Cron(pattern, { timezone });
    if (dueAt !== undefined) {
      const tick = `${name}:${new Date(latestTick(cron, dueAt, now)).toISOString()}`;
      await startFlow(core, site, flow, { input, tick, by: { via: "schedule", name } });
    }
    const value = JSON.stringify({ rule, nextAt: nextAfter(cron, now) });
    await core.committer.write([{ space: SCHEDULE_SPACE, key, value }]);
  }
  const dropped = [...records.keys()].map((key) => ({ space: SCHEDULE_SPACE, key }));
  if (dropped.length > 0) await core.committer.write(dropped);
}
