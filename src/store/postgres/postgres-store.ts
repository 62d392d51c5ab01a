import type { Heartbeat, Store, Taken, TakeQuery, Write } from "../store.ts";
import { texts } from "./arrays.ts";
import { startBeats } from "./beats.ts";
import { Connections } from "./connections.ts";
import { explainAtOpen } from "./errors.ts";
import { Hints } from "./hints.ts";
import { capped, Reads, type RecordRow, toRecord } from "./reads.ts";
import { migrate } from "./schema.ts";
import { type Target, targetOf } from "./target.ts";
import type { PgPool } from "./types.ts";
import { OLD_SNAPSHOT_MS, oldSnapshots } from "./warnings.ts";
import { Within } from "./within.ts";
import { NOW_MS, outcomesOf, WRITE_PLACES, writeArguments } from "./writing.ts";

const CLOCK_CHECK_MS = 5000;

export class PostgresStore extends Reads implements Store {
  readonly label: string;
  clockOffsetMs = 0;
  protected readonly schema: string;
  private readonly target: Target;
  private readonly connections: Connections;
  private readonly hints: Hints;
  private readonly stops: (() => unknown)[] = [];

  static async open(db: string | PgPool, schema?: string, create = true): Promise<PostgresStore> {
    const store = new PostgresStore(targetOf(db, schema));
    try {
      await migrate(store.connections, store.target, create);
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
    super();
    this.label = target.label;
    this.schema = target.schema;
    this.target = target;
    this.connections = new Connections(target);
    this.hints = new Hints(target, this.connections);
  }

  /** The offset moves only as far as a reading proves it wrong, so a slow answer never shakes the clock. */
  private async checkClock(): Promise<void> {
    const asked = Date.now();
    const there = Number((await this.query(`select ${NOW_MS}`))[0]?.[0]);
    this.clockOffsetMs = Math.min(Math.max(this.clockOffsetMs, there - Date.now()), there - asked);
  }

  protected query<Row = string[]>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.connections.query<Row>(text, values);
  }

  private async call(routine: string, values: unknown[]): Promise<string> {
    return (await this.query(`call ${this.schema}.${routine}`, values))[0]?.[0] as string;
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

  warnings(olderThanMs = OLD_SNAPSHOT_MS): Promise<string[]> {
    return oldSnapshots(this.connections, olderThanMs);
  }

  within(transaction: unknown): Within {
    return new Within(this.target, transaction);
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
