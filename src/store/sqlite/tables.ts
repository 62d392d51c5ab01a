// The store's methods as synchronous SQL. A limit is bound behind a plus, or SQLite plans anew at each call.
import type { Database, Statement } from "better-sqlite3";
import type {
  Chunk,
  Journal,
  JournalQuery,
  RecordId,
  RecordQuery,
  RecordWrite,
  RunQuery,
  RunRow,
  RunWrite,
  StoredRecord,
  Taken,
  TakeQuery,
  Write,
} from "../store.ts";

const RECORD = "space, key, value, version, due_at as dueAt";
const RUN = "run_id as runId, project, workflow, standing, updated_at as updatedAt, owner";
/** Sorts after every key that follows a prefix. */
const LAST = "\u{10FFFF}\u{10FFFF}";

export class Tables {
  private readonly db: Database;
  private readonly statements = new Map<string, Statement>();

  constructor(db: Database) {
    this.db = db;
  }

  private sql<Row = unknown>(text: string): Statement<unknown[], Row> {
    let statement = this.statements.get(text);
    if (!statement) {
      statement = this.db.prepare(text);
      this.statements.set(text, statement);
    }
    return statement as Statement<unknown[], Row>;
  }

  private transact<T>(begin: "begin" | "begin immediate", work: () => T): T {
    this.sql(begin).run();
    try {
      const result = work();
      this.sql("commit").run();
      return result;
    } catch (error) {
      if (this.db.inTransaction) this.sql("rollback").run();
      throw error;
    }
  }

  commit(writes: Write[]): boolean[] {
    return this.transact("begin immediate", () => {
      // Many runs put the same mark, and only the last of them counts.
      const last = new Map<string, [RecordWrite, version: string]>();
      const outcomes = writes.map(({ token, run, records }) => {
        if (!records.every((record) => this.holds(record)) || (run && !this.append(run))) return false;
        for (const record of records) last.set(`${record.space}\0${record.key}`, [record, token]);
        return true;
      });
      for (const [record, version] of last.values()) this.write(record, version);
      return outcomes;
    });
  }

  private holds({ space, key, expect }: RecordWrite): boolean {
    if (expect === undefined) return true;
    return (
      (this.sql("select version from records where space = ? and key = ?").pluck().get(space, key) ??
        null) === expect
    );
  }

  private append({ runId, seq, text, row, snapshot, remove }: RunWrite): boolean {
    // A node that slept through a run's end and removal must not bring part of it back.
    if (seq > 0 && !this.sql("select 1 from runs where run_id = ?").pluck().get(runId)) return false;
    if (text === undefined) {
      if (this.sql("select 1 from journal where run_id = ? and seq = ?").get(runId, seq)) return false;
      for (const table of remove ? ["journal", "snapshots", "runs"] : [])
        this.sql(`delete from ${table} where run_id = ?`).run(runId);
      return true;
    }
    if (
      !this.sql("insert into journal values (?, ?, ?) on conflict do nothing").run(runId, seq, text).changes
    )
      return false;
    if (row) {
      this.sql(
        `insert into runs values (?, ?, ?, ?, ?, ?) on conflict do update
         set standing = excluded.standing, updated_at = excluded.updated_at, owner = excluded.owner`,
      ).run(runId, row.project, row.workflow, row.standing, row.updatedAt, row.owner);
    }
    if (snapshot) this.sql("replace into snapshots values (?, ?, ?)").run(runId, snapshot.seq, snapshot.text);
    return true;
  }

  private write({ space, key, value, dueAt }: RecordWrite, version: string): void {
    if (value === undefined) this.sql("delete from records where space = ? and key = ?").run(space, key);
    else
      this.sql("replace into records values (?, ?, ?, ?, ?)").run(space, key, version, dueAt ?? null, value);
  }

  journals(queries: JournalQuery[]): Journal[] {
    return this.transact("begin", () => queries.map((query) => this.journal(query)));
  }

  private journal({ runId, from, maxLength = Infinity }: JournalQuery): Journal {
    const snapshot =
      from === undefined
        ? this.sql<Chunk>("select seq, text from snapshots where run_id = ?").get(runId)
        : undefined;
    const first = from
      ? this.sql("select max(seq) from journal where run_id = ? and seq <= ?").pluck().get(runId, from)
      : snapshot?.seq;
    const rows = this.sql<Chunk>("select seq, text from journal where run_id = ? and seq >= ? order by seq");
    const chunks: Chunk[] = [];
    let length = 0;
    for (const chunk of rows.iterate(runId, first ?? 0)) {
      chunks.push(chunk);
      length += chunk.text.length;
      if (length > maxLength) break;
    }
    return snapshot ? { snapshot, chunks } : { chunks };
  }

  heads(runIds: string[]): number[] {
    return this.sql<number>(
      "select coalesce((select max(seq) from journal where run_id = value), -1) from json_each(?) order by key",
    )
      .pluck()
      .all(JSON.stringify(runIds));
  }

  runs({ project, standings, workflow, after, limit }: RunQuery): RunRow[] {
    const { updatedAt, runId } = after ?? { updatedAt: Number.MAX_SAFE_INTEGER, runId: "" };
    // Each arm reads one index range in order, so SQLite merges them and sorts nothing.
    const arms = standings.map(
      (_, index) =>
        `select ${RUN} from runs where project = @project ${workflow === undefined ? "" : "and workflow = @workflow"}
         and standing = @${index} and (updated_at, run_id) < (@updatedAt, @runId)`,
    );
    return this.sql<RunRow>(
      `${arms.join(" union all ")} order by updatedAt desc, runId desc limit +@limit`,
    ).all({
      ...standings,
      ...{ project, workflow, updatedAt, runId, limit },
    });
  }

  projects(): string[] {
    // One seek for each project, however many runs it has.
    return this.sql<string>(
      `with recursive found(name) as (
         select min(project) from runs
         union all select (select min(project) from runs where project > name) from found where name is not null
       ) select name from found where name is not null`,
    )
      .pluck()
      .all();
  }

  /** `secure_delete` is not enough: rows that SQLite moves between pages leave copies behind. */
  scrub(): void {
    this.db.exec("vacuum");
    const [checkpoint] = this.db.pragma("wal_checkpoint(truncate)") as { busy: number }[];
    if (checkpoint?.busy)
      throw Object.assign(new Error("a reader is holding the WAL"), { code: "SQLITE_BUSY" });
  }

  owners(): string[] {
    return this.sql<string>("select distinct owner from runs where owner is not null").pluck().all();
  }

  ownedBy(node: string): string[] {
    return this.sql<string>("select run_id from runs where owner = ?").pluck().all(node);
  }

  get(ids: RecordId[]): (StoredRecord | undefined)[] {
    const one = this.sql<StoredRecord>(`select ${RECORD} from records where space = ? and key = ?`);
    return this.transact("begin", () => ids.map(({ space, key }) => one.get(space, key)));
  }

  scan({ space, prefix = "", after, limit }: RecordQuery): StoredRecord[] {
    return this.sql<StoredRecord>(
      `select ${RECORD} from records where space = ? and key >= max(?, ?) and key < ? and key is not ? order by key limit +?`,
    ).all(space, prefix, after ?? "", prefix + LAST, after ?? null, limit);
  }

  scans(queries: RecordQuery[]): StoredRecord[][] {
    return this.transact("begin", () => queries.map((query) => this.scan(query)));
  }

  take(query: TakeQuery): Taken {
    const { now, leaseMs, limit } = query;
    const firstDueAt = () => this.soonest(query, Number.MAX_SAFE_INTEGER, 1)[0]?.dueAt ?? null;
    // Looking needs no write lock, and most looks find nothing.
    const nextDueAt = firstDueAt();
    if (nextDueAt === null || nextDueAt > now) return { records: [], nextDueAt };
    return this.transact("begin immediate", () => {
      const lease = this.sql<StoredRecord>(
        `update records set due_at = ? where rowid = ? returning ${RECORD}`,
      );
      const records = this.soonest(query, now, limit).flatMap(({ id }) => lease.all(now + leaseMs, id));
      return { records, nextDueAt: firstDueAt() };
    });
  }

  private soonest({ spaces, prefix }: TakeQuery, by: number, limit: number) {
    // The plus keeps a search by prefix on the key's index.
    const where = prefix ? "key >= @prefix and key < @end and +due_at <= @by" : "due_at <= @by";
    const due = this.sql<{ id: number; dueAt: number }>(
      `select rowid as id, due_at as dueAt from records where space = @space and ${where} order by ${prefix ? "+" : ""}due_at limit +@limit`,
    );
    return spaces
      .flatMap((space) => due.all({ space, prefix, end: `${prefix}${LAST}`, by, limit }))
      .sort((a, b) => a.dueAt - b.dueAt)
      .slice(0, limit);
  }

  /** Changes whenever another connection commits. */
  dataVersion(): number {
    return this.sql<number>("pragma data_version").pluck().get() as number;
  }
}
