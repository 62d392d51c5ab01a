// The store's reads, as calls of the routines in reading.ts.
import type {
  Journal,
  JournalQuery,
  RecordId,
  RecordQuery,
  RunQuery,
  RunRow,
  StoredRecord,
} from "../store.ts";
import { floats, ints, texts } from "./arrays.ts";

const MAX_INT = 2 ** 31 - 1;

export type RecordRow = [
  space: string,
  key: string,
  value: string,
  version: string,
  dueAt: string | number | null,
];
type ListRow = [runId: string, workflow: string, standing: string, updatedAt: string, owner: string | null];
type ChunkRow = [place: string, isSnapshot: string, seq: string, text: string];

export function toRecord([space, key, value, version, dueAt]: [...RecordRow, ...unknown[]]): StoredRecord {
  return { space, key, value, version, dueAt: dueAt === null ? null : Number(dueAt) };
}

export const capped = (count: number) => Math.min(count, MAX_INT);

/** A NUL would fail the statement for everyone whose read it carries. No key holds this neighbour of it either. */
const withoutNul = <T>(key: T) => (typeof key === "string" ? key.replaceAll("\0", "\x01") : key);
const keys = (items: (string | undefined)[]) => texts(items.map(withoutNul));

export abstract class Reads {
  protected abstract readonly schema: string;
  protected abstract query<Row = string[]>(text: string, values?: unknown[]): Promise<Row[]>;

  private select<Row = [string]>(routine: string, ...values: unknown[]): Promise<Row[]> {
    const places = values.map((_, index) => `$${index + 1}`);
    return this.query<Row>(`select * from ${this.schema}.${routine}(${places})`, values.map(withoutNul));
  }

  async journals(queries: JournalQuery[]): Promise<Journal[]> {
    const rows = await this.select<ChunkRow>(
      "journals",
      keys(queries.map(({ runId }) => runId)),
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
    return JSON.parse((await this.select("heads", keys(runIds)))[0]?.[0] as string);
  }

  async runs({ project, standings, workflow, after, limit }: RunQuery): Promise<RunRow[]> {
    const before = [after?.updatedAt ?? Infinity, after?.runId ?? ""];
    const rows = await this.select<ListRow>(
      "list",
      project,
      keys(standings),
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

  async projects(): Promise<string[]> {
    return (await this.select("projects")).flat();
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
      keys(ids.map(({ space }) => space)),
      keys(ids.map(({ key }) => key)),
    );
    return rows.map((row) => (row[0] === null ? undefined : toRecord(row as RecordRow)));
  }

  async scan({ space, prefix = "", after, limit }: RecordQuery): Promise<StoredRecord[]> {
    return (await this.select<RecordRow>("scan", space, prefix, after, capped(limit))).map(toRecord);
  }

  async scans(queries: RecordQuery[]): Promise<StoredRecord[][]> {
    const rows = await this.query<[...RecordRow, place: string]>(
      `select c1, c2, c3, c4, c5, place
       from unnest($1::text[], $2::text[], $3::text[], $4::int[]) with ordinality as t (space, prefix, after_key, most, place),
         lateral ${this.schema}.scan(space, prefix, after_key, most) with ordinality as r
       order by place, r.ordinality`,
      [
        keys(queries.map(({ space }) => space)),
        keys(queries.map(({ prefix = "" }) => prefix)),
        keys(queries.map(({ after }) => after)),
        ints(queries.map(({ limit }) => capped(limit))),
      ],
    );
    const pages = queries.map((): StoredRecord[] => []);
    for (const row of rows) pages[Number(row[5]) - 1]?.push(toRecord(row));
    return pages;
  }
}
