import { randomBytes } from "node:crypto";
import { inspect } from "node:util";
import { createEngine, defineWorkflow } from "stepwell";
import { describe, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { query } from "../../scripts/postgres.js";
import { open } from "../store/open.ts";
import { openEngine, runToEnd } from "../support/engine.ts";
import { poolOn, schemaOf } from "../support/postgres.ts";
import { hasPostgres, postgres } from "../support/stores.ts";

const SECRET = "hunter2";
const hello = defineWorkflow({ meta: { name: "hello" }, run: (wf) => wf.do("greet", () => "hi") });
const changed = (url, parts) => Object.assign(new URL(url), parts).href;

async function expectRefusal(db, code, message) {
  const error = await createEngine({ db }).then(
    (engine) => engine.close(),
    (thrown) => thrown,
  );
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  expect(inspect(error, { depth: 9, showHidden: true })).not.toContain(SECRET);
}

/** The URL for a new user who has no privilege. */
async function newUser(db) {
  const username = `user_${randomBytes(6).toString("hex")}`;
  await query(db, `create role ${username} login password '${SECRET}'`);
  onTestFinished(() => query(db, `drop owned by ${username} cascade; drop role ${username}`));
  return { username, url: changed(db, { username, password: SECRET }) };
}

test.each([
  `postgres://app:${SECRET}@127.0.0.1:port/app`,
  `postgres://app:1/${SECRET}@127.0.0.1/app`,
  `postgres://app:1?${SECRET}@127.0.0.1/app`,
  `postgres://app:${SECRET}#@127.0.0.1/app`,
  `postgress://app:${SECRET}@127.0.0.1/app`,
  `"postgres://app:${SECRET}@127.0.0.1/app"`,
  `postgres:/app:${SECRET}@127.0.0.1/app`,
  `app:${SECRET}@127.0.0.1/app`,
  `host=127.0.0.1 password=${SECRET}`,
])("refuses %s without its password", (db) =>
  expectRefusal(db, "invalid_argument", /postgres:\/\/user:password@host/),
);

test("says that nothing answers, without the password", async () => {
  const port = await freePort();
  await expectRefusal(
    `postgres://app:${SECRET}@127.0.0.1:${port}/app`,
    "store_unavailable",
    /ECONNREFUSED.*Check the URL/,
  );
  await expectRefusal(
    `postgres://127.0.0.1:${port}/app?password=${SECRET}`,
    "store_unavailable",
    /ECONNREFUSED/,
  );
});

test.each(['a"b', "Upper", "pg_x", "", "x".repeat(64)])("refuses the schema %j", (schema) =>
  expectRefusal(`postgres://127.0.0.1:1/app?schema=${schema}`, "invalid_argument", /^schema is/),
);

describe.runIf(hasPostgres)("opening Postgres", () => {
  test("names a wrong password, database or privilege, and works for a schema's owner", async () => {
    const db = await postgres.newDb();
    const { username, url } = await newUser(db);
    await expectRefusal(
      changed(url, { password: `${SECRET}x` }),
      "store_failed",
      /Check the user and the password/,
    );
    await expectRefusal(changed(url, { pathname: "/missing" }), "store_failed", /Create the database/);
    await expectRefusal(url, "store_failed", /permission denied.*Grant/);
    await query(db, `create schema ${schemaOf(db)} authorization ${username}`);
    expect(await runToEnd(await openEngine({ db: url, workflows: [hello] }), hello)).toBe("hi");
  });

  test("leaves a schema of someone else's as it is", async () => {
    const db = await postgres.newDb();
    await query(db, `create schema ${schemaOf(db)} create table runs (miles int)`);
    await expectRefusal(db, "not_a_store", /schema of its own/);
    expect(await query(db, "select tablename from pg_tables where schemaname = $1", [schemaOf(db)])).toEqual([
      { tablename: "runs" },
    ]);
  });

  test("takes a URL with the BOM and line ending of the file that it was in", async () => {
    const db = await postgres.newDb();
    expect((await open(`\ufeff${db}\r\n`)).label).toBe((await open(db)).label);
  });

  test("refuses a newer format", async () => {
    const db = await postgres.newDb();
    await open(db);
    await query(db, `update ${schemaOf(db)}.stepwell_format set format = 99`);
    await expectRefusal(db, "store_too_new", /format 99/);
  });

  test("runs on the user's pool, with a password function and type parsers, and leaves it open", async () => {
    const db = await postgres.newDb();
    const { hostname: host, port, username: user, password, pathname } = new URL(db);
    const types = { getTypeParser: () => () => "parsed" };
    const pool = poolOn(undefined, {
      host,
      port,
      user,
      database: pathname.slice(1),
      password: async () => decodeURIComponent(password),
      types,
    });
    let uses = 0;
    pool.on("acquire", () => uses++);
    const engine = await openEngine({ db: pool, schema: schemaOf(db), workflows: [hello] });
    expect(await runToEnd(engine, hello)).toBe("hi");
    await engine.close();
    expect(uses).toBeGreaterThan(0);
    expect((await pool.query("select 1 as one")).rows).toEqual([{ one: "parsed" }]);
  });
});
