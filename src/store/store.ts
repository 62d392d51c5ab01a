// The seam between the engine and a database. A store keeps three things and knows the meaning of none:
// journals, one listing row per run, and records. Text holds no NUL and no unpaired surrogate, and keys
// are ordered by their UTF-8 bytes.

/** The format of stored data. A store refuses a newer one. */
export const FORMAT_VERSION = 1;

/** The events that one commit added to a journal, under the number of the first. */
export interface Chunk {
  seq: number;
  text: string;
}

/** What lists and takeovers search by. `project` and `workflow` never change. */
export interface RunRow {
  runId: string;
  project: string;
  workflow: string;
  /** The run's phase, or its status once it has ended. */
  standing: string;
  updatedAt: number;
  owner: string | null;
}

export interface RunWrite {
  runId: string;
  /** The fence: the write lands only if the journal has no chunk with this number and, unless it is 0, the run exists. */
  seq: number;
  /** Absent when the write only checks the fence. */
  text?: string;
  /** Inserted or replaced. Only given with `text`, and always with the first chunk. */
  row?: RunRow;
  /** The state before event number `snapshot.seq`, replacing any earlier one. Only given with `text`. */
  snapshot?: Chunk;
  /** Deletes the run's journal, snapshot and row. Never given with `text`. */
  remove?: boolean;
}

export interface RecordId {
  space: string;
  key: string;
}

/** A fact that spans runs, or something that must happen later. */
export interface StoredRecord extends RecordId {
  value: string;
  /** The token of the write that put it. */
  version: string;
  /** When `take` may return it. Null: never. */
  dueAt: number | null;
}

export interface RecordWrite extends RecordId {
  /** Absent to delete. */
  value?: string;
  dueAt?: number;
  /** A guard: the write lands only if the record has this version, or is missing (null). */
  expect?: string | null;
}

/** Lands whole or not at all. It names each record at most once. */
export interface Write {
  /** Unique to this write. It becomes the version of each record that the write puts. */
  token: string;
  run?: RunWrite;
  records: RecordWrite[];
}

export interface JournalQuery {
  runId: string;
  /** Start with the chunk that holds this event. Without it: the snapshot, and every chunk from there on. */
  from?: number;
  /** With `from`: stop after the chunk that takes the text past this length. */
  maxLength?: number;
}

export interface Journal {
  snapshot?: Chunk;
  /** In order. With `from` past the end this is the last chunk; it is empty only when there is no such run. */
  chunks: Chunk[];
}

export interface RunQuery {
  project: string;
  standings: string[];
  workflow?: string;
  /** Only rows that sort after this one. The order is `updatedAt`, then `runId`, both descending. */
  after?: Pick<RunRow, "updatedAt" | "runId">;
  limit: number;
}

export interface RecordQuery {
  space: string;
  prefix?: string;
  /** Only keys greater than this one. */
  after?: string;
  limit: number;
}

export interface TakeQuery {
  spaces: string[];
  /** Only keys that begin with this. */
  prefix?: string;
  now: number;
  /** Taken records become due again this long after `now`, so that a taker's death loses none. */
  leaseMs: number;
  limit: number;
}

export interface Taken {
  /** Soonest due first. Taking changes `dueAt` and not `version`. */
  records: StoredRecord[];
  /** When the first record left in those spaces falls due. */
  nextDueAt: number | null;
}

export interface Heartbeat extends RecordId {
  value: string;
  /** Each beat puts the record with `dueAt` this far ahead of the database's clock. */
  leaseMs: number;
  everyMs: number;
  /** Beats stop while the main thread has been stuck for this long. */
  stallMs: number;
}

export type Statements = Pick<Store, "commit" | "journals" | "get" | "scan" | "scans">;

/**
 * Methods reject with `store_unavailable` when trying again may help (for `commit`, the outcome is then
 * unknown), and with any other error when nothing was written.
 */
export interface Store {
  /** Safe to print: no password. */
  readonly label: string;
  /** The database's clock minus this machine's. */
  readonly clockOffsetMs: number;

  /**
   * One durable transaction. Says of each write whether it landed; one that misses its fence or a guard
   * changes nothing. A batch names a run at most once, and a guarded record in only one write. Where
   * unguarded writes name one record, the last that lands wins.
   */
  commit(writes: Write[]): Promise<boolean[]>;

  journals(queries: JournalQuery[]): Promise<Journal[]>;
  /** The number of each run's last chunk, or -1. */
  heads(runIds: string[]): Promise<number[]>;
  runs(query: RunQuery): Promise<RunRow[]>;
  /** Every project that has a run. */
  projects(): Promise<string[]>;
  /** Every node that owns a run. */
  owners(): Promise<string[]>;
  ownedBy(node: string): Promise<string[]>;

  get(ids: RecordId[]): Promise<(StoredRecord | undefined)[]>;
  /** In key order. */
  scan(query: RecordQuery): Promise<StoredRecord[]>;
  /** Several scans of one moment, in one round trip. */
  scans(queries: RecordQuery[]): Promise<StoredRecord[][]>;
  /** Leases due records, never to two takers at once. */
  take(query: TakeQuery): Promise<Taken>;

  /** Leaves no byte of deleted data in the store's files, where the store has files of its own. */
  scrub?(): Promise<void>;

  /** The same calls inside a transaction of the caller's, which only the caller commits. Not every store has it. */
  within?(transaction: unknown): Statements;

  /** For health checks: what in the database is slowing the engine, each as a sentence with its remedy. */
  warnings?(): Promise<string[]>;

  /** Beats off the main thread until `close`. Resolves after the first beat. */
  keepAlive(heartbeat: Heartbeat): Promise<void>;
  /** A hint that another process has committed. Heartbeats need not count. */
  onChange(listener: () => void): void;
  close(): Promise<void>;
}
