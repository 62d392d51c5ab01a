// Debian's Chromium against a real server, which serves the dashboard from dist.
import { fileURLToPath } from "node:url";
import axe from "axe-core";
import { type Browser, chromium } from "playwright-core";
import { addPerson, createLink, listen, storeGraphs } from "stepwell/server";
import { answer, noAnswer, scripted } from "stepwell/testing";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { openEngine } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { WORKFLOWS, world } from "./workflows.ts";

const file = fileURLToPath(new URL("workflows.ts", import.meta.url));

let browser: Browser;
beforeAll(async () => {
  browser = await chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
});
afterAll(() => browser?.close());

const usage = { model: "small-model", inputTokens: 1200, outputTokens: 300, costUsd: 0.25 };
const MOVES = { first: noAnswer.silent(), nudge: noAnswer.asks("Is the customer on a paid plan?") };
const sorter = scripted(answer(({ kind }) => MOVES[kind] ?? answer("billing").spending(usage)));

/** A browser of its own. Any uncaught error, or request to an origin but these, fails the test. */
export async function openPage(url, { otherOrigin = url, ...options } = {}) {
  const context = await browser.newContext({
    baseURL: url,
    // With no GPU, a spinner keeps a core busy.
    reducedMotion: "reduce",
    viewport: { width: 1280, height: 900 },
    ...options,
  });
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on(
    "console",
    (message) => /Content.Security|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    "request",
    (request) =>
      [url, otherOrigin].some((own) => request.url().startsWith(new URL(own).origin)) ||
      faults.push(request.url()),
  );
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** `drawn` are the workflows whose source is read. */
export async function openDashboard({ workflows = WORKFLOWS, drawn = [], ...options } = {}) {
  Object.assign(world, { pack: async () => {}, carrierIsDown: false });
  const engine = await openEngine({ db: await sqlite.newDb(), workflows, agents: { sorter } });
  await storeGraphs(
    engine,
    drawn.map((workflow) => ({ workflow, file, exportName: workflow.name })),
  );
  const serve = async (port) => {
    const server = await listen(engine, { ...options, port });
    onTestFinished(() => server.close({ grace: 0 }));
    return server;
  };
  const server = await serve(options.port ?? 0);
  const { url } = server;
  const signIn = async (role, pageOptions = undefined) => {
    const email = `${role}@example.com`;
    await addPerson(engine, { email, role });
    const page = await openPage(url, pageOptions);
    await page.goto((await createLink(engine, email, { url })).link);
    await page.getByRole("button").click();
    await page.getByRole("navigation", { name: "Sections" }).waitFor();
    return page;
  };
  const start = async (workflow, input = undefined, more = {}) =>
    (await engine.runs.start({ workflow, input, ...more })).runId;
  return { engine, server, url, signIn, start, serveAgain: () => serve(Number(new URL(url).port)) };
}

export const PHONE = { viewport: { width: 375, height: 700 }, isMobile: true, hasTouch: true };

export const link = (within, name) => within.getByRole("link", { name }).first().click();
export const step = (page) => page.getByRole("region", { name: "Step" });
export const runIdIn = (page) => /run_\w+/.exec(page.url())[0];

export const node = (page, text) => page.locator(".node", { hasText: text });

/** Waits until a node shows a status. */
export const shows = (page, text, status) =>
  node(page, text)
    .and(page.locator(`[data-status="${status}"]`))
    .waitFor();

export const sees = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();

export const runIs = (page, status) => sees(page.locator(".page-title"), status);

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();

/** Opens a command's dialog, fills it in by label, and confirms it. */
export async function command(page, opener, confirm, fields = {}) {
  await press(page, opener);
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields))
    await dialog.getByLabel(label, { exact: true }).fill(text);
  await press(dialog, confirm);
}

export async function expectAccessible(page) {
  await page.evaluate(`if (!window.axe) { ${axe.source} }`);
  const { violations } = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })");
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(
    serious.flatMap(({ id, nodes }) =>
      nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`),
    ),
  ).toEqual([]);
}
