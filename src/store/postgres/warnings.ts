// Finds what keeps Postgres from clearing dead rows, which slows every queue that lives in it.
import { quote } from "../../values/errors.ts";
import type { Connections } from "./connections.ts";

export const OLD_SNAPSHOT_MS = 60_000;
/** Only a privileged role sees when another's transaction began, but any sees how many have followed it. */
const OLD_SNAPSHOT_TRANSACTIONS = 100_000;

const HOLDERS = `
  select 'session', pid::text, application_name from pg_stat_activity
  where (datname = current_database() or datname is null) and coalesce(backend_xmin, backend_xid) is not null
    and coalesce(backend_type, '') <> 'autovacuum worker' and pid <> pg_backend_pid()
    and (xact_start < now() - $1 * interval '1 ms' or age(coalesce(backend_xmin, backend_xid)) > $2)
  union all select 'prepared transaction', null, gid from pg_prepared_xacts
  where database = current_database() and prepared < now() - $1 * interval '1 ms'
  union all select 'replication slot', null, slot_name from pg_replication_slots where age(xmin) > $2`;

export async function oldSnapshots(connections: Connections, olderThanMs: number): Promise<string[]> {
  const holders = await connections.query(HOLDERS, [olderThanMs, OLD_SNAPSHOT_TRANSACTIONS]);
  return holders.map(
    ([kind, pid, name]) =>
      `The ${kind} ${pid ? `${pid} of ` : ""}${quote(name)} holds an old snapshot, so Postgres cannot clear dead rows and runs slow down. End it${pid ? ` (select pg_terminate_backend(${pid}))` : ""}; speed returns with the next vacuum.`,
  );
}
