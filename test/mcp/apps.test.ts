import { join } from "node:path";
import { expect, test } from "vitest";
import { openHost, PROBE } from "../apps/support.ts";
import { writeFiles } from "../support/cli.ts";
import { tempDir } from "../support/stores.ts";
import { bearer, overHttp, overStdio } from "./support.ts";

const MANIFEST = JSON.stringify({
  app: "probe",
  server: "server.js",
  flows: [{ name: "job" }],
  connections: [{ slug: "pay", hosts: ["pay.test"] }],
});
const files = [
  { path: "wirl.json", text: MANIFEST },
  { path: "server.js", text: PROBE },
];
const app = "probe";

test("a model follows and cancels the run of a hosted app's flow, and cannot answer it", async () => {
  const host = await openHost();
  await host.deploy();
  const { call, text, result } = await overHttp(host.url, bearer(host));
  const { run } = await call("start_flow", { flow: "job" });
  await host.reaches(run, "waiting");
  expect((await call("list_flow_runs")).runs).toMatchObject([{ run, status: "waiting" }]);
  expect(await text("show_flow_diagram", { flow: "job" })).toContain("start");
  expect(await text("send_flow_event", { run, event: "go" })).toContain("person_only");
  expect((await result("retry_flow_run", { run })).isError).toBe(true);
  await call("cancel_flow_run", { run });
  await host.reaches(run, "cancelled");
  expect((await call("show_flow_run", { run })).status).toBe("cancelled");
});

test("a model previews, deploys, shares and rolls back an app, is audited, and never sees a key", async () => {
  const host = await openHost();
  const { call, text } = await overHttp(host.url, bearer(host));
  expect((await call("preview_app", { files })).message).toContain("preview");
  expect((await call("deploy_app", { files, preview: "try" })).message).toContain('unknown field "preview"');
  expect((await call("deploy_app", { files: [{ path: "a.js" }] })).message).toContain(
    "as text or as content",
  );
  expect((await call("preview_app", { files, preview: "try" })).app).toMatchObject({ version: null });

  const page = (more) => call("fetch_preview", { app, preview: "try", ...more });
  const { status, text: echoed } = await page({
    path: "/a?b=1",
    headers: { "X-Wirl-Flow": "job", Own: "1" },
  });
  const { url, headers } = JSON.parse(echoed);
  expect([status, url, headers.own, headers["x-wirl-flow"]]).toEqual([
    200,
    `${host.at("try--probe")}/a?b=1`,
    "1",
    undefined,
  ]);
  const sql = "select hex(zeroblob(200000)) as long";
  expect(await page({ path: "/?do=sql", method: "POST", text: sql })).toMatchObject({
    status: 200,
    truncated: true,
  });
  expect((await page({ path: "/a/../__wirl/flow/job" })).error).toBe("invalid_argument");
  expect((await page({ path: "/?do=exit" })).status).toBe(502);

  await call("deploy_app", { files });
  expect((await call("deploy_app", { files })).version).toBe(3);
  expect(await call("rollback_app", { app })).toMatchObject({ version: 2, from_version: 3 });
  expect((await call("share_app", { app, add: ["lead@example.test"] })).shared_with).toEqual([
    "lead@example.test",
  ]);
  await host.http("POST", "/apps/probe/connections/pay", { secret: "pay-secret" });
  expect((await call("list_connections", { app })).connections).toEqual([
    { slug: "pay", hosts: ["pay.test"], kind: "bearer", has_key: true, header: null },
  ]);
  expect(await text("list_apps")).not.toMatch(/pay-secret|sealed/);
  expect((await call("remove_connection", { app, slug: "pay" })).connections[0].has_key).toBe(false);

  const lesser = await overHttp(host.url, bearer(await host.as("execute")));
  expect(await lesser.tools()).not.toContain("rollback_app");
  expect((await lesser.call("rollback_app", { app })).error).toBe("forbidden");
  const { entries } = await host.client.audit.list({ action: "rollback_app" });
  expect(entries.map(({ outcome, target, who }) => [outcome, target, who.through]).sort()).toEqual([
    ["allowed", app, "mcp"],
    ["forbidden", app, "mcp"],
  ]);
});

test("`stepwell mcp --scope admin` deploys a folder, and answers a preview's run as the person who started it", async () => {
  const [cwd, email] = [tempDir(), "ada@example.test"];
  writeFiles(cwd, { "app/wirl.json": MANIFEST, "app/server.js": PROBE });
  const db = join(cwd, "store.db");
  const host = await openHost(undefined, { db, folder: `${db}-apps` });
  const { call } = await overStdio(["--scope", "admin", "--db", db], cwd, { STEPWELL_PERSON: email });
  expect((await call("deploy_app", { dir: "." })).error).toBe("invalid_manifest");
  expect((await call("deploy_app", { dir: "app" })).app.owner).toBe(email);
  await call("preview_app", { dir: "app", preview: "try" });
  for (const preview of [undefined, "try"]) await call("start_flow", { flow: "job", key: "k", preview });
  await Promise.all([host.reaches("k", "waiting"), host.reaches("k", "waiting", "preview=try")]);
  expect((await call("send_flow_event", { run: "k", event: "go" })).error).toBe("person_only");
  await call("send_flow_event", { run: "k", event: "go", preview: "try" });
  const { output } = await host.reaches("k", "done", "preview=try");
  expect(output.event.from).toEqual({ via: "mcp", userId: null, email, session: false });
});
