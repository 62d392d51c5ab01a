import { readFileSync } from "node:fs";
import { addPerson, createHandler, createLink, listen, removePerson, setRole } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { openServer, reading, routes, SSE, WORKFLOWS } from "../server/support.ts";
import { cli } from "../support/cli.ts";
import { openEngine, skippingClock, until } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { ask, browser, expense, signedIn } from "./support.ts";

const LEAD = "lead@example.test";
const open = (store = sqlite) => openServer(store, { workflows: [...WORKFLOWS, expense] });
const decide = (tab, { approvalId }, body = {}, headers = {}) =>
  tab.api("POST", `/approvals/${approvalId}/decide`, { decision: "approved", ...body }, headers);

describe.each(stores)("$name", (store) => {
  test("opening a link spends nothing, and of many posts one signs in", async () => {
    const { engine, url } = await open(store);
    await addPerson(engine, { email: "Lead@Example.test", role: "operator" });
    const { link } = await createLink(engine, LEAD, { url });
    const scanner = browser(url);
    for (const method of ["HEAD", "GET", "GET"])
      expect((await scanner.open(link, { method })).status).toBe(200);
    expect(await scanner.me()).toMatchObject({ who: null, role: null, oidc: false, dev: false });

    const tabs = Array.from({ length: 6 }, () => browser(url));
    const answers = await Promise.all(tabs.map((tab) => tab.open(link, { method: "POST" })));
    expect(answers.map(({ status }) => status).sort()).toEqual([303, 410, 410, 410, 410, 410]);
    const first = answers.findIndex(({ status }) => status === 303);
    expect(answers[first].headers.get("set-cookie")).toMatch(/; HttpOnly; SameSite=Lax$/);
    expect(await tabs[first].me()).toMatchObject({ who: { via: "person", email: LEAD }, role: "operator" });
  });

  test("the run and the audit log name the person who was signed in, and the first answer counts", async () => {
    const server = await open(store);
    const lead = await signedIn(server, LEAD, "approver");
    const asker = await signedIn(server, "asker@example.test", "admin");
    const request = await ask(server.engine, {
      approvers: [LEAD, "asker@example.test"],
      notBy: ["ASKER@example.test"],
    });
    const byKey = await server.http("POST", `/approvals/${request.approvalId}/decide`, {
      decision: "approved",
    });
    expect(byKey).toMatchObject({ status: 403, body: { error: "person_only" } });
    expect(await decide(asker, request)).toMatchObject({ status: 403, body: { error: "not_allowed" } });
    for (const claim of [{ by: LEAD }, { from: { email: LEAD } }])
      expect((await decide(asker, request, claim)).status).toBe(400);
    expect((await decide(lead, request)).body).toEqual({ decision: "approved", by: LEAD });
    expect((await decide(lead, request, { decision: "rejected" })).body.error).toBe("already_sent");
    expect(await server.engine.runs.wait(request.runId)).toMatchObject({ decision: "approved", by: LEAD });
    const { entries } = await server.client.audit.list({ action: "decide_approval" });
    expect(entries.filter(({ outcome }) => outcome === "allowed")).toMatchObject([{ who: { email: LEAD } }]);
  });
});

test("an approver sees the requests put to them, and every other route refuses them", async () => {
  const server = await open();
  const lead = await signedIn(server, LEAD, "approver");
  const theirs = await ask(server.engine, { approvers: [LEAD] });
  const others = [await ask(server.engine), await ask(server.engine, { approvers: ["other@example.test"] })];
  expect((await lead.api("GET", "/approvals")).body.approvals).toMatchObject([{ run_id: theirs.runId }]);
  for (const other of others) expect((await decide(lead, other)).status).toBe(403);
  for (const { method, path } of routes.filter(({ path }) => !/approvals|batch/.test(path))) {
    const response = await lead.open(path.replace(/\{\w+\}/g, theirs.runId), { method });
    expect([path, response.status]).toEqual([path, 403]);
  }
});

test("each role has its scopes, in its own project, and a change holds at once", async () => {
  const server = await open();
  const tab = await signedIn(server, LEAD, "viewer");
  const request = await ask(server.engine, { approvers: [LEAD] });
  const tries = async () => [
    (await tab.api("GET", "/runs")).status,
    (await tab.api("POST", "/runs", { workflow: "echo" })).status,
    (await tab.api("GET", "/keys")).status,
  ];
  expect([...(await tries()), (await decide(tab, request)).status]).toEqual([200, 403, 403, 403]);
  await setRole(server.engine, LEAD, "operator");
  expect(await tries()).toEqual([200, 201, 403]);
  await setRole(server.engine, LEAD, "admin");
  expect(await tries()).toEqual([200, 201, 200]);
  const stranger = await signedIn(server, "other@example.test", "admin", "other");
  expect((await stranger.api("GET", `/runs/${request.runId}`)).status).toBe(404);
});

test("an event is from the person who sent it, whatever its payload says", async () => {
  const server = await open();
  const tab = await signedIn(server, LEAD, "operator");
  const { runId } = await server.engine.runs.start({ workflow: "gate" });
  await tab.api("POST", `/runs/${runId}/signal`, {
    event: "go",
    payload: { from: { email: "x@example.test" } },
  });
  expect((await server.engine.runs.wait(runId)).from).toEqual({
    via: "person",
    email: LEAD,
    role: "operator",
  });
});

test.each([
  { origin: "https://elsewhere.example.test" },
  { origin: "http://127.0.0.1:1" },
  { origin: "null" },
  { "sec-fetch-site": "same-site" },
  { "sec-fetch-site": "cross-site" },
])("a post with %o decides nothing, and signs nobody in or out", async (headers) => {
  const server = await open();
  const tab = await signedIn(server, LEAD, "admin");
  const request = await ask(server.engine);
  expect(await decide(tab, request, {}, headers)).toMatchObject({
    status: 403,
    body: { error: "forbidden" },
  });
  const calls = [{ operation: "decide_approval", args: { id: request.approvalId, decision: "approved" } }];
  expect((await tab.api("POST", "/batch", { calls }, headers)).body).toMatchObject({ status: 403 });
  expect((await tab.open("/auth/sign-out", { method: "POST", headers })).status).toBe(403);
  const { link } = await createLink(server.engine, LEAD, { url: server.url });
  expect((await tab.open(link, { method: "POST", headers })).headers.get("set-cookie")).toBeNull();
  expect((await decide(tab, request)).status).toBe(200);
});

test("signing out ends the session itself, and removal ends links and streams for good", async () => {
  const server = await open();
  const { engine, url } = server;
  const tab = await signedIn(server, LEAD, "viewer");
  const cookie = tab.cookie();
  expect((await tab.open("/auth/sign-out", { method: "POST" })).status).toBe(204);
  expect((await tab.api("GET", "/runs", undefined, { cookie })).status).toBe(401);

  await tab.open((await createLink(engine, LEAD, { url })).link, { method: "POST" });
  const unused = await createLink(engine, LEAD, { url });
  const { runId } = await engine.runs.start({ workflow: "gate" });
  const stream = reading(await tab.open(`/v1/api/runs/${runId}/events`, { headers: SSE }));
  await stream.shows(/run.started/);
  await removePerson(engine, LEAD);
  await addPerson(engine, { email: LEAD, role: "viewer" });
  await stream.ended;
  expect((await tab.me()).who).toBeNull();
  expect((await tab.open(unused.link, { method: "POST" })).status).toBe(410);
});

test("links and sessions expire, are swept, and are stored only as hashes", async () => {
  const [db, clock] = [await sqlite.newDb(), skippingClock()];
  const engine = await openEngine({ db, clock });
  const { url, close } = await listen(engine, { port: 0 });
  onTestFinished(() => close({ grace: 0 }));
  const tab = await signedIn({ engine, url }, LEAD, "viewer");
  const { link } = await createLink(engine, LEAD, { url, expires: "1h" });
  const stored = readFileSync(db, "latin1") + readFileSync(`${db}-wal`, "latin1");
  expect(stored).toContain(LEAD);
  for (const secret of [link.slice(-43), tab.cookie().slice(-43)]) expect(stored).not.toContain(secret);
  clock.skip(3_600_000);
  expect((await browser(url).open(link, { method: "POST" })).status).toBe(410);
  expect((await tab.me()).role).toBe("viewer");
  clock.skip(7 * 86_400_000);
  expect((await tab.me()).role).toBeNull();
  await until(async () => (await engine.core.reader.scan({ space: "expiring", limit: 1 })).length === 0);
});

test("over HTTPS and under a base path, the cookie is secure and counts only on its host", async () => {
  const engine = await openEngine({ db: await sqlite.newDb() });
  const handler = createHandler(engine, { basePath: "/flows" });
  await addPerson(engine, { email: "o'&b@example.test", role: "viewer" });
  const { link } = await createLink(engine, "o'&b@example.test", { url: "https://a.example.test/flows/" });
  expect(await (await handler(new Request(link))).text()).toContain("o&#39;&amp;b@example.test");
  const answer = await handler(
    new Request(link, { method: "POST", headers: { origin: "https://a.example.test" } }),
  );
  expect(answer.headers.get("location")).toBe("/flows/");
  expect(answer.headers.get("set-cookie")).toMatch(/^__Host-.*; Secure/);
  const [cookie] = answer.headers.get("set-cookie").split(";");
  const status = async (host, sent) =>
    (await handler(new Request(`https://${host}/flows/v1/api/runs`, { headers: { cookie: sent } }))).status;
  expect(await status("a.example.test", cookie)).toBe(200);
  expect(await status("b.example.test", cookie)).toBe(401);
  expect(await status("a.example.test", cookie.replace("__Host-", ""))).toBe(401);
});

test("`stepwell people` works beside a live server, and never through a key", async () => {
  const { db, url, apiKey, client } = await open();
  const people = (...args) => cli(["people", ...args, "--db", db, "--json"]);
  const tab = browser(url);
  await tab.open((await people("add", LEAD, "--role", "approver", "--server", url)).json.link, {
    method: "POST",
  });
  expect((await tab.me()).role).toBe("approver");
  const refusals = await Promise.all([
    cli(["people", "link", LEAD, "--url", url, "--api-key", apiKey]),
    people("add", LEAD),
    people("add", "Lead <lead@example.test>"),
    people("link", "nobody@example.test"),
  ]);
  expect(refusals.map(({ code, stderr }) => [code, /\[(\w+)\]/.exec(stderr)[1]])).toEqual([
    [2, "invalid_argument"],
    [2, "name_in_use"],
    [2, "invalid_argument"],
    [2, "person_not_found"],
  ]);
  await people("remove", LEAD);
  expect((await tab.me()).who).toBeNull();
  const actions = (await client.audit.list({ target: LEAD })).entries.map(({ action }) => action);
  expect(actions).toEqual(["remove_person", "sign_in", "create_link", "add_person"]);
});
