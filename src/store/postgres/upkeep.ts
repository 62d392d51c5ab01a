// Backing up and examining a Postgres store.
import { execFile } from "node:child_process";
import { chmodSync, statfsSync } from "node:fs";
import { promisify } from "node:util";
import pg from "pg";
import { StepwellError } from "../../values/errors.ts";
import { type Finding, finding, formatFinding, growthFinding } from "../upkeep.ts";
import { targetOf } from "./target.ts";

/** `pg_dump` reads one snapshot, so the copy is of one moment and holds up no writer. */
export async function dump(db: string, to: string): Promise<void> {
  const { schemaName, config } = targetOf(db);
  // The password goes by the environment, since any user can read a command line.
  const { password } = new pg.Client(config);
  const url = new URL(db.trim());
  url.password = "";
  for (const name of ["schema", "password"]) url.searchParams.delete(name);
  const args = [
    "--format=custom",
    "--no-owner",
    "--no-privileges",
    "--no-password",
    `--schema=${schemaName}`,
    `--file=${to}`,
    url.href,
  ];
  await promisify(execFile)("pg_dump", args, {
    env: { ...process.env, PGPASSWORD: password ?? undefined },
  }).catch((error) => {
    const cause =
      error.code === "ENOENT"
        ? "pg_dump is not on the PATH. Install the Postgres client of the server's version or later."
        : error.stderr;
    throw new StepwellError("store_failed", `The backup failed: ${cause}`);
  });
  chmodSync(to, 0o600);
}

interface Facts {
  unsafe: string[];
  orphans: number;
  readers: string[];
  bytes: number;
  since: number | null;
  /** Null unless the server sees the connection as local, and the role may read the setting. */
  folder: string | null;
}

const LOCAL_HOST = /^(\/|localhost$|127\.|\[?::1\]?$)/;

/** SQL has no way to ask this, so it is known only of a server on this machine. */
function freeBytesIn(folder: string): number | undefined {
  try {
    const { bavail, bsize } = statfsSync(folder);
    return bavail * bsize;
  } catch {
    return undefined;
  }
}

export async function examineServer(db: string, freeBytes?: number): Promise<Finding[]> {
  const { schema, schemaName, config } = targetOf(db);
  const client = new pg.Client(config);
  await client.connect();
  const { rows } = await client
    .query<Facts>(
      `select
         array(select name from pg_settings where name in ('fsync', 'full_page_writes') and setting = 'off') as unsafe,
         (select count(*)::int from ${schema}.runs r
          where not exists (select from ${schema}.journal j where j.run_id = r.run_id and j.seq = 0)) as orphans,
         array(select table_name::text from information_schema.table_privileges
               where table_schema = $1 and grantee = 'PUBLIC' group by 1) as readers,
         (select sum(pg_total_relation_size(oid))::float8 from pg_class where relnamespace = $1::text::regnamespace and relkind = 'r') as bytes,
         (select updated_at::float8 from ${schema}.runs order by run_id limit 1) as since,
         (select setting from pg_settings where name = 'data_directory'
          and inet_client_addr() is not distinct from inet_server_addr()) as folder`,
      [schemaName],
    )
    .finally(() => client.end());
  const { unsafe, orphans, readers, bytes, since, folder } = rows[0] as Facts;
  const seenBytes = folder && LOCAL_HOST.test(client.host) ? freeBytesIn(folder) : undefined;
  return [
    orphans > 0
      ? finding("integrity", `${orphans} runs have no journal.`, "Restore the store from a backup.")
      : finding("integrity", "Every run has its journal."),
    formatFinding(),
    unsafe.length > 0
      ? finding(
          "durability",
          `The server has ${unsafe.join(" and ")} off.`,
          "Turn that on in postgresql.conf, or a power cut can lose acknowledged runs.",
        )
      : finding("durability", "fsync and full_page_writes are on, and every commit is synchronous."),
    readers.length > 0
      ? finding(
          "permissions",
          `Every role has rights on ${readers.join(", ")}.`,
          `Run: revoke all on all tables in schema ${schema} from public`,
        )
      : finding("permissions", "No table is granted to every role."),
    growthFinding(bytes, since, freeBytes ?? seenBytes),
  ];
}
