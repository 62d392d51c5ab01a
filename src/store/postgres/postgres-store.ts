import type {
  Heartbeat,
  Journal,
  JournalQuery,
  RecordId,
  RecordQuery,
  RunQuery,
  RunRow,
  Store,
  StoredRecord,
  Taken,
  TakeQuery,
  Write,
} from "../store.ts";
import { floats, ints, texts } from "./arrays.ts";
import { startBeats } from "./beats.ts";
import { Connections } from "./connections.ts";
import { explainAtOpen } from "./errors.ts";
import { Hints } from "./hints.ts";
import { migrate } from "./schema.ts";
import { type Target, targetOf } from "./target.ts";
import type { PgPool } from "./types.ts";
import { NOW_MS, outcomesOf, WRITE_PLACES, writeArguments } from "./writing.ts";

const CLOCK_CHECK_MS = 5000;
const MAX_INT = 2 ** 31 - 1;

type RecordRow = [space: string, key: string, value: string, version: string, dueAt: string | number | null];
type ListRow = [runId: string, workflow: string, standing: string, updatedAt: string, owner: string | null];
type ChunkRow = [place: string, isSnapshot: string, seq: string, text: string];

function toRecord([space, key, value, version, dueAt]: RecordRow): StoredRecord {
  return { space, key, value, version, dueAt: dueAt === null ? null : Number(dueAt) };
}

const capped = (count: number) => Math.min(count, MAX_INT);

export class PostgresStore implements Store {
  readonly label: string;
  clockOffsetMs = 0;
  private readonly target: Target;
  private readonly connections: Connections;
  private readonly hints: Hints;
  private readonly stops: (() => unknown)[] = [];

  static async open(db: string | PgPool, schema?: string): Promise<PostgresStore> {
    const store = new PostgresStore(targetOf(db, schema));
    try {
      await migrate(store.connections, store.target);
      await store.checkClock();
    } catch (error) {
      await store.close();
      throw explainAtOpen(error, store.label);
    }
    const timer = setInterval(() => store.checkClock().catch(() => {}), CLOCK_CHECK_MS).unref();
    store.stops.push(() => clearInterval(timer));
    return store;
  }

  private constructor(target: Target) {
    this.label = target.label;
    this.target = target;
    this.connections = new Connections(target);
    this.hints = new Hints(target, this.connections);
  }

  /** The offset moves only as far as a reading proves it wrong, so a slow answer never shakes the clock. */
  private async checkClock(): Promise<void> {
    const asked = Date.now();
    const there = Number((await this.connections.query(`select ${NOW_MS}`))[0]?.[0]);
    this.clockOffsetMs = Math.min(Math.max(this.clockOffsetMs, there - Date.now()), there - asked);
  }

  private select<Row = [string]>(routine: string, ...values: unknown[]): Promise<Row[]> {
    const places = values.map((_, index) => `$${index + 1}`);
    return this.connections.query<Row>(`select * from ${this.target.schema}.${routine}(${places})`, values);
  }

  private async call(routine: string, values: unknown[]): Promise<string> {
    return (await this.connections.query(`call ${this.target.schema}.${routine}`, values))[0]?.[0] as string;
  }

  async commit(writes: Write[]): Promise<boolean[]> {
    const landed = outcomesOf(
      await this.call(`commit_writes(${WRITE_PLACES})`, writeArguments(writes)),
      writes.length,
    );
    if (
      writes.some(
        ({ run, records }, index) => landed[index] && (run?.text !== undefined || records.length > 0),
      )
    )
      this.hints.send();
    return landed;
  }

  async journals(queries: JournalQuery[]): Promise<Journal[]> {
    const rows = await this.select<ChunkRow>(
      "journals",
      texts(queries.map(({ runId }) => runId)),
      ints(queries.map(({ from }) => from && capped(from))),
      floats(queries.map(({ maxLength }) => maxLength)),
    );
    const journals = queries.map((): Journal => ({ chunks: [] }));
    const room = queries.map(({ maxLength = Infinity }) => maxLength);
    for (const [place, isSnapshot, seq, text] of rows) {
      const index = Number(place) - 1;
      const journal = journals[index] as Journal;
      const left = room[index] as number;
      if (isSnapshot === "t") journal.snapshot = { seq: Number(seq), text };
      // Postgres counts a surrogate pair as one, and so may have gone further.
      else if (left >= 0) {
        journal.chunks.push({ seq: Number(seq), text });
        room[index] = left - text.length;
      }
    }
    return journals;
  }

  async heads(runIds: string[]): Promise<number[]> {
    return JSON.parse((await this.select("heads", texts(runIds)))[0]?.[0] as string);
  }

  async runs({ project, standings, workflow, after, limit }: RunQuery): Promise<RunRow[]> {
    const before = [after?.updatedAt ?? Infinity, after?.runId ?? ""];
    const rows = await this.select<ListRow>(
      "list",
      project,
      texts(standings),
      workflow,
      ...before,
      capped(limit),
    );
    return rows.map(([runId, workflow, standing, updatedAt, owner]) => ({
      runId,
      project,
      workflow,
      standing,
      updatedAt: Number(updatedAt),
      owner,
    }));
  }

  async owners(): Promise<string[]> {
    return (await this.select("owners")).flat();
  }

  async ownedBy(node: string): Promise<string[]> {
    return (await this.select("owned_by", node)).flat();
  }

  async get(ids: RecordId[]): Promise<(StoredRecord | undefined)[]> {
    const rows = await this.select<RecordRow | null[]>(
      "get",
      texts(ids.map(({ space }) => space)),
      texts(ids.map(({ key }) => key)),
    );
    return rows.map((row) => (row[0] === null ? undefined : toRecord(row as RecordRow)));
  }

  async scan({ space, prefix = "", after, limit }: RecordQuery): Promise<StoredRecord[]> {
    return (await this.select<RecordRow>("scan", space, prefix, after, capped(limit))).map(toRecord);
  }

  async take({ spaces, prefix = "", now, leaseMs, limit }: TakeQuery): Promise<Taken> {
    const taken = await this.call("take($1, $2, $3, $4, $5)", [
      texts(spaces),
      prefix,
      now,
      now + leaseMs,
      capped(limit),
    ]);
    const [rows, nextDueAt] = JSON.parse(taken) as [RecordRow[], number | null];
    return { records: rows.map(toRecord), nextDueAt };
  }

  async keepAlive(heartbeat: Heartbeat): Promise<void> {
    this.stops.push(await startBeats(this.target, heartbeat));
  }

  onChange(listener: () => void): void {
    this.hints.listen(listener);
  }

  async close(): Promise<void> {
    await Promise.all([...this.stops.splice(0).map((stop) => stop()), this.hints.close()]);
    await this.connections.close();
  }
}
