import { expect, test } from "vitest";
import { ask, expense, signedIn } from "../people/support.ts";
import { openServer, WORKFLOWS } from "../server/support.ts";
import { project } from "../support/cli.ts";
import { until, untilPhase } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { bearer, overHttp, overStdio } from "./support.ts";

const READING = [
  "list_workflows",
  "show_diagram",
  "list_runs",
  "show_run",
  "why_run",
  "show_logs",
  "list_apps",
  "list_connections",
  "list_flows",
  "list_flow_runs",
  "show_flow_run",
  "show_flow_logs",
  "show_flow_diagram",
];

test("a model starts, follows, answers, cancels and retries a run, and is audited", async () => {
  const server = await openServer(sqlite);
  const { engine, client, keyId } = server;
  const { call, tools } = await overHttp(server.url, bearer(server));
  expect((await tools()).sort()).toEqual(
    [
      ...READING,
      "retry_flow_run",
      "cancel_flow_run",
      "start_run",
      "send_event",
      "cancel_run",
      "retry_run",
      "start_flow",
      "send_flow_event",
      ...["deploy_app", "preview_app", "fetch_preview", "remove_preview", "rollback_app", "share_app"],
      ...["remove_connection", "delete_app"],
    ].sort(),
  );
  expect((await call("list_workflows")).workflows.map(({ name }) => name)).toContain("gate");
  const { run_id: run } = await call("start_run", { workflow: "gate", input: { keptAs_is: 1 } });
  await untilPhase(engine, run, "waiting");
  expect((await call("why_run", { run })).why).toContain('"go"');
  expect((await call("cancel_run", { run })).status).toBe("cancelled");
  expect((await call("list_runs", { status: "cancelled" })).runs).toMatchObject([
    { input: { keptAs_is: 1 } },
  ]);
  await call("retry_run", { run });
  await call("send_event", { run, event: "go", payload: 7 });
  await engine.runs.wait(run);
  expect((await call("show_run", { run })).run.output).toMatchObject({ payload: 7, from: { via: "key" } });
  const { entries } = await client.audit.list({ action: "cancel_run" });
  expect(entries).toMatchObject([{ target: run, who: { keyId, through: "mcp" } }]);
});

test("scopes hold, refusals are audited, and a mistake says what is wrong", async () => {
  const server = await openServer(sqlite);
  const { tools, result, call } = await overHttp(server.url, bearer(await server.as("read")));
  expect(await tools()).toEqual(READING);
  expect((await result("start_run", { workflow: "echo" })).isError).toBe(true);
  expect((await server.client.audit.list({ action: "start_run" })).entries).toMatchObject([
    { outcome: "forbidden" },
  ]);
  expect((await call("show_run", { id: "run_1" })).message).toContain('unknown field "id"');
  await expect(overHttp(server.url, {})).rejects.toThrow(/unauthorized/);
});

test("nothing over MCP decides an approval, with a key or with a person's cookie", async () => {
  const server = await openServer(sqlite, { workflows: [...WORKFLOWS, expense] });
  const { runId, approvalId } = await ask(server.engine);
  const { call } = await overHttp(server.url, bearer(server));
  await expect(call("decide_approval", { id: approvalId, decision: "approved" })).rejects.toThrow(/no tool/);
  const sent = await call("send_event", { run: runId, event: "approval", payload: { decision: "approved" } });
  expect(sent.outcome).toBe("buffered");
  const tab = await signedIn(server, "admin@example.test", "admin");
  await expect(overHttp(server.url, { cookie: tab.cookie() })).rejects.toThrow(/never a person's session/);
  expect((await server.engine.approvals.list()).approvals).toHaveLength(1);
});

test("`stepwell mcp` runs a folder's workflows, whose printing stays out of the protocol", async () => {
  const source = `import { defineWorkflow } from "stepwell";
console.log("noise");
export default defineWorkflow({ meta: { name: "chatty" }, run: (wf) => wf.do("speak", ({ log }) => { console.log("noise"); log("one"); log("two"); }) });`;
  const { call, text, errors } = await overStdio(["."], project({ "chatty.ts": source }));
  expect(await text("show_diagram", { workflow: "chatty" })).toContain("speak");
  const { run_id: run } = await call("start_run", { workflow: "chatty" });
  await until(async () => (await call("show_run", { run })).run.status === "succeeded");
  const first = await call("show_logs", { run, limit: 1 });
  expect(first).toMatchObject({ lines: [{ message: "one" }], more: true });
  expect(await call("show_logs", { run, after: first.after })).toMatchObject({
    lines: [{ message: "two" }],
    more: false,
  });
  expect(errors).toEqual([]);
});

test("`stepwell mcp --url` has the tools of its key", async () => {
  const server = await openServer(sqlite);
  const { apiKey } = await server.as("read");
  const { tools, call } = await overStdio(["--url", server.url, "--api-key", apiKey]);
  expect(await tools()).toEqual(READING);
  expect(await call("list_runs")).toEqual({ runs: [], cursor: null });
  expect((await call("start_run", { workflow: "echo" })).error).toBe("forbidden");
});
