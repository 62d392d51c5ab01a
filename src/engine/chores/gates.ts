// Admits queued runs at a gate. A gate has numbered places, each taken under a guard, so a limit is exact
// however many nodes admit at once. Nothing here is ever done for a gate that has not changed.
import { gateOfKey, type Queued, SPACES } from "../../kernel/records.ts";
import type { StoredRecord } from "../../store/store.ts";
import { hasCode } from "../../values/errors.ts";
import type { Core } from "../core.ts";
import { dispatch } from "../dispatch.ts";
import { liveNodes } from "../membership.ts";

const MAX_ADMISSIONS = 500;
/** How soon to look again at runs whose version no node holds. */
const UNSERVED_MS = 5000;

/** Tells whether some node would drive a run. One that none would must not sit in a slot. */
function servedCheck(core: Core): (queued: Queued) => Promise<boolean> {
  let nodes: ReturnType<typeof liveNodes> | undefined;
  return async ({ program }) => {
    nodes ??= liveNodes(core);
    return [...(await nodes).values()].some(({ programs }) => programs.includes(program));
  };
}

/** Gives when to look again: now after progress, later if only time can help, never if a change will say so. */
async function admitSome(core: Core, gateId: string): Promise<number | undefined> {
  const prefix = `${gateId}/`;
  const [first] = await core.reader.scan({ space: SPACES.queue, prefix, limit: 1 });
  if (!first) return undefined;
  const { gate } = JSON.parse(first.value) as Queued;
  const { periodMs } = gate;
  const now = core.clock.now();
  const [limit, places] = await Promise.all([
    core.catalog.limitOf(gate),
    core.reader.scan({
      space: periodMs === undefined ? SPACES.slot : SPACES.ticket,
      prefix,
      limit: Number.MAX_SAFE_INTEGER,
    }),
  ]);
  const byKey = new Map(places.map((place) => [place.key, place]));
  // A ticket says when it is spent in its value, since it is deleted only later.
  const spentAt = (place: StoredRecord) => (periodMs === undefined ? Infinity : Number(place.value));
  const inUse = places.filter((place) => spentAt(place) > now);
  const room = Math.min(limit - inUse.length, MAX_ADMISSIONS);
  if (room <= 0) {
    const freeAt = inUse.reduce((soonest, place) => Math.min(soonest, spentAt(place)), Infinity);
    return freeAt === Infinity ? undefined : freeAt;
  }

  const isServed = servedCheck(core);
  const admissions: Promise<unknown>[] = [];
  let index = 0;
  for await (const { value } of core.reader.all({ space: SPACES.queue, prefix }, Math.max(room, 16))) {
    const queued = JSON.parse(value) as Queued;
    const mine = core.catalog.programs.has(queued.program) && (core.roots?.has(queued.rootId) ?? true);
    if (!mine && !(await isServed(queued))) continue;
    let place = byKey.get(prefix + index);
    while (place && spentAt(place) > now) place = byKey.get(prefix + ++index);
    const admission = dispatch(core, queued.runId, "admit", {
      gateId,
      index: index++,
      expect: place?.version ?? null,
    });
    admissions.push(admission.catch((error) => hasCode(error, "stale") || core.chores.trouble(error)));
    if (admissions.length === room) break;
  }
  await Promise.all(admissions);
  return admissions.length > 0 ? now : now + UNSERVED_MS;
}

export async function admitAtGate(
  core: Core,
  { space, key, version }: StoredRecord,
  superseded: () => boolean,
): Promise<void> {
  if (key.includes("/")) {
    // The mark of one run, which was started in its caller's transaction, becomes the gate's own.
    const mark = { space, key: gateOfKey(key), value: "", dueAt: 0 };
    await core.committer.write([mark, { space, key }]);
    return core.chores.wake(space, mark.dueAt);
  }
  let dueAt: number | undefined;
  do dueAt = await admitSome(core, key);
  while (dueAt !== undefined && dueAt <= core.clock.now() && !superseded() && !core.closing);
  if (superseded()) return;
  await core.committer.write([
    { space, key, expect: version, ...(dueAt !== undefined && { value: "", dueAt }) },
  ]);
  if (dueAt !== undefined) core.chores.wake(space, dueAt);
}
