// The store as seen from inside a transaction of the user's. Reads go through it too, so that it sees its own starts.
import type pg from "pg";
import { invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import type { Write } from "../store.ts";
import { RAW } from "./connections.ts";
import { stateOf } from "./errors.ts";
import { Reads } from "./reads.ts";
import type { Target } from "./target.ts";
import { isPool } from "./types.ts";
import { outcomesOf, WRITE_PLACES, writeArguments } from "./writing.ts";

const NO_SUCH_SCHEMA = "3F000";

export class Within extends Reads {
  protected readonly schema: string;
  private readonly target: Target;
  private readonly client: pg.ClientBase;

  constructor(target: Target, client: unknown) {
    super();
    if (isPool(client) || typeof (client as pg.ClientBase | undefined)?.query !== "function") {
      throw invalid(
        `transaction is ${isPool(client) ? "a pool" : quote(client)}. Give the pg client on which BEGIN was run.`,
      );
    }
    this.schema = target.schema;
    this.target = target;
    this.client = client as pg.ClientBase;
  }

  /** Errors stay `pg`'s own, since it is the caller who rolls back and tries again. */
  protected async query<Row = string[]>(text: string, values?: unknown[]): Promise<Row[]> {
    try {
      return (await this.client.query({ text, values, ...RAW } as pg.QueryConfig)).rows;
    } catch (error) {
      if (stateOf(error) !== NO_SUCH_SCHEMA) throw error;
      throw invalid(
        `transaction is on another database than the engine. Give a client of ${this.target.label}.`,
      );
    }
  }

  /** Postgres sends the hint when the transaction commits, to this process too. */
  async commit(writes: Write[]): Promise<boolean[]> {
    const text = `select ${this.schema}.write(${WRITE_PLACES}, true), pg_notify('${this.target.schemaName}', '')`;
    return outcomesOf((await this.query(text, writeArguments(writes)))[0]?.[0] as string, writes.length);
  }
}
