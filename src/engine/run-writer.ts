import type { Draft } from "../kernel/draft.ts";
import { chunkText, snapshotText } from "../kernel/journal-text.ts";
import { standingOf } from "../kernel/state.ts";
import type { RunRow, RunWrite, Write } from "../store/store.ts";
import type { Loaded } from "./reader.ts";

/** A run that is only taking steps moves up the lists this often, not with every step. */
const ROW_REFRESH_MS = 1000;
/** A journal shorter than this is quicker to fold than to snapshot. */
const MIN_TAIL_LENGTH = 16 << 10;
const MAX_TAIL_EVENTS = 200;

/** Turns one run's drafts into writes, adding its listing row and snapshot only when they are due. */
export class RunWriter {
  private row?: RunRow;
  private tailLength: number;
  private snapshotLength: number;
  /** The operations that were open in the last snapshot that this writer made. */
  private snapshotOps = 0;

  constructor(loaded?: Loaded) {
    this.tailLength = loaded?.tailLength ?? 0;
    this.snapshotLength = loaded?.snapshotLength ?? 0;
  }

  /** Another node has added so much text to the journal, and may have rewritten the row. */
  overtaken(length: number): void {
    this.row = undefined;
    this.tailLength += length;
  }

  write(draft: Draft, token: string): Write {
    const { state, events } = draft;
    const run: RunWrite = { runId: state.id, seq: state.seq - events.length };
    const write = { token, run, records: draft.seal() };
    if (!events[0]) return write;
    run.text = chunkText(token, events[0], draft.text);

    const { row } = this;
    const { updatedAt, owner = null, start } = state;
    const standing = standingOf(state);
    if (
      !row ||
      row.standing !== standing ||
      row.owner !== owner ||
      updatedAt - row.updatedAt >= ROW_REFRESH_MS
    ) {
      this.row = run.row = {
        runId: state.id,
        project: start.project,
        workflow: start.workflow,
        standing,
        updatedAt,
        owner,
      };
    }

    // A snapshot waits until the tail outweighs the last one, so its cost per event is constant.
    // A few large values are as quick to read from their own chunk, so they do not count at once.
    const tailLength = this.tailLength + (events.length > MAX_TAIL_EVENTS ? run.text.length : 0);
    // One from the height of a fan-out would be read with every load long after the fan-out had ended.
    const outgrown = this.snapshotLength > MIN_TAIL_LENGTH && state.ops.size < this.snapshotOps / 4;
    if (outgrown || tailLength > Math.max(MIN_TAIL_LENGTH, this.snapshotLength)) {
      this.snapshotOps = state.ops.size;
      run.snapshot = { seq: state.seq, text: snapshotText(state) };
      this.snapshotLength = run.snapshot.text.length;
      this.tailLength = 0;
    } else {
      this.tailLength += run.text.length;
    }
    return write;
  }
}
