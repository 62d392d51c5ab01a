// The routines that read. Each sees one snapshot, and gives times as text, which no setting of the session rounds.
import { LAST, PLANNED } from "./writing.ts";

const RECORD = "r.space, r.key, r.value, r.version, r.due_at::text";
const RECORD_COLUMNS = "table (c1 text, c2 text, c3 text, c4 text, c5 text)";

const reader = (signature: string, returns: string, body: string) =>
  `create or replace function ${signature} returns ${returns} stable ${PLANNED} as $$ begin ${body}; end $$;`;

/** One index range for each standing, read in order. */
const listing = (s: string, where: string) => `
  return query select r.run_id, r.workflow, r.standing, r.updated_at::text, r.owner from unnest(standings) wanted, lateral (
    select * from ${s}.runs where project = of_project and ${where} standing = wanted
      and (updated_at, run_id) < (before_ms, before_id)
    order by updated_at desc, run_id desc limit most
  ) r order by r.updated_at desc, r.run_id desc limit most`;

/** Steps through an index from one value to the next, so the cost follows the values and not their runs. */
const distinct = (s: string, column: string) => `
  return query with recursive found (name) as (
    select min(${column}) from ${s}.runs
    union all select (select min(${column}) from ${s}.runs where ${column} > name) from found where name is not null
  ) select name from found where name is not null`;

export const readingRoutines = (s: string) =>
  [
    `create or replace function ${s}.journals(run_ids text[], froms int[], max_lengths float8[])
     returns table (place int, is_snapshot boolean, number int, content text) stable ${PLANNED} as $$
     declare
       id text;
       start int;
       total bigint;
     begin
       place := 0;
       foreach id in array run_ids loop
         place := place + 1;
         start := 0;
         if froms[place] is null then
           select seq, text into number, content from ${s}.snapshots where run_id = id;
           if found then
             start := number;
             is_snapshot := true;
             return next;
           end if;
         elsif froms[place] > 0 then
           start := coalesce((select max(seq) from ${s}.journal where run_id = id and seq <= froms[place]), 0);
         end if;
         is_snapshot := false;
         if max_lengths[place] is null then
           return query select place, false, seq, text from ${s}.journal where run_id = id and seq >= start order by seq;
           continue;
         end if;
         total := 0;
         for number, content in select seq, text from ${s}.journal where run_id = id and seq >= start order by seq loop
           return next;
           total := total + length(content);
           exit when total > max_lengths[place];
         end loop;
       end loop;
     end $$;`,
    reader(
      `${s}.heads(run_ids text[])`,
      "json",
      `return to_json(array(
         select coalesce((select max(seq) from ${s}.journal where run_id = id), -1)
         from unnest(run_ids) with ordinality as t (id, place) order by place))`,
    ),
    reader(
      `${s}.list(of_project text, standings text[], of_workflow text, before_ms float8, before_id text, most int)`,
      RECORD_COLUMNS,
      `if of_workflow is null then ${listing(s, "")}; else ${listing(s, "workflow = of_workflow and")}; end if`,
    ),
    reader(`${s}.owners()`, "setof text", distinct(s, "owner")),
    reader(`${s}.projects()`, "setof text", distinct(s, "project")),
    reader(
      `${s}.owned_by(node text)`,
      "setof text",
      `return query select run_id from ${s}.runs where owner = node`,
    ),
    reader(
      `${s}.get(spaces text[], keys text[])`,
      RECORD_COLUMNS,
      `return query select ${RECORD} from unnest(spaces, keys) with ordinality as t (space, key, place)
       left join lateral (select * from ${s}.records where space = t.space and key = t.key limit 1) r on true order by place`,
    ),
    // No key holds NUL, so the first that can follow another ends in U+0001.
    reader(
      `${s}.scan(of_space text, prefix text, after_key text, most int)`,
      // At the default of 1,000 rows, a statement that makes many scans would wait to be compiled.
      `${RECORD_COLUMNS} rows 10`,
      `return query select ${RECORD} from ${s}.records r
       where space = of_space and key >= greatest(prefix collate "C", after_key || chr(1)) and key < prefix || ${LAST}
       order by key limit most`,
    ),
  ].join("\n");
