import { trace } from "@opentelemetry/api";
import { defineWorkflow, NonRetryableError } from "stepwell";
import { connect } from "stepwell/client";
import { createKey } from "stepwell/server";
import { describe, expect, test } from "vitest";
import { filesOf } from "../apps/support.ts";
import { latch, until, untilPhase } from "../support/engine.ts";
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
import { order, world } from "./workflows.ts";

describe("the dashboard in Chromium", { timeout: 120_000 }, () => {
  test("a run is started, watched, approved by a second person on a phone, and retried after it fails", async () => {
    const { engine, signIn } = await openDashboard({ drawn: [order] });
    const shade = latch();
    Object.assign(world, { pack: (item) => item === "shade" && shade.opened, carrierIsDown: true });
    const page = await signIn("operator");
    await sees(page, "No runs yet");
    await link(page, "Start one");
    await link(page, "order");
    await node(page, "total > 500").waitFor();
    await command(page, "Start a run", "Start", { id: "A-7", total: "-1" });
    await sees(page.getByRole("alert"), "total");
    await expectAccessible(page);
    await page.getByLabel("total").fill("940");
    await press(page, "Start");

    await shows(page, "charge card", "succeeded");
    await sees(node(page, "pack"), "1 of 2");
    await shows(page, "pack", "running");
    shade.open();
    await shows(page, "review large order", "waiting");
    await sees(node(page, "const item of items"), "3 rounds");
    await sees(node(page, "review large order"), /expires in (2d|1d 23h)/);
    await sees(page, 'It is waiting at "review large order"');
    expect(await node(page, "check for fraud").getAttribute("class")).toContain("unreached");
    expect(await page.locator(".node-caption", { hasText: "(" }).allTextContents()).toEqual([
      " yes (taken)",
      " no (skipped)",
    ]);
    await sees(page.locator(".facts"), "operator@example.com");
    await expectAccessible(page);
    await link(page, "Open the request");
    await sees(page, "This request was not put to operator@example.com.");
    await page.goBack();

    const phone = await signIn("approver", PHONE);
    await phone.goto(`inbox?run=${runIdIn(page)}`);
    await sees(phone, "A-7");
    expect(await phone.getByRole("navigation").getByRole("link").count()).toBe(1);
    expect(await phone.evaluate(() => document.querySelector("main").scrollWidth)).toBe(PHONE.viewport.width);
    await expectAccessible(phone);
    await phone.getByLabel("Note").fill("Known customer");
    await phone.getByRole("button", { name: "Approve" }).tap();
    await sees(phone, "Nothing is waiting");

    await shows(page, "book carrier", "failed");
    await sees(node(page, "review large order"), "approved");
    await node(page, "review large order").click();
    await sees(step(page), "approver@example.com");
    await sees(step(page), "Known customer");
    await node(page, "book carrier").click();
    await sees(step(page), "The carrier refused the booking");
    await sees(step(page), 'await wf.do("book carrier"');
    await page.emulateMedia({ colorScheme: "dark" });
    await expectAccessible(page);
    world.carrierIsDown = false;
    await command(page, "Retry from here", "Retry");
    await runIs(page, "Succeeded");
    await shows(page, "send receipt", "succeeded");
    expect(await step(page).locator(".attempts .status").allTextContents()).toEqual(["Succeeded", "Failed"]);

    const runId = runIdIn(page);
    expect(await engine.runs.wait(runId)).toBe("Receipt for A-7");
    await node(page, "charge card").click();
    await page.reload();
    await sees(step(page), "94000n");
    await node(page, "send receipt").click();
    await link(step(page), "run_");
    await shows(page, "mail", "succeeded");
    await link(page, runId);
    await shows(page, "send receipt", "succeeded");
  });

  test("markup in names, payloads, logs, streams, spans and errors stays text", async () => {
    const markup = (place) => `<img src=x onerror=alert(1) id="${place}">`;
    const name = `${markup("workflow")}/?#%`;
    const marked = defineWorkflow({
      meta: { name, description: markup("description") },
      async run(wf) {
        await wf.do(markup("step"), async ({ log, stream }) => {
          log(markup("log"));
          await stream(markup("chunk"));
          trace.getTracer("test").startSpan(markup("span")).end();
          return { [markup("key")]: markup("output") };
        });
        await wf.approval(markup("approval"), { details: { [markup("term")]: markup("detail") } });
        throw new NonRetryableError(markup("error"));
      },
    });
    const { signIn, start } = await openDashboard({ workflows: [marked] });
    const runId = await start(name, markup("input"), { idempotencyKey: markup("idempotency") });
    const page = await signIn("admin");
    const staysText = async (...places) => {
      for (const place of places)
        await sees(page.locator("main"), new RegExp(`<img src=x onerror=alert\\(1\\) id=\\\\?"${place}`));
      expect(await page.locator("main img").count()).toBe(0);
    };
    await staysText("workflow", "input", "idempotency");
    await link(page, "Inbox");
    await staysText("approval", "term", "detail");
    await press(page, "Approve");
    await link(page, "Workflows");
    await link(page, name);
    await page.reload();
    await staysText("workflow", "description");
    await page.goto(`runs/${runId}?tab=data`);
    await staysText("error", "input", "log");
    await link(page, "Journal");
    await staysText("log", "output");
    await link(page, "Trace");
    await staysText("span");
    await page.locator("a.node-face").first().click();
    await staysText("step", "key", "output", "chunk", "log");
  });

  test("a run is paused, hurried along in dev, and followed across a restart of the server", async () => {
    const { engine, server, serveAgain, signIn, start } = await openDashboard({ dev: {} });
    const runId = await start("reminder");
    const page = await signIn("admin");
    await link(page, "reminder");
    await press(page, "Pause");
    await untilPhase(engine, runId, "paused");
    await press(page, "Resume");
    await node(page, "wait a day").click();
    await press(page, "Skip the sleep");
    await sees(node(page, "sync"), /attempt 2 in \d/);
    await node(page, "sync").click();
    await command(page, "Supply a result", "Supply", { Result: '{"by": "hand"}' });
    await shows(page, "reply", "waiting");
    await sees(page, 'It is waiting at "reply"');
    await command(page, "Send event", "Send", { Payload: "{oops" });
    await sees(page.getByRole("alert"), "Payload could not be read as JSON");
    await page.getByLabel("Payload").fill('"thanks"');
    await press(page, "Send");
    expect(await engine.runs.wait(runId)).toEqual({ synced: { by: "hand" }, payload: "thanks" });

    await command(page, "Fork from here", "Fork");
    await until(() => runIdIn(page) !== runId);
    await shows(page, "sync", "retrying");
    await server.close({ grace: 0 });
    await sees(page, "Reconnecting");
    await engine.runs.cancel(runIdIn(page));
    await serveAgain();
    await shows(page, "sync", "cancelled");
    await runIs(page, "Cancelled");
    await page.getByText("Reconnecting").waitFor({ state: "detached" });
  });

  test("runs are found by key and trace with the keyboard, cancelled and retried in bulk, and erased", async () => {
    const { engine, signIn, start } = await openDashboard();
    const traceId = "ab".repeat(16);
    const first = await start("reminder", undefined, {
      idempotencyKey: "first",
      traceparent: `00-${traceId}-${"cd".repeat(8)}-01`,
    });
    const [second, third] = [await start("reminder"), await start("reminder")];
    await engine.runs.wait(await start("receipt", "A-1", { subject: "user-9" }));
    const statuses = () =>
      Promise.all([first, second, third].map(async (id) => (await engine.runs.get(id)).run.status));
    const page = await signIn("admin");
    const search = async (text) => {
      await page.keyboard.press("/");
      await page.getByRole("combobox", { name: "Search" }).fill(text);
      await page.keyboard.press("Enter");
    };
    await page.goto("runs/cut%E0");
    await sees(page, "No such run");
    await search("no-such-key");
    await sees(page, "No such run");
    await search("first");
    await sees(page, first);
    await search(traceId);
    await sees(page.getByRole("table"), "first");
    expect(await page.locator("tbody tr").count()).toBe(1);
    await page.keyboard.press("j");
    await page.keyboard.press("Enter");
    await page.waitForURL(`**/runs/${first}`);

    await page.keyboard.type("gr");
    await page.getByLabel(`Select ${second}`).check();
    await expectAccessible(page);
    await command(page, "Cancel 1", "Cancel them");
    await sees(page, "Cancelled 1 run.");
    expect(await statuses()).toEqual(["running", "cancelled", "running"]);
    await link(page, "Running 2");
    await command(page, "Cancel all", "Cancel them");
    await sees(page, "No runs match");
    await link(page, "Cancelled 3");
    await command(page, "Retry all", "Retry them");
    await sees(page, "Retried 3 runs.");
    expect(await statuses()).toEqual(["running", "running", "running"]);

    await link(page, "Erasure");
    await page.getByLabel("Subject").fill("user-9");
    await command(page, "Erase…", "Erase for good");
    await sees(page.locator(".totals"), /^Runs erased1$/);
    expect((await engine.runs.list({ workflow: "receipt" })).runs).toEqual([]);
  });

  test("an agent's question is answered in the inbox, and its turn shows transcript, nudge and cost", async () => {
    const { signIn, start } = await openDashboard();
    await start("triage");
    const page = await signIn("operator");
    await link(page, "triage");
    await shows(page, "agent", "waiting");
    await node(page, "agent").click();
    await sees(step(page), "Is the customer on a paid plan?");
    await link(page, "Answer in the inbox");
    await page.getByLabel("Your answer").fill("Yes, since May");
    await press(page, "Reply");
    await sees(page, "Nothing is waiting");
    await page.goBack();
    for (const text of ["Which team takes this ticket?", "1 nudge", "Yes, since May", '"billing"', "$0.25"])
      await sees(step(page), text);
    await link(page, "Costs");
    for (const [by, name] of [
      ["workflow", "triage"],
      ["model", "small-model"],
      ["day", ""],
    ])
      await sees(page.getByRole("table", { name: `Cost by ${by}` }).getByRole("row", { name }), "$0.25");
    await expectAccessible(page);
  });

  test("a long run is read from its end, and only the rows in view are drawn", async () => {
    const { engine, signIn, start } = await openDashboard();
    const runId = await start("counting", 700);
    await engine.runs.wait(runId);
    const page = await signIn("viewer");
    const earlier = latch();
    await page.route("**/batch", async (route) => {
      if (route.request().postData().includes("list_run_events")) await earlier.opened;
      await route.continue();
    });
    await page.goto(`runs/${runId}`);
    const timeline = page.getByRole("region", { name: "Timeline" });
    await sees(timeline, "count 700");
    earlier.open();
    await sees(node(page, "count $"), "×700");
    await sees(timeline, "count 700");
    expect(await timeline.getByRole("listitem").count()).toBeLessThan(60);
    await timeline.press("Home");
    await link(timeline, "count 2 step");
    await sees(step(page), "2 of 700");
    expect(await page.getByRole("button", { name: /Retry|Fork/ }).count()).toBe(0);
  });

  test("an admin gives a hosted app's connection its key, shares the app, and rolls it back", async () => {
    const { engine, url, signIn } = await openDashboard({ apps: { remoteDeploys: true, folder: tempDir() } });
    const client = connect({ url, apiKey: (await createKey(engine, { scopes: ["admin"] })).apiKey });
    const connections = [{ slug: "payments", hosts: ["pay.example.com"] }];
    for (const flows of [[], [{ name: "refund" }]])
      await client.call("deploy_app", { files: filesOf({ app: "shop", connections, flows }) });
    const page = await signIn("admin");
    await link(page, "Apps");
    await sees(page, "1 key missing");
    await link(page, "shop");
    await command(page, "Add a key", "Save", { Key: "example-key" });
    await sees(page, "has a key");
    await command(page, "Share", "Save", { "Shared with": "viewer@example.com" });
    await sees(page.locator(".facts"), "viewer@example.com");
    await command(page, "Make it live", "Make it live");
    await sees(page, "Version 1 (live)");
  });

  test("a deep link asks for sign-in first, a key can stand in, and signing out ends it", async () => {
    const { engine, url, start } = await openDashboard();
    const runId = await start("order", { id: "A-2", total: 900 });
    const page = await openPage(url);
    await page.goto(`inbox?run=${runId}`);
    await page.getByText("Use an API key").click();
    await page.getByLabel("API key").fill("not-a-key");
    await press(page, "Continue");
    await sees(page, "That key is unknown");
    await expectAccessible(page);
    await page.getByLabel("API key").fill((await createKey(engine, { scopes: ["admin"] })).apiKey);
    await press(page, "Continue");
    await sees(page, "Only a person may decide");
    await press(page, "Sign out");
    await sees(page, "Sign in to Stepwell");
  });
});
