import pg from "pg";
import { floor } from "./floor.js";

const COMMIT = `
  WITH pending AS (
    SELECT * FROM unnest($1::int[], $2::int[], $3::int[], $4::int[], $5::text[]) AS p (id, epoch, stored_seq, seq, status)
  ), started AS (
    INSERT INTO runs SELECT id, epoch, seq, status FROM pending WHERE stored_seq = 0 RETURNING id
  ), moved AS (
    UPDATE runs SET seq = p.seq, status = p.status FROM pending p
    WHERE runs.id = p.id AND runs.epoch = p.epoch AND runs.seq = p.stored_seq RETURNING runs.id
  ), written AS (
    SELECT id FROM started UNION ALL SELECT id FROM moved
  ), entries AS (
    INSERT INTO journal
    SELECT * FROM unnest($6::int[], $7::int[], $8::text[], $9::text[]) AS e (run, seq, kind, data)
    WHERE run IN (SELECT id FROM written)
  )
  SELECT count(*)::int AS written FROM written`;

export async function open({ db }) {
  // The statement is planned once, while the tables are empty and a scan would look cheapest.
  const options = "-c plan_cache_mode=force_generic_plan -c enable_seqscan=off";
  const client = new pg.Client({ connectionString: db, options });
  await client.connect();
  await client.query(`
    CREATE TABLE runs (id int PRIMARY KEY, epoch int, seq int, status text);
    CREATE TABLE journal (run int, seq int, kind text, data text, PRIMARY KEY (run, seq));
  `);
  const columns = (rows, keys) => keys.map((key) => rows.map((row) => row[key]));

  async function commit(runs, entries) {
    const values = [
      ...columns(runs, ["id", "epoch", "storedSeq", "seq", "status"]),
      entries.map(({ run }) => run.id),
      ...columns(entries, ["seq", "kind", "data"]),
    ];
    return (await client.query({ name: "commit", text: COMMIT, values })).rows[0].written;
  }
  return floor({ commit, close: () => client.end() });
}
