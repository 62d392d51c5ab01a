import { setTimeout as sleep } from "node:timers/promises";
import { stateOf } from "../store/postgres/errors.ts";
import type { PgClient, PgPool } from "../store/postgres/types.ts";
import type { Payload } from "../values/codec.ts";
import { endedByBody } from "./transaction-errors.ts";
import type { StepContext } from "./types.ts";

export const ISOLATIONS = ["read committed", "repeatable read", "serializable"] as const;
export type Isolation = (typeof ISOLATIONS)[number];

interface Step {
  runId: string;
  context: StepContext;
  isolation?: Isolation;
}

const ASK_AGAIN_MS = 250;

/** It looks first, so that a role which may not create tables can use one that was made for it. */
const CREATE_TABLE = `do $$ begin
  if to_regclass('stepwell_transactions') is null then
    perform pg_advisory_xact_lock(hashtextextended('stepwell_transactions', 0));
    create table if not exists stepwell_transactions (
      key text primary key, run_id text not null, result text, created_at timestamptz not null default now()
    );
  end if;
end $$`;

const hasTable = new WeakSet<PgPool>();
const ignore = () => {};

/** Lends a connection. An abort closes it, which rolls back and stops the body's later statements. */
async function borrow<T>(
  pool: PgPool,
  signal: AbortSignal,
  use: (client: PgClient) => Promise<T>,
): Promise<T> {
  const client = await pool.connect();
  let held = true;
  const release = (destroy: boolean) => {
    if (held) client.release(destroy);
    held = false;
  };
  const close = () => release(true);
  // A broken connection also fails the next statement, which is where it is reported.
  client.on("error", ignore);
  signal.addEventListener("abort", close);
  try {
    signal.throwIfAborted();
    return await use(client);
  } catch (error) {
    await client.query("rollback").catch(close);
    throw error;
  } finally {
    signal.removeEventListener("abort", close);
    if (held) client.off("error", ignore);
    release(false);
  }
}

/** Begins a transaction that holds the step's key, or gives the result of the one that committed it. */
async function claim(
  client: PgClient,
  { runId, context, isolation }: Step,
  again: boolean,
): Promise<Payload | undefined> {
  const { idempotencyKey: key, attempt } = context;
  const session = `stepwell ${key.replace(/\W/g, "")}`;
  if (again) {
    // An earlier attempt on a frozen or cut-off node would keep its locks for ever.
    await client.query(
      `select pg_terminate_backend(pid) from pg_stat_activity
       where usename = session_user and substring(application_name from $1)::int <= $2`,
      [`^${session} (\\d+)$`, attempt],
    );
  }
  await client.query(`begin ${isolation ? `isolation level ${isolation}` : ""};
    set local application_name = '${session} ${attempt}'`);
  const { rowCount } = await client.query(
    "insert into stepwell_transactions (key, run_id) values ($1, $2) on conflict do nothing",
    [key, runId],
  );
  if (rowCount) return undefined;
  const { rows } = await client.query("select result from stepwell_transactions where key = $1", [key]);
  await client.query("rollback");
  const { result } = rows[0] as { result: Payload | null };
  if (result === null) throw endedByBody();
  return result;
}

/** After a commit that got no answer: the result if it landed. It waits for the database, up to the step's timeout. */
async function resultAfterDoubt(pool: PgPool, step: Step): Promise<Payload | undefined> {
  const { signal } = step.context;
  for (; ; await sleep(ASK_AGAIN_MS, undefined, { signal })) {
    try {
      return await borrow(pool, signal, async (client) => {
        const kept = await claim(client, step, true);
        if (kept === undefined) await client.query("rollback");
        return kept;
      });
    } catch {}
  }
}

/** Gives the result on record for the step, after running `work` if there is none. */
export async function oncePostgres(
  pool: PgPool,
  step: Step,
  work: (client: PgClient) => Promise<Payload>,
): Promise<Payload> {
  const { signal, attempt, idempotencyKey } = step.context;
  let committing = false;
  try {
    return await borrow(pool, signal, async (client) => {
      if (!hasTable.has(pool)) await client.query(CREATE_TABLE);
      hasTable.add(pool);
      const kept = await claim(client, step, attempt > 1);
      if (kept !== undefined) return kept;
      const result = await work(client);
      // The journal is about to say that this is done, so it must be on disk whatever the session prefers.
      const { rowCount } = await client.query(
        `update stepwell_transactions set result = $2 where key = $1 returning
         case current_setting('synchronous_commit') when 'off' then set_config('synchronous_commit', 'on', true) end`,
        [idempotencyKey, result],
      );
      if (!rowCount) throw endedByBody();
      committing = true;
      await client.query("commit");
      return result;
    });
  } catch (error) {
    // A broken constraint or a conflict is a plain refusal.
    const kept =
      committing && !/^(23|40)/.test(stateOf(error) ?? "") ? await resultAfterDoubt(pool, step) : undefined;
    if (kept === undefined) throw error;
    return kept;
  }
}
