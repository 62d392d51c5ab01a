// Reads a run's journal from its end: the last events at once, then what comes, and what came before meanwhile.
import { pause } from "../../../src/client/abort.ts";
import type { Runs } from "../../../src/engine/api/types.ts";
import type { RunEvent } from "../../../src/values/run.ts";
import { Store } from "../api/store.ts";
import { History } from "./history.ts";

const TAIL_EVENTS = 100;
/** Read without being asked, and again each time that the reader asks for more. */
export const EARLIER_EVENTS = 50_000;
/** Lets the end be drawn first. */
const HEAD_START_MS = 150;
const DRAW_EVERY_MS = 120;

export interface Reading {
  history: History;
  /** How many of the journal's first events have not been read. */
  unread: number;
  readingEarlier: boolean;
  error?: unknown;
}

export class Feed {
  readonly reading: Store<Reading>;
  private readonly runs: Pick<Runs, "journal" | "watch">;
  private readonly runId: string;
  private state: Reading;
  private next: number;
  private drawing = false;

  constructor(runs: Feed["runs"], runId: string, eventCount: number) {
    this.runs = runs;
    this.runId = runId;
    this.next = Math.max(0, eventCount - TAIL_EVENTS);
    this.state = { history: new History(), unread: this.next, readingEarlier: this.next > 0 };
    this.reading = new Store(this.state);
  }

  /** Until the run ends. A later call carries on from there, as after a retry. */
  async follow(signal: AbortSignal): Promise<void> {
    try {
      for await (const event of this.runs.watch(this.runId, { after: this.next - 1, signal })) {
        this.state.history.add(event);
        this.next = event.seq + 1;
        this.change({ error: undefined });
      }
    } catch (error) {
      if (!signal.aborted) this.change({ error });
    }
  }

  async readEarlier(signal?: AbortSignal): Promise<void> {
    const end = this.state.unread;
    if (end === 0) return;
    const start = Math.max(0, end - EARLIER_EVENTS);
    const events: RunEvent[] = [];
    this.change({ readingEarlier: true });
    await pause(HEAD_START_MS);
    try {
      while (start + events.length < end && !signal?.aborted) {
        const page = await this.runs.journal(this.runId, { after: start + events.length - 1 });
        events.push(...page.events.filter(({ seq }) => seq < end));
      }
      if (signal?.aborted) return;
      const history = new History(events.concat(this.state.history.events));
      this.change({ history, unread: start, readingEarlier: false, error: undefined });
    } catch (error) {
      this.change({ error, readingEarlier: false });
    }
  }

  private change(change: Partial<Reading>): void {
    this.state = { ...this.state, ...change };
    if (this.drawing) return;
    this.drawing = true;
    const isFirst = this.reading.value.history.events.length <= 1;
    setTimeout(
      () => {
        this.drawing = false;
        this.reading.set(this.state);
      },
      isFirst ? 0 : DRAW_EVERY_MS,
    );
  }
}
