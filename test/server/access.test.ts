import { readFileSync } from "node:fs";
import { defineWorkflow } from "stepwell";
import { revokeKey } from "stepwell/server";
import { describe, expect, test } from "vitest";
import { checkBundle } from "../../src/apps/bundle.ts";
import { deploy } from "../../src/apps/deploys.ts";
import { filesOf } from "../apps/support.ts";
import { journalOf, openEngine, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import { openServer, plain, reading, routes, SSE, upTo, WORKFLOWS } from "./support.ts";

const signOff = defineWorkflow({
  meta: { name: "sign-off" },
  run: (wf) => wf.approval("pay", { details: "secret" }),
});

const APP = { app: "probe", flow: "job", slug: "pay", preview: "try" };

const operations = routes.filter(({ operationId }) => operationId !== "batch");

/** Written out, so that a change of scope is a change of this test. */
const NEEDS = {
  worker: /^\/v1\/api\/(steps|workers)/,
  admin: /^\/v1\/api\/(keys|audit|subjects)/,
};

function scopeOf({ method, path, operationId }) {
  if (operationId === "put_definition" || (method !== "GET" && /\/(apps|deploys)\b/.test(path)))
    return "admin";
  return (
    Object.keys(NEEDS).find((scope) => NEEDS[scope].test(path)) ?? (method === "GET" ? "read" : "execute")
  );
}

/** One of everything in the default project, and for each route a request that is aimed at it. */
async function furnish(store) {
  const server = await openServer(store, { workflows: [...WORKFLOWS, signOff] });
  const { engine, http, keyId } = server;
  const start = async (workflow, input, more = {}) =>
    (await engine.runs.start({ workflow, input, ...more })).runId;
  const run = await start(
    "gate",
    { key: "K", note: "secret" },
    { idempotencyKey: "mine", subject: "person" },
  );
  const working = await start("tasks", [{ type: "work", input: "secret" }]);
  const [lease] = (await http("POST", "/steps/claim", { worker_id: "w", wait_ms: 20_000 })).body.leases;
  const offered = await start("tasks", [{ type: "work", input: "secret" }]);
  const asking = await start("sign-off");
  const failed = await start("failing", "secret", { subject: "person" });
  await engine.runs.wait(failed).catch(() => {});
  await engine.definitions.put({ id: "doc", body: { steps: [{ id: "secret", kind: "task" }] } });
  for (const id of [run, asking]) await untilPhase(engine, id, "waiting");
  await until(async () => (await engine.runs.why(offered)).includes("to claim"));
  const [approval] = (await http("GET", "/approvals")).body.approvals;
  const files = filesOf({ connections: [{ slug: "pay", hosts: ["secret.test"] }] });
  await deploy({ core: engine.core, project: "default", email: null }, await checkBundle(files));
  const worker = { worker_id: "thief" };
  const bodies = {
    start_run: { workflow: "doc" },
    start_runs: { starts: [{ workflow: "doc" }] },
    signal_run: { event: "go" },
    publish_event: { event: "go", key: "K" },
    cancel_runs: { filter: {} },
    retry_runs: { filter: {} },
    decide_approval: { decision: "approved" },
    put_definition: { id: "own", body: { steps: [{ id: "a", kind: "task" }] } },
    register_worker: worker,
    claim_steps: worker,
    report_steps: {
      ...worker,
      reports: [{ lease_id: lease.lease_id, complete: {} }],
      claim: { types: ["work"] },
    },
    fail_step: { error: { class: "fatal", message: "no" } },
    skip_sleep: { op: "sleep:nap" },
    supply_step: { op: "step:before" },
    create_key: { scopes: ["read"] },
    deploy_app: { files: filesOf() },
    set_connection: { secret: "k" },
    send_flow_event: { event: "go" },
  };
  const attempt = (send, { method, path, operationId }, runOrKey = run) => {
    const id = path.includes("approvals") ? approval.approval_id : "doc";
    const parts = { run: runOrKey, lease: lease.lease_id, key_id: keyId, user_id: "person", id, ...APP };
    const aimed = path.slice("/v1/api".length).replace(/\{(\w+)\}/g, (_, name) => parts[name]);
    return send(method, operationId === "get_graph" ? `${aimed}?workflow=doc` : aimed, bodies[operationId]);
  };
  const snapshot = async () => ({
    journals: await Promise.all([run, working, offered, asking, failed].map((id) => journalOf(engine, id))),
    runs: (await engine.runs.list()).runs.length,
    definitions: await engine.definitions.list(),
    apps: (await http("GET", "/apps")).body,
    revoked: (await http("GET", "/keys")).body.keys.filter((key) => key.revoked_at),
  });
  return { ...server, run, approval, attempt, snapshot };
}

describe.each(stores)("$name", (store) => {
  test("every route refuses no key, a wrong key and the wrong scope", async () => {
    const { url, apiKey, as, attempt, snapshot } = await furnish(store);
    const before = await snapshot();
    const nearMiss = apiKey.slice(0, -1) + (apiKey.endsWith("0") ? "1" : "0");
    const allBut = {
      read: await as("worker"),
      execute: await as(["read", "worker"]),
      worker: await as("execute"),
      admin: await as(["execute", "worker"]),
    };
    for (const route of routes) {
      for (const key of [undefined, nearMiss])
        expect([route.path, (await attempt(plain(url, key), route)).status]).toEqual([route.path, 401]);
    }
    for (const route of operations) {
      const { http, client } = allBut[scopeOf(route)];
      expect([route.path, (await attempt(http, route)).body.error]).toEqual([route.path, "forbidden"]);
      await expect(client.call(route.operationId)).rejects.toMatchObject({ code: "forbidden" });
    }
    expect(await snapshot()).toEqual(before);
  });

  test("another project's admin sees nothing and changes nothing, on any route", async () => {
    const { as, attempt, snapshot, run, keyId } = await furnish(store);
    const before = await snapshot();
    const { http } = await as("admin", "other");
    for (const route of operations) {
      for (const runOrKey of route.path.includes("{run}") ? [run, "mine"] : [run]) {
        const { status, body } = await attempt(http, route, runOrKey);
        const aimed = /\{(run|lease|key_id|app|flow)\}|definitions\/|start_run|get_graph/.test(
          route.path + route.operationId,
        );
        const expected = /decide_approval|deploy_app/.test(route.operationId) ? 403 : aimed ? 404 : 200;
        expect([route.operationId, status]).toEqual([route.operationId, expected]);
        expect(JSON.stringify(body)).not.toMatch(new RegExp(`secret|${keyId}`));
      }
    }
    expect((await http("GET", `/runs/${run}/events`, undefined, SSE)).status).toBe(404);
    expect(await snapshot()).toEqual(before);
  });

  test("projects whose names run into a task's type do not share its tasks", async () => {
    const { engine, as } = await openServer(store);
    const { runId } = await engine.project("a:b").runs.start({ workflow: "tasks", input: [{ type: "c" }] });
    await until(async () => (await engine.project("a:b").runs.why(runId)).includes("to claim"));
    const claim = async (project, types) =>
      (await (await as("worker", project)).http("POST", "/steps/claim", { worker_id: "w", types })).body
        .leases;
    expect([...(await claim("a", ["b:c"])), ...(await claim("a", undefined))]).toEqual([]);
    expect(await claim("a:b", ["c"])).toHaveLength(1);
  });

  test("a key revoked elsewhere is refused from then on, and its streams end", async () => {
    const { db, engine, as, http } = await openServer(store);
    const reader = await as("read");
    const { runId } = await engine.runs.start({ workflow: "gate" });
    const stream = reading((await reader.http("GET", `/runs/${runId}/events`, undefined, SSE)).response);
    const elsewhere = await openEngine({ db });
    expect((await reader.http("GET", "/runs")).status).toBe(200);
    await revokeKey(elsewhere, reader.keyId);
    expect(await reader.http("GET", "/runs")).toMatchObject({ status: 401, body: { message: /revoked/ } });
    await stream.ended;
    expect(stream.text).toMatch(/event: error\ndata: \{"error":"unauthorized"/);
    const { entries } = (await http("GET", `/audit?key_id=${reader.keyId}&limit=1`)).body;
    expect(entries).toMatchObject([{ action: "list_runs", outcome: "unauthorized" }]);
  });

  test("reads, commands and refusals are audited, and a worker's calls are not", async () => {
    const { http, as, keyId, engine } = await openServer(store);
    const [reader, stranger] = [await as("read"), await as("read", "other")];
    const { run_id: id } = (await http("POST", "/runs", { workflow: "gate", idempotency_key: "k" })).body;
    await reader.http("GET", "/runs/k");
    await reader.http("POST", `/runs/${id}/cancel`);
    await stranger.http("GET", `/runs/${id}`);
    await http("POST", "/steps/claim", { worker_id: "w" });
    await http("POST", `/runs/${id}/signal`, {});
    await http("POST", `/runs/${id}/cancel`);
    await reading((await http("GET", `/runs/${id}/events`, undefined, SSE)).response).ended;
    await http("GET", `/runs/${id}/cause`);
    await http("GET", "/runs");
    const lines = async (from) =>
      (await from.audit.list()).entries
        .filter(({ action }) => action !== "list_audit")
        .map(({ action, who, target, outcome }) => [action, who.keyId, target, outcome]);
    expect((await lines((await as("admin")).client)).reverse()).toEqual([
      ["start_run", keyId, id, "allowed"],
      ["get_run", reader.keyId, id, "allowed"],
      ["cancel_run", reader.keyId, id, "forbidden"],
      ["get_run", stranger.keyId, id, "run_not_found"],
      ["signal_run", keyId, id, "invalid_argument"],
      ["cancel_run", keyId, id, "allowed"],
      ["list_run_events", keyId, id, "allowed"],
      ["get_step_cause", keyId, id, "allowed"],
      ["list_runs", keyId, null, "allowed"],
    ]);
    expect(await lines((await as("admin", "other")).client)).toEqual([
      ["get_run", stranger.keyId, id, "run_not_found"],
    ]);
    expect((await engine.runs.get(id)).run.status).toBe("cancelled");
  });

  test("the audit log pages with no gap or repeat, within a record and across them", async () => {
    const { client } = await openServer(store);
    await Promise.all(upTo(450).map((n) => client.runs.get(`run_${n}`).catch(() => {})));
    const targets = [];
    let cursor: string | null = null;
    do {
      const page = await client.audit.list({ action: "get_run", limit: 70, cursor });
      targets.push(...page.entries.map(({ target }) => target));
      cursor = page.cursor;
    } while (cursor);
    expect(targets.reverse()).toEqual(upTo(450).map((n) => `run_${n}`));
  });

  test("an audit entry lands in its command's own commit", async () => {
    const { http, engine } = await openServer(store);
    const { store: inner } = engine.core;
    const commit = inner.commit.bind(inner);
    const commits = [];
    inner.commit = (writes) => {
      commits.push(JSON.stringify(writes));
      return commit(writes);
    };
    // A key is read before the start is decided, which would let an eager entry go ahead alone.
    await http("POST", "/runs", { workflow: "gate", idempotency_key: "k", delay: "1h" });
    expect(commits[0]).toMatch(/run\.started.*start_run/);
  });
});

test("a key is shown once, and is not in the database", async () => {
  const { http, db, url, engine } = await openServer(sqlite);
  const { api_key, key_id } = (await http("POST", "/keys", { scopes: ["read"], name: "reports" })).body;
  expect((await plain(url, api_key)("GET", "/runs")).status).toBe(200);
  expect((await http("DELETE", `/keys/${api_key}`)).status).toBe(404);
  expect((await http("DELETE", `/keys/${key_id}`)).body.revoked_at).not.toBeNull();
  expect(JSON.stringify((await http("GET", "/keys")).body)).not.toContain(api_key);
  await engine.close();
  const file = readFileSync(db, "latin1");
  expect([file.includes(key_id), file.includes(api_key.slice(-48))]).toEqual([true, false]);
});

test("a key cannot decide an approval, and a person from another authenticator can", async () => {
  const who = { via: "person", email: "lead@example.test", role: "operator" };
  const byCookie = ({ header }) =>
    header("cookie") === "session=1" ? { project: "default", scopes: ["execute"], who } : undefined;
  const { http, url, engine } = await openServer(sqlite, {
    workflows: [signOff],
    authenticators: [byCookie],
  });
  const { runId } = await engine.runs.start({ workflow: signOff });
  const { approval_id } = await until(async () => (await http("GET", "/approvals")).body.approvals[0]);
  const decide = ["POST", `/approvals/${approval_id}/decide`, { decision: "approved" }];
  expect(await http(...decide)).toMatchObject({ status: 403, body: { error: "person_only" } });
  expect((await plain(url, undefined)(...decide, { cookie: "session=1" })).body.by).toBe(who.email);
  expect(await engine.runs.wait(runId)).toMatchObject({ decision: "approved", by: who.email });
  expect((await http("GET", "/audit?action=decide_approval")).body.entries[0].who).toEqual(who);
});
