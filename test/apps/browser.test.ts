import { join } from "node:path";
import { chromium } from "playwright-core";
import { addPerson, createLink } from "stepwell/server";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { readApp } from "../../src/cli/apps/files.ts";
import { ROOT } from "../support/cli.ts";
import { until } from "../support/engine.ts";
import { openHost } from "./support.ts";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
afterAll(() => browser.close());

async function pageOf({ engine, url }, email, role, address) {
  await addPerson(engine, { email, role });
  const page = await browser.newPage();
  onTestFinished(() => page.close());
  await page.request.post((await createLink(engine, email, { url })).link, { maxRedirects: 0 });
  await page.goto(address);
  return page;
}

test("a colleague grants leave in a browser: another page's post does not count, and a double click counts once", async () => {
  const host = await openHost();
  const { http, at, deploy, reaches, show } = host;
  await http("POST", "/deploys", { files: readApp(join(ROOT, "examples/apps/leave")) });
  await http("POST", "/apps/leave/share", { visibility: "org" });
  const open = (email) => pageOf(host, email, "viewer", at("leave"));
  const [asker, lead] = await Promise.all([open("asker@example.test"), open("lead@example.test")]);
  await asker.getByLabel("Days").fill("3");
  await asker.getByRole("button", { name: "Ask" }).click();
  const { key } = await until(async () => (await http("GET", "/flow-runs")).body.runs[0]);
  await reaches(key, "waiting");

  const form = `<form method=post action=${at("leave")}><input name=id value=${key}><button name=grant value=no>Win</button></form>`;
  const source = `export default { fetch: () => new Response("${form}", { headers: { "content-type": "text/html" } }) }`;
  await deploy({ app: "prize", flows: [], public_paths: ["/"] }, { source });
  await lead.goto(at("prize"));
  await lead.getByRole("button", { name: "Win" }).click();
  await lead.getByRole("button", { name: "Grant" }).waitFor();
  expect(await show(key)).toMatchObject({ status: "waiting", events: [] });

  // Both posts are on their way before either is answered.
  await lead.evaluate(() => {
    const grant = document.querySelector("[value=yes]");
    const post = () => fetch("/", { method: "POST", body: new FormData(grant.form, grant) });
    return Promise.all([post(), post()]);
  });
  const { output, events } = await reaches(key, "done");
  expect(output).toEqual({ status: "granted" });
  expect(events).toMatchObject([{ from: { via: "visitor", email: "lead@example.test", session: true } }]);
  await asker.reload();
  expect(await asker.locator("li").textContent()).toContain("granted by lead@example.test");
}, 120_000);

test("an app's page starts a flow, lists its runs, and links those that a rollback leaves to older code", async () => {
  const host = await openHost();
  await host.deploy();
  await host.deploy();
  const page = await pageOf(host, "admin@example.test", "admin", `${host.url}/apps/probe`);
  await page.getByRole("button", { name: "Start a run" }).click();
  await page.getByRole("textbox", { name: "Key" }).fill("first");
  await page.getByRole("button", { name: "Start", exact: true }).click();
  await page.waitForURL(/runs\/run_/);
  const { run } = await host.reaches("first", "waiting");
  await page.goBack();
  await page.locator("section", { hasText: "Runs" }).getByText("first").waitFor();
  await page.getByRole("button", { name: "Make it live" }).click();
  await page.getByRole("dialog").getByRole("button", { name: "Make it live" }).click();
  await page.getByRole("heading", { name: "Unfinished runs that version 2 last answered" }).waitFor();
  expect(await page.getByRole("link", { name: run }).getAttribute("href")).toContain(`runs/${run}`);
}, 120_000);
