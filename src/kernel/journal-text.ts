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
  return JSON.stringify({ ...state, ops: state.ops.values(), cursor: state.cursor && [...state.cursor] });
}

export function snapshotState(text: string): RunState {
  const { ops, cursor, ...rest } = JSON.parse(text) as {
    id: string;
    ops: Operation[];
    cursor?: [string, string][];
  };
  const state = Object.assign(new RunState(rest.id), rest, {
    ops: new Operations(),
    cursor: cursor && new Map(cursor),
  });
  for (const op of ops) state.ops.add(op);
  return state;
}
