// `wf.transaction`: a step whose writes to the user's database commit together with a record of its result.
// An attempt that finds the record returns it, so the writes happen once however often the step is attempted.
import { types } from "node:util";
import { isPool, type PgClient, type PgPool } from "../store/postgres/types.ts";
import { checkChoice, checkFunction, invalid } from "../values/check.ts";
import { decode, encode } from "../values/codec.ts";
import type { ErrorClass } from "../values/error-parts.ts";
import { quote } from "../values/errors.ts";
import { ISOLATIONS, type Isolation, oncePostgres } from "./transaction-postgres.ts";
import { type Sealer, sealResult, unsealResult } from "./transaction-results.ts";
import { isSqlite, onceSqlite, type SqliteDatabase } from "./transaction-sqlite.ts";
import type { StepBody, StepConfig, StepContext, StepOptions } from "./types.ts";

export interface TransactionConfig extends Omit<StepConfig, "effect"> {
  /** On Postgres. Default: the database's own. */
  isolation?: Isolation;
}

export type TransactionDb = PgPool | SqliteDatabase;

/** For a pool, a client of the type that the user's own `pg` gives. */
type Handle<Db> = Db extends PgPool
  ? Db extends { connect(callback: (error: never, client: infer Client, done: never) => void): void }
    ? NonNullable<Client>
    : PgClient
  : Db;

export type TransactionBody<Db, Output> = (
  tx: Handle<Db>,
  context: StepContext,
) => Output | PromiseLike<Output>;

type AnyBody = (tx: unknown, context: StepContext) => unknown;

/** Turns what follows the name in `wf.transaction` into what follows it in `wf.do`. */
export function transactionStep(
  name: string,
  run: Sealer & { errors?: readonly ErrorClass[] },
  [db, ...rest]: unknown[],
): [StepConfig, StepBody<unknown>, StepOptions<never> | undefined] {
  const of = `step ${quote(name)}`;
  if (typeof rest[0] === "function") rest.unshift({});
  const [given, body, options] = rest as [TransactionConfig | undefined, AnyBody, StepOptions<never>?];
  const { isolation, ...config } = given ?? {};
  checkFunction(body, `The body of ${of}`);
  if ("effect" in config)
    throw invalid(
      `The config of ${of} has effect, but a transaction takes effect exactly once. Leave it out.`,
    );
  if (isolation !== undefined) checkChoice(isolation, `isolation of ${of}`, ISOLATIONS);

  // Encoded before the commit, so that a result which cannot be stored undoes the writes.
  const encoded = (value: unknown, { idempotencyKey }: StepContext) =>
    sealResult(run, idempotencyKey, encode(value, `The result of ${of}`, run.errors));
  const decoded = async (stored: string, { idempotencyKey }: StepContext) =>
    decode(await unsealResult(run, idempotencyKey, stored), run.errors);
  if (isPool(db)) {
    const step = async (context: StepContext) => {
      const work = async (client: PgClient) => encoded(await body(client, context), context);
      return decoded(await oncePostgres(db, { runId: run.id, context, isolation }, work), context);
    };
    return [config, step, options];
  }
  if (!isSqlite(db))
    throw invalid(
      `The database of ${of} is ${typeof db === "string" ? "text" : quote(db)}. Give a pg.Pool or a better-sqlite3 Database.`,
    );
  const notSynchronous = () =>
    invalid(
      `The body of ${of} is asynchronous, and a SQLite transaction would end at its first await. Give a plain function.`,
    );
  if (types.isAsyncFunction(body)) throw notSynchronous();
  const step = (context: StepContext) => {
    const work = () => {
      const value = body(db, context);
      if (types.isPromise(value)) throw notSynchronous();
      return encoded(value, context);
    };
    return decoded(onceSqlite(db, context.idempotencyKey, run.id, work), context);
  };
  return [config, step, options];
}
