// The stored text of chunks and snapshots.
import type { EventBody, JournalEvent } from "./events.ts";
import { type Operation, Operations } from "./operations.ts";
import { RunState } from "./state.ts";

/** One event within a chunk: its time, counted from the chunk's, and its body. */
export function eventText(body: EventBody, afterMs: number): string {
  return `,${afterMs},${JSON.stringify(body)}`;
}

/** The write's token comes first, so that a writer can recognise its own chunk after a lost reply. */
export function chunkText(token: string, first: JournalEvent, eventTexts: string): string {
  return `["${token}",${first.seq},${first.at}${eventTexts}]`;
}

export function chunkEvents(text: string): JournalEvent[] {
  const parts = JSON.parse(text);
  const [, seq, at] = parts;
  const events: JournalEvent[] = [];
  for (let index = 3; index < parts.length; index += 2) {
    const event = parts[index + 1];
    event.seq = seq + events.length;
    event.at = at + parts[index];
    events.push(event);
  }
  return events;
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
