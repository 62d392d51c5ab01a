// Brings a Postgres schema to the current format.
import { StepwellError } from "../../values/errors.ts";
import { checkFormat, noDatabase } from "../errors.ts";
import type { Connections } from "./connections.ts";
import { readingRoutines } from "./reading.ts";
import type { Target } from "./target.ts";
import { writingRoutines } from "./writing.ts";

const MIN_SERVER_VERSION = 14;
const KEY = `text collate "C" not null`;

/** Migration n takes format n to n + 1. Never edit one that has been released. */
const MIGRATIONS = [
  // Times are float8, as they are in JavaScript. Records and runs are rewritten all the time, and most of their
  // rows may be parked or finished, so they are vacuumed by the number of dead rows and not by their share.
  (s: string) => `
  create table ${s}.journal (run_id ${KEY}, seq int not null, text text not null, primary key (run_id, seq));
  create table ${s}.snapshots (run_id ${KEY} primary key, seq int not null, text text not null);
  create table ${s}.runs (
    run_id ${KEY} primary key, project ${KEY}, workflow ${KEY}, standing ${KEY},
    updated_at float8 not null, owner text collate "C"
  ) with (autovacuum_vacuum_scale_factor = 0.01, autovacuum_vacuum_threshold = 20000, vacuum_index_cleanup = on);
  create index runs_by_standing on ${s}.runs (project, standing, updated_at, run_id);
  create index runs_by_workflow on ${s}.runs (project, workflow, standing, updated_at, run_id);
  create index runs_by_owner on ${s}.runs (owner) where owner is not null;
  create table ${s}.records (
    space ${KEY}, key ${KEY}, version text not null, due_at float8, value text not null, primary key (space, key)
  ) with (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0,
    vacuum_index_cleanup = on, vacuum_truncate = off
  );
  create index records_by_due on ${s}.records (space, due_at) where due_at is not null;
  if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)) then
    alter table ${s}.journal alter text set compression lz4;
    alter table ${s}.snapshots alter text set compression lz4;
    alter table ${s}.records alter value set compression lz4;
  end if;`,
];

/** Raise it with any change to the routines. They keep their signatures, so nodes of every release can call them. */
const ROUTINES = 3;

const routinesOf = (s: string) =>
  `coalesce(obj_description(to_regclass('${s}.stepwell_format'), 'pg_class'), '1')::int`;

const putRoutines = (s: string) => `
  ${writingRoutines(s)}
  ${readingRoutines(s)}
  comment on table ${s}.stepwell_format is '${ROUTINES}';`;

const lockOf = (schemaName: string) => `pg_advisory_xact_lock(hashtextextended('stepwell ${schemaName}', 0))`;

const tablesIn = (schemaName: string) =>
  `select relname from pg_class c join pg_namespace n on n.oid = relnamespace where nspname = '${schemaName}'`;

async function formatOf(connections: Connections, { label, schema, schemaName }: Target): Promise<number> {
  const [[version, encoding, standby, used, ours] = []] = await connections.query(
    `select current_setting('server_version_num')::int / 10000, current_setting('server_encoding'), pg_is_in_recovery(),
       exists (${tablesIn(schemaName)}), 'stepwell_format' in (${tablesIn(schemaName)})`,
  );
  const unfit = (why: string) => new StepwellError("store_failed", `The database ${label} ${why}.`);
  if (Number(version) < MIN_SERVER_VERSION)
    throw unfit(`is on Postgres ${version}. Use ${MIN_SERVER_VERSION} or later`);
  if (encoding !== "UTF8")
    throw unfit(`has the encoding ${encoding}. Use a database made with ENCODING 'UTF8'`);
  if (standby === "t") throw unfit("is a read-only standby. Connect to the primary");
  if (used === "f") return 0;
  if (ours === "f") {
    throw new StepwellError(
      "not_a_store",
      `The schema ${schema} of ${label} holds tables that are not Stepwell's, and was left as it is. Give Stepwell a schema of its own with the schema option, or ?schema= in the URL.`,
    );
  }
  const format = Number((await connections.query(`select format from ${schema}.stepwell_format`))[0]?.[0]);
  checkFormat(label, format);
  return format;
}

/** A user who does not own them goes on with those that are there. */
async function renewRoutines(connections: Connections, { schema, schemaName }: Target): Promise<void> {
  await connections.query(`
    set transaction isolation level read committed;
    do $renewal$ begin
      if ${routinesOf(schema)} >= ${ROUTINES} then return; end if;
      perform ${lockOf(schemaName)};
      if ${routinesOf(schema)} < ${ROUTINES} then ${putRoutines(schema)} end if;
    exception when insufficient_privilege then null;
    end $renewal$`);
}

/** One message and one transaction, so its lock can outlive neither a frozen node nor a pooler's session. */
export async function migrate(connections: Connections, target: Target, create: boolean): Promise<void> {
  const found = await formatOf(connections, target);
  if (found === MIGRATIONS.length) return create ? renewRoutines(connections, target) : undefined;
  if (found === 0 && !create) throw noDatabase(`${target.label} (schema ${target.schemaName})`);
  const { schema, schemaName } = target;
  const steps = MIGRATIONS.map(
    (migration, format) => `
    if (select format from ${schema}.stepwell_format) = ${format} then
      ${migration(schema)}
      update ${schema}.stepwell_format set format = ${format + 1};
    end if;`,
  );
  await connections.query(`
    set transaction isolation level read committed;
    select ${lockOf(schemaName)};
    do $migration$ begin
      if not exists (select from pg_namespace where nspname = '${schemaName}') then create schema ${schema}; end if;
      if not exists (${tablesIn(schemaName)}) then create table ${schema}.stepwell_format as select 0 as format; end if;
      ${steps.join("")}
      if (select format from ${schema}.stepwell_format) = ${MIGRATIONS.length} and ${routinesOf(schema)} < ${ROUTINES} then
        ${putRoutines(schema)}
      end if;
    end $migration$`);
  // A newer release may have been first.
  await formatOf(connections, target);
}
