// Deletes an ended run with its descendants and all that they own.
import { indexRecords, SPACES } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { RecordId } from "../../store/store.ts";
import { deliverMessage } from "../chores/messages.ts";
import type { Core } from "../core.ts";
import { keyRecord } from "./lookup.ts";

/** The spaces that may hold records under the run's id and a slash. */
function spacesOf({ hasStreamed, hasChildren, start }: RunState): string[] {
  return [
    SPACES.runData,
    SPACES.outbox,
    ...(hasStreamed ? [SPACES.stream] : []),
    ...(hasChildren ? [SPACES.message] : []),
    ...(start.maxCostUsd === undefined ? [] : [SPACES.budget]),
  ];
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

async function removeOne(core: Core, state: RunState): Promise<boolean> {
  const { project, key } = state.start;
  const records: RecordId[] = indexRecords(state).map(({ space, key }) => ({ space, key }));
  // The key may have been freed, and name another run by now.
  if (key !== undefined && (await core.reader.record(keyRecord(project, key)))?.value === state.id)
    records.push(keyRecord(project, key));
  for (const space of spacesOf(state)) {
    for await (const owned of core.reader.all({ space, prefix: `${state.id}/` }))
      records.push({ space, key: owned.key });
  }
  const landed = await core.committer.write(records, { runId: state.id, seq: state.seq, remove: true });
  // A try whose reply was lost leaves no trace of its own.
  return landed !== undefined || (await core.reader.load(state.id)).state.seq === 0;
}

/** Gives how many runs went. A tree with an unfinished run in it is left whole. */
export async function removeRun(
  core: Core,
  runId: string,
  wanted = (_root: RunState) => true,
): Promise<{ count: number; unfinished: boolean }> {
  const { state } = await core.reader.load(runId);
  if (state.seq === 0 || !wanted(state)) return { count: 0, unfinished: false };
  const tree = await endedTree(core, state);
  let count = 0;
  // Children go before their parents, so that a crash leaves the rest within reach.
  for (const level of tree?.reverse() ?? []) {
    const removed = await Promise.all(level.map((run) => removeOne(core, run)));
    count += removed.filter(Boolean).length;
    if (!removed.every(Boolean)) return { count, unfinished: true };
  }
  return { count, unfinished: !tree };
}
