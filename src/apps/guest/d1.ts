// env.DB: the API of Cloudflare's D1, on a SQLite file.
import Database from "better-sqlite3";

type Row = Record<string, unknown>;

interface Outcome {
  columns: string[];
  rows: unknown[][];
  meta: Row;
}

const STATEMENTS_KEPT = 200;
/** Strings, quoted names and comments, in which a question mark or a semicolon means nothing; then those two. */
const TOKENS = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--.*|\/\*[\s\S]*?\*\/|\?\d*|;/g;

function failure(prefix: string, cause: unknown): Error {
  const { message, code } = cause as { message: string; code?: string };
  const suffix = code?.startsWith("SQLITE_") ? `: ${code.split("_", 2).join("_")}` : "";
  return new Error(`${prefix}: ${message}${suffix}`, { cause });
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

/** The driver binds `?2` only by name, so each parameter becomes a plain one, and `order` says which value it takes. */
function numbered(sql: string): { text: string; order: number[]; count: number } {
  const order: number[] = [];
  let count = 0;
  const text = sql.replace(TOKENS, (token) => {
    if (token[0] !== "?") return token;
    const number = token === "?" ? count + 1 : Number(token.slice(1));
    count = Math.max(count, number);
    order.push(number - 1);
    return "?";
  });
  return { text, order, count };
}

class Connection {
  readonly db: Database.Database;
  readonly check: () => void;
  private readonly prepared = new Map<string, ReturnType<typeof numbered> & { made: Database.Statement }>();
  private readonly counters: Database.Statement<[], [number, number, number]>;

  constructor(file: string, check: () => void) {
    this.db = new Database(file, { fileMustExist: true });
    this.db.pragma("journal_mode = WAL");
    // A step's writes must be on disk before its answer is.
    this.db.pragma("synchronous = FULL");
    this.check = check;
    this.counters = this.db
      .prepare<[], [number, number, number]>(
        "select total_changes(), last_insert_rowid(), page_count * page_size from pragma_page_count, pragma_page_size",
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
    const [before] = this.counters.get() as number[];
    const { columns, rows } = this.query(sql, values);
    const [after, lastRowId, size] = this.counters.get() as number[];
    const changes = (after as number) - (before as number);
    const meta = {
      ...{ served_by: "stepwell", duration: performance.now() - began, changes, last_row_id: lastRowId },
      ...{ changed_db: changes > 0, size_after: size, rows_read: rows.length, rows_written: changes },
    };
    return { columns, rows, meta };
  }

  /** The driver prepares one statement, where D1 takes several and binds the last. Gives what is left. */
  private runFirstOfSeveral(sql: string): string {
    for (const { 0: token, index } of sql.matchAll(TOKENS)) {
      if (token !== ";") continue;
      const rest = sql.slice(index + 1);
      if (/^[\s;]*$/.test(rest.replace(/--.*|\/\*[\s\S]*?\*\//g, ""))) break;
      try {
        this.db.prepare(sql.slice(0, index)).run();
        return rest;
      } catch (error) {
        // A trigger's body has semicolons of its own.
        if ((error as Error).message !== "incomplete input") throw error;
      }
    }
    return sql;
  }

  private query(sql: string, values: unknown[]): Omit<Outcome, "meta"> {
    // A transaction left open would hold back every later write from the disk.
    if (/^\s*(begin|commit|end|rollback|savepoint|release)\b/i.test(sql))
      throw new Error("A statement cannot open or close a transaction. Use batch()");
    let known = this.prepared.get(sql);
    if (!known) {
      const rest = this.runFirstOfSeveral(sql);
      if (rest !== sql) return this.query(rest, values);
      const parsed = numbered(sql);
      known = { ...parsed, made: this.db.prepare(parsed.text) };
      if (this.prepared.size >= STATEMENTS_KEPT) this.prepared.clear();
      this.prepared.set(sql, known);
    }
    const { made, order, count } = known;
    if (values.length !== count) throw new Error("Wrong number of parameter bindings for SQL query.");
    const bound = order.map((index) => values[index]);
    if (!made.reader) {
      made.run(bound);
      return { columns: [], rows: [] };
    }
    const rows = (made.raw().all(bound) as unknown[][]).map((row) => row.map(fromSqlite));
    return { columns: made.columns().map(({ name }) => name), rows };
  }
}

function resultOf({ columns, rows, meta }: Outcome) {
  const results = rows.map((row) => Object.fromEntries(columns.map((name, index) => [name, row[index]])));
  return { success: true, meta, results };
}

class D1PreparedStatement {
  readonly #connection: Connection;
  readonly statement: string;
  readonly params: unknown[];

  constructor(connection: Connection, statement: string, params: unknown[] = []) {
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
    if (!Object.hasOwn(row, column)) throw new Error(`D1_COLUMN_NOTFOUND: Column not found (${column})`);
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

/** `check` is called before each use, and throws when the caller may no longer write. */
export function openD1(file: string, check: () => void = () => {}) {
  const connection = new Connection(file, check);
  return {
    prepare: (sql: string) => new D1PreparedStatement(connection, sql),

    async batch(statements: D1PreparedStatement[]) {
      return connection.atomically(() => {
        if (statements.length === 0) throw new Error("No SQL statements detected.");
        return statements.map(({ statement, params }) => resultOf(connection.execute(statement, params)));
      });
    },

    /** As in D1, a line is a statement, with or without its semicolon. */
    async exec(sql: string) {
      const began = performance.now();
      const lines = sql.trim().split("\n");
      connection.atomically(() => {
        for (const [index, line] of lines.entries()) {
          try {
            connection.db.exec(line);
          } catch (cause) {
            throw failure(`Error in line ${index + 1}: ${line}`, cause);
          }
        }
      }, "D1_EXEC_ERROR");
      return { count: lines.length, duration: performance.now() - began };
    },
  };
}
