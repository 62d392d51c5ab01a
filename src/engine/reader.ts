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

  /** Some events numbered `from` or later: none only when the journal has none. */
  async page(runId: string, from: number): Promise<JournalEvent[]> {
    const { chunks } = await this.journal({ runId, from, maxLength: PAGE_LENGTH });
    return chunks.flatMap(({ text }) => chunkEvents(text)).filter((event) => event.seq >= from);
  }

  /** The events numbered from `from` up to, and without, `to`. */
  async events(runId: string, from: number, to: number): Promise<JournalEvent[]> {
    const events: JournalEvent[] = [];
    while (from + events.length < to) {
      const page = await this.page(runId, from + events.length);
      if (page.length === 0)
        throw new Error(`The journal of ${runId} ends before event ${from + events.length}.`);
      for (const event of page) if (event.seq < to) events.push(event);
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
