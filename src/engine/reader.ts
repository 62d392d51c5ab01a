// Reads from the store. Calls made together share a round trip.
import type { JournalEvent } from "../kernel/events.ts";
import { apply } from "../kernel/fold.ts";
import { chunkEvents, snapshotState } from "../kernel/journal-text.ts";
import { RunState } from "../kernel/state.ts";
import type {
  Journal,
  JournalQuery,
  RecordId,
  RecordQuery,
  Statements,
  StoredRecord,
} from "../store/store.ts";
import type { Outage } from "./outage.ts";

const MAX_BATCH = 200;
const PAGE_LENGTH = 1 << 20;
const SCAN_PAGE = 500;
/** More than most events take, so that a few of them are read in one call, with little else. */
const EVENT_LENGTH = 256;
const SMALL_RUN_LENGTH = 256 << 10;
const MAX_LOADED_AT_ONCE = 100;

function batched<Query, Result>(
  call: (queries: Query[]) => Promise<Result[]>,
): (query: Query) => Promise<Result> {
  let gathering: { queries: Query[]; results: Promise<Result[]> } | undefined;
  return async (query) => {
    if (!gathering || gathering.queries.length >= MAX_BATCH) {
      const queries: Query[] = [];
      const results = new Promise<void>((resolve) => process.nextTick(resolve)).then(() => {
        if (gathering?.queries === queries) gathering = undefined;
        return call(queries);
      });
      gathering = { queries, results };
    }
    const index = gathering.queries.push(query) - 1;
    return (await gathering.results)[index] as Result;
  };
}

export interface Loaded {
  state: RunState;
  snapshotLength: number;
  /** The length of the chunks that follow the snapshot. */
  tailLength: number;
}

/** Each method waits out a short outage, and rejects with `store_unavailable` after a long one. */
export class Reader {
  readonly journal: (query: JournalQuery) => Promise<Journal>;
  readonly record: (id: RecordId) => Promise<StoredRecord | undefined>;
  readonly scan: (query: RecordQuery) => Promise<StoredRecord[]>;
  readonly scans: (queries: RecordQuery[]) => Promise<StoredRecord[][]>;

  constructor(store: Statements, outage: Outage) {
    this.journal = batched((queries) => outage.patiently(() => store.journals(queries)));
    this.record = batched((ids) => outage.patiently(() => store.get(ids)));
    this.scan = (query) => outage.patiently(() => store.scan(query));
    this.scans = (queries) => outage.patiently(() => store.scans(queries));
  }

  /** A state with `seq` 0 means that there is no such run. */
  async load(runId: string): Promise<Loaded> {
    const { snapshot, chunks } = await this.journal({ runId });
    const state = snapshot ? snapshotState(snapshot.text) : new RunState(runId);
    let tailLength = 0;
    for (const { text } of chunks) {
      tailLength += text.length;
      for (const event of chunkEvents(text)) apply(state, event);
    }
    return { state, tailLength, snapshotLength: snapshot?.text.length ?? 0 };
  }

  /** In order. A few at first, so that a caller can stop at runs with large values before they fill the memory. */
  async *loadEach(runIds: string[]): AsyncGenerator<Loaded> {
    let [read, length] = [0, 0];
    for (let size = 4; read < runIds.length; size = Math.min(size * 12, MAX_LOADED_AT_ONCE)) {
      const some = runIds.slice(read, read + (length > read * SMALL_RUN_LENGTH ? 2 : size));
      for (const loaded of await Promise.all(some.map((runId) => this.load(runId)))) {
        length += loaded.tailLength + loaded.snapshotLength;
        yield loaded;
      }
      read += some.length;
    }
  }

  /** Some events numbered from `from` up to, and without, `to`: none only when the journal has none. */
  async page(runId: string, from: number, to = Infinity): Promise<JournalEvent[]> {
    const events: JournalEvent[] = [];
    const read = async (maxLength: number) => {
      const { chunks } = await this.journal({ runId, from: from + events.length, maxLength });
      let length = 0;
      for (const { seq, text } of chunks) {
        length += text.length;
        if (seq < to)
          for (const event of chunkEvents(text))
            if (event.seq === from + events.length && event.seq < to) events.push(event);
      }
      return length;
    };
    const guess = Math.min((to - from) * EVENT_LENGTH, PAGE_LENGTH);
    const length = await read(guess);
    // A store counts the text as it is stored, which encryption can make several times as long.
    if (length > guess / 8 && guess < PAGE_LENGTH && length < PAGE_LENGTH && from + events.length < to)
      await read(PAGE_LENGTH - length);
    return events;
  }

  /** The events numbered from `from` up to, and without, `to`. */
  async events(runId: string, from: number, to: number): Promise<JournalEvent[]> {
    const events: JournalEvent[] = [];
    while (from + events.length < to) {
      const page = await this.page(runId, from + events.length, to);
      if (page.length === 0)
        throw new Error(`The journal of ${runId} ends before event ${from + events.length}.`);
      for (const event of page) events.push(event);
    }
    return events;
  }

  /** Every record that the query covers, in key order, a page at a time. */
  async *all(query: Omit<RecordQuery, "limit">, pageSize = SCAN_PAGE): AsyncGenerator<StoredRecord> {
    for (let { after } = query; ; ) {
      const page = await this.scan({ ...query, after, limit: pageSize });
      yield* page;
      if (page.length < pageSize) return;
      after = page.at(-1)?.key;
    }
  }
}
