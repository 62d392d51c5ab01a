// The routines that write. They are PL/pgSQL because a session keeps their plans even behind a pooler,
// and because a procedure commits before it answers, so a frozen caller holds no lock.
import type { Write } from "../store.ts";
import { floats, ints, texts } from "./arrays.ts";

/**
 * A plan is made once, perhaps while the tables are empty, so it must be the one that suits them full. For the
 * same reason no routine joins to a table, which a plan for a few rows would read whole: it looks each row up.
 */
export const PLANNED = `language plpgsql
  set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
  set enable_hashjoin = off set enable_mergejoin = off set jit = off set extra_float_digits = 1`;

/** Statistics from a nearly empty table would have a whole space read by its keys, and sorted. */
const BY_DUE = `${PLANNED} set enable_sort = off`;

export const NOW_MS = "floor(extract(epoch from clock_timestamp()) * 1000)::float8";

/** Sorts after every key that follows a prefix. */
export const LAST = "repeat(chr(1114111), 2)";

/** Whatever the database's defaults: each statement sees what it waited for, and a commit is on disk. */
const BEGIN = `
  if current_setting('transaction_isolation') <> 'read committed' then
    commit;
    set transaction isolation level read committed;
  end if;
  if current_setting('synchronous_commit') not in ('on', 'remote_apply') then
    set local synchronous_commit = on;
  end if;
  set local lock_timeout = '5s';`;

/** A write's `w` is its place in the batch. For `expects`, null is no guard and '' is a guard on absence. */
const WRITE_PARAMETERS = `total int,
  run_ws int[], run_ids text[], seqs int[], chunks text[], removal_ws int[], removal_ids text[],
  row_ws int[], row_ids text[], projects text[], workflows text[], standings text[], updates float8[], owners text[],
  snapshot_ws int[], snapshot_ids text[], snapshot_seqs int[], states text[],
  record_ws int[], spaces text[], keys text[], versions text[], dues float8[], contents text[], expects text[]`;

const WRITE_NAMES = WRITE_PARAMETERS.split(",").map((parameter) => parameter.trim().split(" ")[0]);
export const WRITE_PLACES = WRITE_NAMES.map((_, index) => `$${index + 1}`).join(",");

export function writeArguments(writes: Write[]): unknown[] {
  const runs = [];
  const removals = [];
  const rows = [];
  const snapshots = [];
  const changes = [];
  let w = 0;
  for (const { token, run, records } of writes) {
    w++;
    if (run) runs.push({ w, run });
    if (run?.remove) removals.push({ w, run });
    if (run?.row) rows.push({ w, row: run.row });
    if (run?.snapshot) snapshots.push({ w, runId: run.runId, ...run.snapshot });
    for (const record of records) changes.push({ w, token, record });
  }
  const group = <Item extends { w: number }>(items: Item[], ...columns: ((items: Item[]) => Buffer)[]) =>
    items.length === 0
      ? Array(columns.length + 1).fill(null)
      : [ints(items.map(({ w }) => w)), ...columns.map((column) => column(items))];
  return [
    writes.length,
    ...group(
      runs,
      (all) => texts(all.map(({ run }) => run.runId)),
      (all) => ints(all.map(({ run }) => run.seq)),
      (all) => texts(all.map(({ run }) => run.text)),
    ),
    ...group(removals, (all) => texts(all.map(({ run }) => run.runId))),
    ...group(
      rows,
      (all) => texts(all.map(({ row }) => row.runId)),
      (all) => texts(all.map(({ row }) => row.project)),
      (all) => texts(all.map(({ row }) => row.workflow)),
      (all) => texts(all.map(({ row }) => row.standing)),
      (all) => floats(all.map(({ row }) => row.updatedAt)),
      (all) => texts(all.map(({ row }) => row.owner)),
    ),
    ...group(
      snapshots,
      (all) => texts(all.map(({ runId }) => runId)),
      (all) => ints(all.map(({ seq }) => seq)),
      (all) => texts(all.map(({ text }) => text)),
    ),
    ...group(
      changes,
      (all) => texts(all.map(({ record }) => record.space)),
      (all) => texts(all.map(({ record }) => record.key)),
      (all) => texts(all.map(({ token }) => token)),
      (all) => floats(all.map(({ record }) => record.dueAt)),
      (all) => texts(all.map(({ record }) => record.value)),
      (all) => texts(all.map(({ record }) => (record.expect === null ? "" : record.expect))),
    ),
  ];
}

/** Reads the `{t,f,…}` that `write` gives. */
export function outcomesOf(landed: string, count: number): boolean[] {
  return Array.from({ length: count }, (_, index) => landed[2 * index + 1] === "t");
}

/**
 * Flags a record that a user's transaction is making. It may stay open for long, so a write that needs the record
 * to be missing is refused, to be tried again, and its batch does not wait. Keys share flags, to bound the locks.
 */
const flag = (s: string) => `hashtext('${s}' || space), hashtext(key) & 1023`;

// Lock order: journal chunks by run, then records by space and key. A run's row and snapshot are written only
// under its chunk. What does not exist cannot be locked, so a fence that is only checked, and a missing record,
// get a stand-in row that is gone again before the commit. A record's stand-in has the version ''.
export const writingRoutines = (s: string) => `
create or replace function ${s}.write(${WRITE_PARAMETERS}, for_user boolean) returns boolean[] ${PLANNED} as $$
declare
  landed boolean[] := array_fill(true, array[total]);
  fenced boolean[];
  refused int[];
  place int;
  guarded boolean := cardinality(array_remove(expects, null)) > 0;
begin
  if run_ws is not null then
    with added as (
      insert into ${s}.journal
      select run_id, seq, coalesce(chunk, '') from unnest(run_ids, seqs, chunks) as t (run_id, seq, chunk)
      order by run_id collate "C" on conflict do nothing returning run_id
    )
    select array(select w from unnest(run_ws, run_ids) as t (w, run_id) where run_id not in (select run_id from added))
    into refused;
    foreach place in array refused loop landed[place] := false; end loop;
  end if;
  fenced := landed;

  -- A statement of its own, so that it sees a removal which the insert above waited for.
  if 0 < any(seqs) then
    refused := array(
      select w from unnest(run_ws, run_ids, seqs) as t (w, run_id, seq)
      where seq > 0 and (select true from ${s}.journal j where j.run_id = t.run_id and j.seq = 0) is null);
    foreach place in array refused loop landed[place] := false; end loop;
  end if;

  if guarded then
    if for_user then
      perform pg_try_advisory_xact_lock(${flag(s)}) from unnest(spaces, keys, expects) as t (space, key, expect)
      where expect = '';
    else
      refused := array(
        select w from unnest(record_ws, spaces, keys, expects) as t (w, space, key, expect)
        where case when expect is distinct from '' then false
          when pg_try_advisory_lock_shared(${flag(s)}) then not pg_advisory_unlock_shared(${flag(s)}) else true end);
      foreach place in array refused loop landed[place] := false; end loop;
    end if;
    insert into ${s}.records
    select distinct space collate "C", key collate "C", '', null::float8, ''
    from unnest(record_ws, spaces, keys) as t (w, space, key) where landed[w] order by 1, 2
    on conflict (space, key) do update set version = '' where false;
    refused := array(
      select w from unnest(record_ws, spaces, keys, expects) as t (w, space, key, expect)
      where expect is not null
        and expect <> (select version from ${s}.records r where r.space = t.space and r.key = t.key));
    foreach place in array refused loop landed[place] := false; end loop;
  end if;

  if landed <> fenced or array_position(chunks, null) is not null then
    delete from ${s}.journal where ctid = any(array(
      select (select ctid from ${s}.journal j where j.run_id = t.run_id and j.seq = t.seq)
      from unnest(run_ws, run_ids, seqs, chunks) as t (w, run_id, seq, chunk)
      where fenced[w] and (chunk is null or not landed[w])));
  end if;

  if removal_ws is not null then
    removal_ids := array(select run_id from unnest(removal_ws, removal_ids) as t (w, run_id) where landed[w]);
    delete from ${s}.journal where run_id = any(removal_ids);
    delete from ${s}.snapshots where run_id = any(removal_ids);
    -- Planned anew each time, since every index of this table ends in run_id.
    execute 'delete from ${s}.runs where run_id = any($1)' using removal_ids;
  end if;

  if row_ws is not null then
    insert into ${s}.runs
    select run_id, project, workflow, standing, updated_at, owner
    from unnest(row_ws, row_ids, projects, workflows, standings, updates, owners)
      as t (w, run_id, project, workflow, standing, updated_at, owner)
    where landed[w]
    on conflict (run_id) do update
    set standing = excluded.standing, updated_at = excluded.updated_at, owner = excluded.owner;
  end if;

  if snapshot_ws is not null then
    insert into ${s}.snapshots
    select run_id, seq, state from unnest(snapshot_ws, snapshot_ids, snapshot_seqs, states) as t (w, run_id, seq, state)
    where landed[w]
    on conflict (run_id) do update set seq = excluded.seq, text = excluded.text;
  end if;

  if record_ws is not null then
    -- A record that is to go is only locked here, so that puts and deletes take their locks in one order.
    insert into ${s}.records
    select distinct on (1, 2) space collate "C", key collate "C",
      case when content is null then '' else version end, due_at, coalesce(content, '')
    from unnest(record_ws, spaces, keys, versions, dues, contents) as t (w, space, key, version, due_at, content)
    where landed[w] order by 1, 2, w desc
    on conflict (space, key) do update
    set version = excluded.version, due_at = excluded.due_at, value = excluded.value where excluded.version <> '';
    if landed <> fenced or array_position(contents, null) is not null then
      delete from ${s}.records where ctid = any(array(
        select (select ctid from ${s}.records r where r.space = t.space and r.key = t.key and (lands or r.version = ''))
        from (
          select distinct on (1, 2) space collate "C", key collate "C", landed[w] as lands, content is null as deletes
          from unnest(record_ws, spaces, keys, contents) as t (w, space, key, content)
          where fenced[w] order by 1, 2, 3 desc, w desc
        ) t where deletes or not lands));
    end if;
  end if;
  return landed;
end $$;

create or replace procedure ${s}.commit_writes(${WRITE_PARAMETERS}, inout landed boolean[] default null) language plpgsql as $$
begin
  ${BEGIN}
  landed := ${s}.write(${WRITE_NAMES.join(", ")}, false);
  commit;
end $$;

-- "+ 0" and coalesce keep a search by prefix on the index of keys.
create or replace function ${s}.first_due(spaces text[], prefix text) returns float8 stable ${BY_DUE} as $$
begin
  if prefix = '' then
    return (select min((
      select due_at from ${s}.records where space = name and due_at is not null order by due_at limit 1
    )) from unnest(spaces) name);
  end if;
  return (select min(due_at + 0) from ${s}.records where space = any(spaces) and key >= prefix and key < prefix || ${LAST});
end $$;

create or replace function ${s}.lease(spaces text[], prefix text, by_ms float8, until_ms float8, most int) returns text ${BY_DUE} as $$
declare
  soonest float8 := ${s}.first_due(spaces, prefix);
  taken json;
  places tid[];
begin
  if soonest <= by_ms then
    places := array(select ctid from (
      select r.* from unnest(spaces) name, lateral (
        select ctid, due_at from ${s}.records where space = name and due_at <= by_ms
        order by due_at limit most for update skip locked
      ) r where prefix = ''
      union all
      select r.* from (
        select ctid, due_at from ${s}.records
        where space = any(spaces) and key >= prefix and key < prefix || ${LAST} and coalesce(due_at, 'Infinity') <= by_ms
        order by due_at + 0 limit most for update skip locked
      ) r where prefix <> ''
      order by due_at limit most
    ) due order by due_at);
    -- A statement of its own, so that it sees the versions that were locked.
    with leased as (
      update ${s}.records r set due_at = until_ms from unnest(places) with ordinality as t (place, turn) where r.ctid = t.place
      returning json_build_array(r.space, r.key, r.value, r.version, r.due_at) as record, turn
    )
    select json_agg(record order by turn) into taken from leased;
    soonest := ${s}.first_due(spaces, prefix);
  end if;
  return json_build_array(coalesce(taken, '[]'), soonest);
end $$;

create or replace procedure ${s}.take(spaces text[], prefix text, by_ms float8, until_ms float8, most int, inout taken text default null)
language plpgsql as $$
begin
  ${BEGIN}
  taken := ${s}.lease(spaces, prefix, by_ms, until_ms, most);
  commit;
end $$;

create or replace procedure ${s}.beat(text, text, text, lease_ms float8) language plpgsql as $$
begin
  ${BEGIN}
  insert into ${s}.records values ($1, $2, $2, ${NOW_MS} + lease_ms, $3)
  on conflict (space, key) do update set due_at = excluded.due_at, value = excluded.value;
  commit;
end $$;`;
