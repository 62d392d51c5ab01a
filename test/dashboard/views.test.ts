// Workflows that are not code, lists that take pages, and signing in at a provider.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { defineWorkflow, httpFlow } from "stepwell";
import { acp } from "stepwell/agents";
import { connect } from "stepwell/client";
import { addPerson, createKey } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { filesOf } from "../apps/support.ts";
import { openProvider } from "../people/provider.ts";
import { until } from "../support/engine.ts";
import { tempDir } from "../support/stores.ts";
import {
  command,
  expectAccessible,
  link,
  node,
  openDashboard,
  openPage,
  PHONE,
  press,
  runIdIn,
  runIs,
  sees,
  shows,
  step,
} from "./support.ts";
import { receipt } from "./workflows.ts";

const open = (page, text) => page.locator("a.node-face", { hasText: text }).first().click();

describe("the dashboard in Chromium", { timeout: 120_000 }, () => {
  test("a flow's diagram grows as its run goes, and the run is answered, retried and forked from its nodes", async () => {
    const answers = {
      start: {
        next: "decide",
        state: { order: 41 },
        wait: { event: "verdict", timeout: "3d", otherwise: "lapse" },
      },
      decide: { next: "pay", sleep: "1d" },
      pay: { fail: "The card was closed" },
    };
    const endpoint = createServer(async (request, response) => {
      const answer = answers[(await json(request)).step];
      response.writeHead(answer ? 200 : 503).end(JSON.stringify(answer));
    }).listen(0, "127.0.0.1");
    await once(endpoint, "listening");
    onTestFinished(() => void endpoint.close().closeAllConnections());
    const refund = httpFlow({ name: "refund", url: `http://127.0.0.1:${endpoint.address().port}` });
    const { signIn, start } = await openDashboard({ workflows: [refund], dev: {} });
    const runId = await start("refund");
    const page = await signIn("operator");
    await page.goto(`runs/${runId}`);
    await shows(page, "event verdict", "waiting");
    await command(page, "Send event", "Send", { Payload: '{"approve": true}' });
    await shows(page, "sleep", "sleeping");
    await open(page, /^decide/);
    for (const text of ['"order"', '"approve"', "operator@example.com"]) await sees(step(page), text);
    await open(page, "sleep");
    await press(page, "Skip the sleep");
    await runIs(page, "Failed");
    await shows(page, /^paystep/, "failed");

    answers.pay = undefined;
    await open(page, /^paystep/);
    await command(page, "Retry from here", "Retry");
    await sees(step(page), "retry 1");
    await command(page, "Supply a result", "Supply", { Result: '"paid"' });
    await sees(page.getByRole("alert"), "The answer");
    await page.getByLabel("Result", { exact: true }).fill('{"done": true}');
    await press(page, "Supply");
    await runIs(page, "Succeeded");
    await open(page, "event verdict");
    await command(page, "Fork from here", "Fork");
    await until(() => runIdIn(page) !== runId);
    await shows(page, "event verdict", "waiting");

    await link(page, "Version 1");
    await sees(page, "the steps that its latest runs took");
    await node(page, "lapse").waitFor();
  });

  test("a JSON workflow shows each version, starts from its schema, and is followed into its child", async () => {
    const { engine, signIn } = await openDashboard({ dev: {} });
    const tip = { id: "tip", kind: "wait_event", event: "tip", timeout_ms: 1, on_timeout: "continue" };
    const steps = [
      { id: "topics", kind: "foreach", over: "input.topics", body: tip },
      { id: "write", kind: "task" },
      { id: "post", kind: "subworkflow", definition: "receipt", input: "D-1" },
    ];
    const topics = { type: "array", items: { type: "string" } };
    const input_schema = { type: "object", required: ["topics"], properties: { topics } };
    for (const body of [{ steps: [{ id: "nap", kind: "sleep", ms: 1 }] }, { input_schema, steps }])
      await engine.definitions.put({ id: "digest", body });
    const page = await signIn("operator");
    await page.goto("workflows/digest");
    await sees(page, '"subworkflow"');
    await page.getByLabel("Version").selectOption("1");
    await node(page, "nap").waitFor();
    await sees(page, '"nap"');
    await command(page, "Start a run", "Start", { topics: '["rust", "tea"]' });

    await shows(page, "write", "queued");
    await shows(page, "event tip", "expired");
    await sees(node(page, "input.topics"), "2 rounds");
    await open(page, "event tip");
    await sees(step(page), '"on_timeout"');
    await open(page, "write");
    await sees(step(page), '"tea"');
    await command(page, "Supply a result", "Supply", { Result: '"Written"' });
    await runIs(page, "Succeeded");
    await command(page, "Retry from here", "Retry");
    await shows(page, "write", "queued");
    await command(page, "Supply a result", "Supply", { Result: '"Again"' });
    await shows(page, "post", "succeeded");
    await open(page, "post");
    await link(step(page), "run_");
    await shows(page, "mail", "succeeded");
  });

  test("schedules and real versions are listed, runs are paged both ways, and polling leaves the audit log alone", async () => {
    const schedules = [{ name: "new year", cron: "0 0 1 1 *", timezone: "Asia/Tokyo" }];
    const yearly = [3, 20270101].map((version) =>
      defineWorkflow({ meta: { name: "yearly", version }, schedules, run: async () => {} }),
    );
    const { engine, url, signIn } = await openDashboard({ workflows: [...yearly, receipt] });
    const runs = await engine.runs.startMany(
      Array.from({ length: 101 }, () => ({ workflow: receipt, input: "A" })),
    );
    await Promise.all(runs.map(({ runId }) => engine.runs.wait(runId)));
    const page = await signIn("viewer");
    const pages = [];
    for (const name of ["Next page", "Next page", "Previous page", "First page"]) {
      await until(async () => (await page.locator(".row-link").count()) > 0);
      const hrefs = await page.locator(".row-link").evaluateAll((links) => links.map(({ href }) => href));
      pages.push(hrefs);
      await link(page, name);
      await page.locator(`.row-link[href$="${/run_\w+/.exec(hrefs[0])}"]`).waitFor({ state: "detached" });
    }
    expect(new Set(pages.slice(0, 3).flat()).size).toBe(101);
    expect(pages[3]).toEqual(pages[1]);
    const admin = connect({ url, apiKey: (await createKey(engine, { scopes: ["admin"] })).apiKey });
    await page.locator(".row-link").first().waitFor();
    expect((await admin.audit.list({ action: "list_runs" })).entries).toHaveLength(3);

    await page.goto("workflows/yearly");
    await sees(
      page.getByRole("table", { name: "Schedules" }).getByRole("row", { name: /new year.*Asia\/Tokyo/ }),
      /^in \d/,
    );
    await sees(page, "No diagram of this version");
    await page.keyboard.press("?");
    await sees(page.getByRole("dialog"), "Go to inbox");
    await page.keyboard.press("Escape");
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await page.keyboard.press("t");
    await page.locator("html[data-theme=dark]").waitFor();
    expect(await page.getByRole("option").allTextContents()).toEqual(["Version 20270101", "Version 3"]);
    await expectAccessible(page);
  });

  test("a hosted flow's run links to its app, and its attempts name the version that took them", async () => {
    const { engine, url, signIn } = await openDashboard({ apps: { remoteDeploys: true, folder: tempDir() } });
    const client = connect({
      url,
      apiKey: (await createKey(engine, { scopes: ["admin"], name: "deployer" })).apiKey,
    });
    const server = "export default { fetch: () => Response.json({ done: true }) };";
    await client.call("deploy_app", {
      files: filesOf({ app: "shop", flows: [{ name: "refund", retries: 2 }] }, server),
    });
    const { run } = await client.call("start_flow", { flow: "refund" });
    const page = await signIn("viewer");
    await page.goto(`runs/${run}`);
    await sees(page.locator(".facts"), "deployer");
    await shows(page, "2 retries", "succeeded");
    await open(page, "start");
    await sees(step(page), "version 1");
    await link(page, "shop");
    await sees(page, "Version 1 (live)");
  });

  test("an agent's request for permission shows its command, and is denied on a phone", async () => {
    const folder = tempDir();
    const agent = fileURLToPath(new URL("../agents/small-agent.js", import.meta.url));
    const permit = ["permit", { kind: "execute", title: "Tidy up", rawInput: { command: "rm -r build" } }];
    const coder = defineWorkflow({
      meta: { name: "coder" },
      async run(wf) {
        const runtime = acp({ command: process.execPath, args: [agent, folder] });
        const opened = await wf.agents.open({ key: "coder", runtime, allow: "ask" });
        await opened.run({ prompt: `DO ${JSON.stringify({ first: [permit] })}`, nudge: false });
      },
    });
    const { engine, signIn, start } = await openDashboard({ workflows: [coder] });
    const runId = await start("coder");
    const phone = await signIn("operator", PHONE);
    await until(async () => (await engine.approvals.list()).approvals.length > 0);
    await phone.goto(`inbox?run=${runId}`);
    await sees(phone, "Tidy up");
    await sees(phone, /^rm -r build$/);
    await press(phone, "Deny");
    await sees(phone, "This run has no open request");
    await phone.goto(`runs/${runId}`);
    await sees(node(phone, "agent"), "blocked");
  });

  test("the sign-in button goes to the provider, and back to the page that was asked for", async () => {
    const options = await openProvider();
    const { engine, url, start } = await openDashboard(options);
    const runId = await start("receipt", "A-1");
    const page = await openPage(url, { otherOrigin: options.oidc.issuer });
    await page.goto(`runs/${runId}?tab=data`);
    await link(page, "Sign in with your organization");
    await page.locator("[name=login]").fill("lead");
    await page.locator("[name=password]").fill("any");
    await press(page, "Sign-in");
    await press(page, "Continue");
    await sees(page, "lead@example.test has no role here");
    await expectAccessible(page);
    await link(page, "Back to sign-in");
    await sees(page, "Sign in to Stepwell");

    await addPerson(engine, { email: "lead@example.test", role: "viewer" });
    await page.goto(`runs/${runId}?tab=data`);
    await link(page, "Sign in with your organization");
    await sees(page, '"Receipt for A-1"');
    expect(page.url()).toBe(`${url}/runs/${runId}?tab=data`);
  });
});
