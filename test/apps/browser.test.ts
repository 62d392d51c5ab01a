import { join } from "node:path";
import { chromium } from "playwright-core";
import { addPerson, createLink } from "stepwell/server";
import { expect, onTestFinished, test } from "vitest";
import { readApp } from "../../src/cli/apps/files.ts";
import { ROOT } from "../support/cli.ts";
import { until } from "../support/engine.ts";
import { openHost } from "./support.ts";

test("a colleague grants leave in a browser: another page's post does not count, and a double click counts once", async () => {
  const { http, engine, url, at, deploy, reaches, show } = await openHost();
  await http("POST", "/deploys", { files: readApp(join(ROOT, "examples/apps/leave")) });
  await http("POST", "/apps/leave/share", { visibility: "org" });
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
  onTestFinished(() => browser.close());
  const open = async (email) => {
    await addPerson(engine, { email, role: "viewer" });
    const page = await browser.newPage();
    await page.request.post((await createLink(engine, email, { url })).link, { maxRedirects: 0 });
    await page.goto(at("leave"));
    return page;
  };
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
