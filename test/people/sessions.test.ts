import fc from "fast-check";
import { expect, test } from "vitest";
import { endGrant } from "../../src/server/people/grants.ts";
import { createToken, spendToken } from "../../src/server/people/links.ts";
import { addPerson, findPerson } from "../../src/server/people/people.ts";
import {
  openSession,
  sessionAuthenticator,
  sessionOf,
  withoutSession,
} from "../../src/server/people/sessions.ts";
import { openEngine } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

async function withPerson() {
  const engine = await openEngine({ db: await sqlite.newDb() });
  const { core } = engine;
  const person = await addPerson(engine, { email: "kate@example.test", role: "viewer" });
  const open = async (host, parent = undefined) =>
    (await openSession(core, person, { host, secure: false, parent })).split(";")[0];
  const find = (host, cookie) =>
    sessionOf(core, { method: "GET", header: (name) => ({ host, cookie })[name] });
  return { core, person, open, find };
}

test("a session crosses to one other host, once, and ends with the session that it came from", async () => {
  const { core, person, open, find } = await withPerson();
  const own = await open("runs.example.test");
  const session = await find("runs.example.test", own);
  const token = await createToken(core, person, {
    host: "app.example.test",
    parent: session.id,
    ttlMs: 60_000,
  });
  expect(await spendToken(core, token, "other.example.test")).toBeUndefined();
  const { parent } = await spendToken(core, token, "app.example.test");
  expect(await spendToken(core, token, "app.example.test")).toBeUndefined();

  const apps = await open("app.example.test", parent);
  expect((await find("app.example.test", apps)).person).toEqual(person);
  // An app that has seen its visitor's cookie cannot use it on the server, under either name.
  const renamed = `${own.split("=")[0]}=${apps.split("=")[1]}`;
  expect(await find("runs.example.test", `${apps}; ${renamed}`)).toBeUndefined();
  expect(withoutSession(`a=1; ${apps}; b=2`)).toBe("a=1; b=2");
  await endGrant(core, session);
  expect(await find("app.example.test", apps)).toBeUndefined();
});

test("a hosted app's session is no credential for the API, even on its own host", async () => {
  const { core, open, find } = await withPerson();
  const authenticate = (host, cookie) =>
    sessionAuthenticator(core)({ method: "GET", header: (name) => ({ host, cookie })[name] });
  const own = await open("runs.example.test");
  const apps = await open("app.example.test", (await find("runs.example.test", own)).id);
  expect(await authenticate("runs.example.test", own)).toMatchObject({ scopes: ["read"] });
  expect(await authenticate("app.example.test", apps)).toBeUndefined();
});

test("no change to a cookie's value gives a session", async () => {
  const { open, find } = await withPerson();
  const [name, secret] = (await open("example.test")).split("=");
  expect(await find("example.test", `${name}=${secret}`)).toBeDefined();
  const changes = fc.asyncProperty(fc.nat(secret.length - 1), fc.string(), async (at, text) => {
    const changed = secret.slice(0, at) + encodeURIComponent(text) + secret.slice(at + 1);
    return changed === secret || (await find("example.test", `${name}=${changed}`)) === undefined;
  });
  await fc.assert(changes, { seed: 8, numRuns: 100 });
});

test("an address that only folds to a person's is not theirs", async () => {
  const { core, person } = await withPerson();
  expect(await findPerson(core, "KATE@example.test")).toEqual(person);
  expect(await findPerson(core, "\u212Aate@example.test")).toBeUndefined();
});
