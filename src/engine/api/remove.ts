// Deletes an ended run with its descendants and all that they own.
import { indexRecords, SPACES } from "../../kernel/records.ts";
import { type RunState, rootOf } from "../../kernel/state.ts";
import type { RecordId } from "../../store/store.ts";
import { deliverMessage } from "../chores/messages.ts";
import type { Core } from "../core.ts";
import { keyRecord } from "./lookup.ts";

const PROBE = 32;
/** If the process that removes a tree dies partway, another goes on after this long. */
const GO_ON_AFTER_MS = 10_000;
export const GOING = "going/";

/** A tree goes in several commits, and holds this record from before the first until the last. */
const goingRecord = (rootId: string): RecordId => ({ space: SPACES.removal, key: GOING + rootId });

/** The guard for a retry, which would otherwise find some of its children gone and do their work again. */
export const notGoing = (state: RunState) => ({ ...goingRecord(rootOf(state)), expect: null });

/** The spaces that hold records under a run's id and a slash, each with the runs that may have some. */
const OWNED: [space: string, mayOwn: (state: RunState) => boolean][] = [
  [SPACES.runData, () => true],
  [SPACES.outbox, () => true],
  [SPACES.stream, ({ hasStreamed }) => hasStreamed],
  [SPACES.message, ({ hasChildren }) => hasChildren],
  [SPACES.budget, ({ start }) => start.maxCostUsd !== undefined],
];

export interface Removal {
  /** How many runs went. */
  count: number;
  /** The tree has an unfinished run in it. */
  unfinished: boolean;
}

/** Runs that go together mostly began together and own little, so one scan often does for all. `runIds` are sorted. */
async function ownedKeys(core: Core, space: string, runIds: string[], after = ""): Promise<string[]> {
  const [first] = runIds;
  if (first === undefined) return [];
  if (runIds.length === 1) {
    const keys = [];
    for await (const { key } of core.reader.all({ space, prefix: `${first}/`, after })) keys.push(key);
    return keys;
  }
  const page = await core.reader.scan({ space, after: after > first ? after : first, limit: PROBE });
  const keys = page.map(({ key }) => key).filter((key) => runIds.includes(ownerOf(key)));
  const last = page[PROBE - 1]?.key;
  if (last === undefined) return keys;
  const left = runIds.filter((runId) => runId >= ownerOf(last));
  const halves = [left.splice(0, left.length / 2), left];
  return keys.concat(...(await Promise.all(halves.map((half) => ownedKeys(core, space, half, last)))));
}

const ownerOf = (key: string) => key.slice(0, key.indexOf("/"));

/** By run. */
async function ownedRecords(core: Core, states: RunState[]): Promise<Map<string, RecordId[]>> {
  const owned = new Map<string, RecordId[]>();
  const add = (runId: string, record: RecordId) =>
    owned.get(runId)?.push(record) ?? owned.set(runId, [record]);
  const inSpaces = OWNED.map(async ([space, mayOwn]) => {
    const runIds = states.filter(mayOwn).map(({ id }) => id);
    for (const key of await ownedKeys(core, space, runIds.sort())) add(ownerOf(key), { space, key });
  });
  const keyed = states.filter(({ start }) => start.key !== undefined);
  const keys = keyed.map(async ({ id, start }) => {
    const record = keyRecord(start.project, start.key as string);
    // The key may have been freed, and name another run by now.
    if ((await core.reader.record(record))?.value === id) add(id, record);
  });
  for (const state of states) {
    for (const { space, key } of indexRecords(state)) add(state.id, { space, key });
    if (state.hasChildren && !state.start.parent) add(state.id, goingRecord(state.id));
  }
  await Promise.all([...inSpaces, ...keys]);
  return owned;
}

/** A child whose start is still on its way is started first, or it would outlive the only run that leads to it. */
async function loadChild(core: Core, root: RunState, id: string): Promise<RunState> {
  const { state } = await core.reader.load(id);
  if (state.seq > 0) return state;
  const message = await core.reader.record({ space: SPACES.message, key: `${root.id}/${id}` });
  if (message) await deliverMessage(core, message);
  return (await core.reader.load(id)).state;
}

/** Level by level, from the root down. Nothing, if any of them is unfinished. */
async function endedTree(core: Core, root: RunState): Promise<RunState[][] | undefined> {
  const tree: RunState[][] = [];
  for (let states = [root]; states.length > 0; ) {
    if (states.some(({ end }) => !end)) return undefined;
    const childrenOf = async (state: RunState) => {
      const ids: string[] = [];
      for (let from = 0; state.hasChildren && from < state.seq; ) {
        const page = await core.reader.page(state.id, from);
        // A fork's journal names the children of the run that it was forked from, and those are not its own.
        for (const event of page)
          if (event.kind === "child.started" && event.seq >= state.forkedSeq) ids.push(event.childId);
        from = page.length > 0 ? from + page.length : Infinity;
      }
      return ids;
    };
    tree.push(states);
    const children = (await Promise.all(states.map(childrenOf))).flat();
    states = (await Promise.all(children.map((id) => loadChild(core, root, id)))).filter(
      ({ seq }) => seq > 0,
    );
  }
  return tree;
}

/** Closes a tree to retries. Nothing, if one came first. */
async function closedTree(core: Core, root: RunState): Promise<RunState[][] | undefined> {
  const tree = await endedTree(core, root);
  if (!tree || root.start.parent) return tree;
  const record = goingRecord(root.id);
  const dueAt = core.clock.now() + GO_ON_AFTER_MS;
  const expect = await core.committer.write([{ ...record, value: String(root.generation), dueAt }]);
  const wasRetried = async ({ id, seq }: RunState) =>
    (await core.reader.page(id, seq)).some(({ kind }) => kind === "run.retried");
  if (!(await Promise.all(tree.flat().map(wasRetried))).includes(true)) return tree;
  await core.committer.write([{ ...record, expect }]);
  return undefined;
}

/** A span moves no fence, so one can land between the look for a run's records and its removal. */
async function dropLateSpans(core: Core, gone: RunState[]): Promise<void> {
  const space = SPACES.runData;
  const keys = await ownedKeys(core, space, gone.map(({ id }) => id).sort());
  if (keys.length > 0) await core.committer.write(keys.map((key) => ({ space, key })));
}

async function removeOne(core: Core, { id, seq }: RunState, records: RecordId[] = []): Promise<boolean> {
  const landed = await core.committer.write(records, { runId: id, seq, remove: true });
  // A try whose reply was lost leaves no trace of its own.
  return landed !== undefined || (await core.reader.load(id)).state.seq === 0;
}

/** A tree with an unfinished run in it is left whole. */
export async function removeTrees(core: Core, roots: RunState[]): Promise<Removal[]> {
  const trees = await Promise.all(
    roots.map((root) =>
      root.seq === 0 ? [] : root.end && !root.hasChildren ? [[root]] : closedTree(core, root),
    ),
  );
  const removals = trees.map((levels) => ({ count: 0, unfinished: !levels }));
  // Children go before their parents, so that a crash leaves the rest within reach.
  for (;;) {
    const going = removals.flatMap((removal, index) =>
      removal.unfinished ? [] : (trees[index]?.pop() ?? []).map((state) => ({ state, removal })),
    );
    if (going.length === 0) return removals;
    const states = going.map(({ state }) => state);
    const owned = await ownedRecords(core, states);
    const removed = await Promise.all(states.map((state) => removeOne(core, state, owned.get(state.id))));
    await dropLateSpans(
      core,
      states.filter((_, index) => removed[index]),
    );
    for (const [index, { removal }] of going.entries()) {
      if (removed[index]) removal.count++;
      else removal.unfinished = true;
    }
  }
}

export async function removeRun(core: Core, runId: string): Promise<Removal> {
  const [removal] = await removeTrees(core, [(await core.reader.load(runId)).state]);
  return removal as Removal;
}
