// The parts of `pg` that users hand over, by shape, so that Stepwell's types need neither `pg` nor its typings.

/** A `pg.Client`, or a client taken from a pool. */
export interface PgClient {
  query(
    text: string,
    values?: unknown[],
  ): Promise<{ rows: unknown[]; rowCount: number | null; command: string }>;
}

interface PgPoolClient extends PgClient {
  release(destroy?: boolean): void;
  on(event: "error", listener: () => void): unknown;
  off(event: "error", listener: () => void): unknown;
}

/** A `pg.Pool`. */
export interface PgPool {
  readonly totalCount: number;
  connect(): Promise<PgPoolClient>;
}

export function isPool(db: unknown): db is PgPool {
  return typeof db === "object" && db !== null && "totalCount" in db && "connect" in db;
}
