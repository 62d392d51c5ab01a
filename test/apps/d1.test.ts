import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Miniflare } from "miniflare";
import { expect, onTestFinished, test } from "vitest";
import { openD1 } from "../../src/apps/guest/d1.ts";
import { tempDir } from "../support/stores.ts";

/** Run in order, by both. */
const USES = [
  `DB.exec("create table t (id integer primary key, a, b text unique)\\ncreate table u (t references t (id));")`,
  `DB.exec("create table broken (\\n a)")`,
  `DB.prepare("insert into t (a, b) values (?, ?)").bind(1, "é😀").run()`,
  `DB.prepare("insert into t (a, b) values (?2, ?1) returning *").bind("two", 2.5).all()`,
  `DB.prepare("insert into t (a, b) values (?, ?)").bind(true, 41).run()`,
  `DB.prepare("insert into t (a, b) values (?, ?)").bind(new Uint8Array([1, 255]).buffer, null).run()`,
  `DB.prepare("insert into t (b) values (?)").bind("two").run()`,
  `DB.prepare("insert into u values (99)").run()`,
  `DB.prepare("select *, typeof(a) as type from t").all()`,
  `DB.prepare("select '?' as \\"a?\\", ?1 as b, ?1 as c, ? as d -- ?").bind(1, 2).first()`,
  `DB.prepare("select ? as a, ? as b").bind([1, 2], new Uint8Array([3])).first()`,
  `DB.prepare("select 7 / ? as half").bind(2).first("half")`,
  `DB.prepare("select a from t where id = 0").first()`,
  `DB.prepare("select a from t where id = 0").first("a")`,
  `DB.prepare("select a from t").first("none")`,
  `DB.prepare("select id, a as id from t").raw()`,
  `DB.prepare("select id, b from t where id = 0").raw({ columnNames: true })`,
  `DB.prepare("select ?").bind(undefined).all()`,
  `DB.prepare("select ?").bind({}).all()`,
  `DB.prepare("select ?").bind(1n).all()`,
  `DB.prepare("select ?, ?").bind(1).all()`,
  `DB.prepare("select * from none").all()`,
  `DB.prepare("begin").run()`,
  `DB.prepare("update t set a = 0 where id < 3;").run()`,
  `DB.batch([DB.prepare("delete from t where id = 1"), DB.prepare("select count(*) as n from t")])`,
  `DB.batch([DB.prepare("delete from t"), DB.prepare("insert into none values (1)")])`,
  `DB.prepare("select count(*) as n from t").first("n")`,
  `DB.prepare("create table v (a); insert into v values (?)").bind(5).run()`,
  `DB.prepare("select * from v").all()`,
  `DB.prepare("pragma table_info(v)").all()`,
  `DB.prepare("create trigger g after insert on v begin delete from t; delete from u; end;").run()`,
  `DB.batch([])`,
  `DB.prepare("select ?1, ?2 + 1").bind(1, 2).all()`,
  `DB.prepare("select :a as a, ? as b, :a as c, @d as d, $e as e, ?1 as f, 1 as g$h").bind(1, 2, 3, 4).all()`,
  `DB.prepare("select ?3 as a").bind(1, 2, 3).all()`,
  `DB.prepare("select ?; select ?").bind(1, 2).all()`,
  `DB.prepare("select ';' as a /* ; */; select 2 as b;").all()`,
  `DB.prepare("").all()`,
  `DB.exec("")`,
  `DB.exec("select 1;\\r\\n\\nselect 2; select 3")`,
  `DB.batch([DB.prepare("insert into v values (6)"), DB.prepare("/* early */ commit"), DB.prepare("?")])`,
  `DB.exec("insert into v values (7); commit")`,
  `DB.prepare("select * from v").raw()`,
  `DB.prepare("create table w (a primary key)").run().then(({ meta }) => meta.changed_db)`,
  `DB.prepare("insert into w values (1), (1)").run().catch(({ message, cause }) => [message, cause.message])`,
  `DB.prepare("select 1").first("none").catch(({ message, cause }) => [message, cause.message])`,
  `DB.withSession("first-primary").prepare("select count(*) from v").raw()`,
  `[undefined, "first-primary", "first-unconstrained", "0a"].map((from) => DB.withSession(from).getBookmark())`,
  `((session) => session.batch([session.prepare("select 1")]).then(() => typeof session.getBookmark()))(DB.withSession())`,
];

const TRY_ALL = `async (DB) => {
  const outcomes = [];
  for (const use of [${USES.map((use) => `async () => ${use}`)}])
    outcomes.push(await use().catch((error) => ({ threw: error.message.match(/D1_\\w+|SQLITE_[A-Z]+/g).slice(0, 2) })));
  const same = (key, value) => key === "meta" ? [value.changes, value.last_row_id] : key === "duration" ? typeof value : value;
  return JSON.stringify(outcomes, same);
}`;

test("env.DB answers as miniflare's D1 does", async () => {
  const miniflare = new Miniflare({
    ...{ modules: true, cf: false, host: "127.0.0.1", d1Databases: ["DB"] },
    script: `export default { fetch: async (_, { DB }) => new Response(await (${TRY_ALL})(DB)) }`,
  });
  onTestFinished(() => miniflare.dispose());
  const file = join(tempDir(), "app.sqlite");
  writeFileSync(file, "");
  const ours = JSON.parse(await new Function(`return ${TRY_ALL}`)()(openD1(file)));
  const theirs = await (await miniflare.dispatchFetch("http://localhost/")).json();
  const labelled = (outcomes) => USES.map((use, index) => `${use} ${JSON.stringify(outcomes[index])}`);
  expect(labelled(ours)).toEqual(labelled(theirs));
}, 60_000);
