// The stored text of chunks and snapshots.
import type { JournalEvent } from "./events.ts";
import { type Operation, Operations } from "./operations.ts";
import { RunState } from "./state.ts";

/** The write's token comes first, so that a writer can recognise its own chunk after a lost reply. */
export function chunkText(token: string, events: JournalEvent[]): string {
  return JSON.stringify([token, events]);
}

export function chunkEvents(text: string): JournalEvent[] {
  return JSON.parse(text)[1];
}

export function snapshotText(state: RunState): string {
  const { ops, cursor, shared } = state;
  return JSON.stringify({
    ...state,
    ops: ops.values(),
    cursor: cursor && [...cursor],
    shared: shared && [...shared],
  });
}

export function snapshotState(text: string): RunState {
  const { ops, cursor, shared, ...rest } = JSON.parse(text) as {
    id: string;
    ops: Operation[];
    cursor?: [string, string][];
    shared?: [string, string][];
  };
  const state = Object.assign(new RunState(rest.id), rest, {
    ops: new Operations(),
    cursor: cursor && new Map(cursor),
    shared: shared && new Map(shared),
  });
  for (const op of ops) state.ops.add(op);
  return state;
}
