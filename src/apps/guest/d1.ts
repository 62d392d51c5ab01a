// env.DB: the API of Cloudflare's D1, on a SQLite file.
import Database from "better-sqlite3";
import { argumentsOf, type Prepared, statementsIn } from "./statements.ts";

type Row = Record<string, unknown>;

interface Outcome {
  columns: string[];
  rows: unknown[][];
  meta: Row;
}

type Counters = [changes: number, lastRowId: number, bytes: number, schemaVersion: number];

const NO_STATEMENTS = "No SQL statements detected.";
const STATEMENTS_KEPT = 200;

function failure(prefix: string, thrown: unknown): Error {
  const { message, code } = thrown as { message: string; code?: string };
  const primary = code?.startsWith("SQLITE_") ? code.split("_", 2).join("_") : undefined;
  const codes = primary && `: ${primary}${primary === code ? "" : ` (extended: ${code})`}`;
  const cause = new Error(message + (codes ?? ""));
  return new Error(`${prefix}: ${cause.message}`, { cause });
}

function toSqlite(value: unknown): unknown {
  if (value === null || typeof value === "string") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : null;
  if (typeof value === "boolean") return Number(value);
  if (value instanceof ArrayBuffer) return Buffer.from(value.slice(0));
  if (ArrayBuffer.isView(value)) return Buffer.from(value as Uint8Array);
  if (Array.isArray(value) && value.every((byte) => typeof byte === "number" && byte >= 0 && byte < 256))
    return Buffer.from(value);
  throw new Error(`D1_TYPE_ERROR: Type '${typeof value}' not supported for value '${value}'`);
}

const fromSqlite = (value: unknown) => (value instanceof Uint8Array ? [...value] : value);

class Connection {
  readonly db: Database.Database;
  readonly check: () => void;
  /** Texts that hold one statement. */
  private readonly prepared = new Map<string, Prepared>();
  private readonly counters: Database.Statement<[], Counters>;

  constructor(file: string, check: () => void) {
    this.db = new Database(file, { fileMustExist: true });
    this.db.pragma("journal_mode = WAL");
    // A step's writes must be on disk before its answer is.
    this.db.pragma("synchronous = FULL");
    this.check = check;
    this.counters = this.db
      .prepare<[], Counters>(
        "select total_changes(), last_insert_rowid(), page_count * page_size, schema_version from pragma_page_count, pragma_page_size, pragma_schema_version",
      )
      .raw();
  }

  /** All or none of what `work` does is kept. */
  atomically<Result>(work: () => Result, prefix = "D1_ERROR"): Result {
    this.check();
    try {
      return this.db.transaction(work).immediate();
    } catch (cause) {
      throw failure(prefix, cause);
    }
  }

  execute(sql: string, values: unknown[]): Outcome {
    const began = performance.now();
    const [before, , , schemaBefore] = this.counters.get() as Counters;
    const { columns, rows } = this.query(sql, values);
    const [after, lastRowId, size, schema] = this.counters.get() as Counters;
    const changes = after - before;
    const meta = {
      ...{ served_by: "stepwell", duration: performance.now() - began, changes, last_row_id: lastRowId },
      changed_db: changes > 0 || schema !== schemaBefore,
      ...{ size_after: size, rows_read: rows.length, rows_written: changes },
    };
    return { columns, rows, meta };
  }

  /** Runs all the text's statements but the last, which alone may have parameters. */
  private lastOf(sql: string): Prepared {
    let isAlone = true;
    for (const statement of statementsIn(this.db, sql)) {
      if (statement.isLast) {
        if (this.prepared.size >= STATEMENTS_KEPT) this.prepared.clear();
        if (isAlone) this.prepared.set(sql, statement);
        return statement;
      }
      if (statement.names.length > 0)
        throw new Error("Of several statements, only the last can have parameters");
      statement.made.run();
      isAlone = false;
    }
    throw new Error(NO_STATEMENTS);
  }

  private query(sql: string, values: unknown[]): Omit<Outcome, "meta"> {
    const statement = this.prepared.get(sql) ?? this.lastOf(sql);
    const { made } = statement;
    const bound = argumentsOf(statement, values);
    if (!made.reader) {
      made.run(...bound);
      return { columns: [], rows: [] };
    }
    const rows = (made.raw().all(...bound) as unknown[][]).map((row) => row.map(fromSqlite));
    return { columns: made.columns().map(({ name }) => name), rows };
  }
}

function resultOf({ columns, rows, meta }: Outcome) {
  const results = rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
  return { success: true, meta, results };
}

/** A session's view of the connection, which notes that it has been used. */
type Runner = Pick<Connection, "atomically" | "execute">;

class D1PreparedStatement {
  readonly #connection: Runner;
  readonly statement: string;
  readonly params: unknown[];

  constructor(connection: Runner, statement: string, params: unknown[] = []) {
    this.#connection = connection;
    this.statement = statement;
    this.params = params;
  }

  bind(...values: unknown[]): D1PreparedStatement {
    return new D1PreparedStatement(this.#connection, this.statement, values.map(toSqlite));
  }

  async all() {
    return resultOf(this.#execute());
  }

  run() {
    return this.all();
  }

  async first(column?: string): Promise<unknown> {
    const [row] = (await this.all()).results;
    if (!row || column === undefined) return row ?? null;
    if (!Object.hasOwn(row, column))
      throw new Error(`D1_COLUMN_NOTFOUND: Column not found (${column})`, {
        cause: new Error("Column not found"),
      });
    return row[column];
  }

  async raw(options?: { columnNames?: boolean }): Promise<unknown[][]> {
    const { columns, rows } = this.#execute();
    return options?.columnNames ? [columns, ...rows] : rows;
  }

  #execute(): Outcome {
    return this.#connection.atomically(() => this.#connection.execute(this.statement, this.params));
  }
}

function queriesOn(connection: Runner) {
  return {
    prepare: (sql: string) => new D1PreparedStatement(connection, sql),

    async batch(statements: D1PreparedStatement[]) {
      return connection.atomically(() => {
        if (statements.length === 0) throw new Error(NO_STATEMENTS);
        return statements.map(({ statement, params }) => resultOf(connection.execute(statement, params)));
      });
    },
  };
}

/** There is no replica to fall behind, so every session sees every write, and a bookmark holds nothing back. */
function sessionOn(connection: Connection, from = "") {
  let bookmark = /^(first-primary|first-unconstrained|)$/.test(from.trim()) ? null : from.trim();
  const noting: Runner = {
    atomically: (work) => connection.atomically(work),
    execute(sql, values) {
      const outcome = connection.execute(sql, values);
      // D1's bookmarks sort from oldest to newest.
      bookmark = Date.now().toString(16).padStart(16, "0");
      return outcome;
    },
  };
  return { ...queriesOn(noting), getBookmark: () => bookmark };
}

/** `check` is called before each use, and throws when the caller may no longer write. */
export function openD1(file: string, check: () => void = () => {}) {
  const connection = new Connection(file, check);
  return {
    ...queriesOn(connection),
    withSession: (constraintOrBookmark?: string | null) => sessionOn(connection, constraintOrBookmark ?? ""),

    /** As in D1, a line is a statement, with or without its semicolon. */
    async exec(sql: string) {
      const began = performance.now();
      let count = 0;
      connection.atomically(() => {
        for (const [index, line] of sql.trim().split("\n").entries()) {
          try {
            for (const { made } of statementsIn(connection.db, line)) made.run();
          } catch (cause) {
            throw failure(`Error in line ${index + 1}: ${line}`, cause);
          }
          if (line.trim()) count++;
        }
        if (count === 0) throw new Error(NO_STATEMENTS);
      }, "D1_EXEC_ERROR");
      return { count, duration: performance.now() - began };
    },
  };
}
