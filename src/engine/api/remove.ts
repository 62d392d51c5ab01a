// Deletes an ended run with its descendants and all that they own.
import { SPACES, subjectRecord } from "../../kernel/records.ts";
import type { RunState } from "../../kernel/state.ts";
import type { RecordId } from "../../store/store.ts";
import type { Core } from "../core.ts";
import { keyRecord } from "./lookup.ts";

/** Spaces whose keys begin with the id of the run that owns them, and a slash. */
export const RUN_OWNED_SPACES: string[] = [SPACES.stream, SPACES.budget, SPACES.runData];

/** Parents before children. Nothing, if any of them is unfinished. */
async function endedTree(core: Core, runId: string): Promise<RunState[] | undefined> {
  const tree: RunState[] = [];
  for (let level = [runId]; level.length > 0; ) {
    const states = (await Promise.all(level.map((id) => core.reader.load(id))))
      .map(({ state }) => state)
      .filter(({ seq }) => seq > 0);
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
    for (const state of states) tree.push(state);
    level = (await Promise.all(states.map(childrenOf))).flat();
  }
  return tree;
}

async function removeOne(core: Core, state: RunState): Promise<boolean> {
  const { project, key } = state.start;
  const records: RecordId[] = [];
  const subject = subjectRecord(state);
  if (subject) records.push({ space: subject.space, key: subject.key });
  // The key may have been freed, and name another run by now.
  if (key !== undefined && (await core.reader.record(keyRecord(project, key)))?.value === state.id)
    records.push(keyRecord(project, key));
  for (const space of RUN_OWNED_SPACES) {
    for await (const owned of core.reader.all({ space, prefix: `${state.id}/` }))
      records.push({ space, key: owned.key });
  }
  await core.committer.write(records, { runId: state.id, seq: state.seq, remove: true });
  return (await core.reader.load(state.id)).state.seq === 0;
}

/** Gives how many runs went: none if there is no such run, or any in its tree is unfinished. */
export async function removeRun(core: Core, runId: string): Promise<number> {
  const [root, ...descendants] = (await endedTree(core, runId)) ?? [];
  if (!root) return 0;
  // The root goes last, so that a crash leaves the rest within reach.
  const removed = await Promise.all(descendants.map((state) => removeOne(core, state)));
  return removed.filter(Boolean).length + (removed.every(Boolean) && (await removeOne(core, root)) ? 1 : 0);
}
