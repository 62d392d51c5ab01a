// The parts of `pg` that users hand over, by shape, so that Stepwell's types need neither `pg` nor its typings.

/** A `pg.Client`, or a client taken from a pool. */
export interface PgClient {
  query(
    text: string,
    values?: unknown[],
  ): Promise<{ rows: unknown[]; rowCount: number | null; command: string }>;
}

/** A `pg.Pool`. */
export interface PgPool {
  readonly totalCount: number;
  connect(): Promise<PgClient & { release(destroy?: boolean): void }>;
}

export function isPool(db: unknown): db is PgPool {
  return typeof db === "object" && db !== null && "totalCount" in db && "connect" in db;
}
