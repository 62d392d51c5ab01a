// The one database that all nodes share, and the simulator's own account of what has been committed to it.
import type { JournalEvent } from "../../src/kernel/events.ts";
import { apply } from "../../src/kernel/fold.ts";
import { chunkEvents } from "../../src/kernel/journal-text.ts";
import { RunState } from "../../src/kernel/state.ts";
import { IN_MEMORY, openFile } from "../../src/store/sqlite/schema.ts";
import { Tables } from "../../src/store/sqlite/tables.ts";
import type { Write } from "../../src/store/store.ts";

export interface StoredRun {
  id: string;
  events: JournalEvent[];
  state: RunState;
  /** How many of its first events a fork copied. */
  copied: number;
}

export interface Checker {
  /** An event has been committed by `writer`. The run's state does not include it yet. */
  event?(run: StoredRun, event: JournalEvent, writer: string): void;
  /** A write has been committed. */
  written?(write: Write, run: StoredRun | undefined): void;
  /** Every run has ended. */
  end?(): unknown;
}

export class Disk {
  readonly db = openFile(IN_MEMORY, 0);
  readonly tables = new Tables(this.db);
  readonly runs = new Map<string, StoredRun>();
  readonly checkers: Checker[] = [];

  commit(writes: Write[], writer: string): boolean[] {
    // One at a time, so that checkers see the records as each write left them.
    return writes.map((write) => {
      const [landed] = this.tables.commit([write]);
      if (landed) this.landed(write, writer);
      return landed;
    });
  }

  records(space: string, prefix?: string) {
    return this.tables.scan({ space, prefix, limit: 1e6 });
  }

  private landed(write: Write, writer: string): void {
    const { runId: id, text } = write.run ?? {};
    // Folding keeps and changes parts of an event, so the checkers get a copy of their own.
    const copies = text ? chunkEvents(text) : [];
    const copied = copies.findLastIndex(({ kind }) => kind === "run.forked");
    if (text && !this.runs.has(id)) this.runs.set(id, { id, events: [], state: new RunState(id), copied });
    const run = this.runs.get(id);
    for (const [index, event] of (text ? chunkEvents(text) : []).entries()) {
      for (const checker of this.checkers) checker.event?.(run, event, writer);
      run.events.push(event);
      apply(run.state, copies[index]);
    }
    for (const checker of this.checkers) checker.written?.(write, run);
  }
}
