// The dashboard in Chromium: lists over a small store and a large one, and a short run against a long one.
import { launchChromium, signedInPage } from "../lib/browser.js";
import { percentile, repeat, timed, until } from "../lib/measure.js";
import { note } from "../lib/report.js";

export const description = "The dashboard's lists with a million runs stored, and a 10,000-step run's page";

const BATCH = 1000;
const SCROLL_FRAMES = 120;
/** Each page's address, and what shows that it has been drawn. */
const LISTS = {
  "The list of runs": ["runs", "tbody .row-link"],
  "The list of failed runs": ["runs?status=failed", "tbody .row-link"],
  "The list of one workflow's runs": ["runs?workflow=broken", "tbody .row-link"],
  "The list of workflows, with counts": ["workflows", ".counts a"],
};

export default async function (bench) {
  const [count, steps] = [bench.size(1_000_000, 3 * BATCH), bench.size(10_000, 1000)];
  const [stored, long] = [`${count.toLocaleString("en")} runs`, `${steps.toLocaleString("en")}-step run`];
  const { rounds } = bench.plan;
  const rows = [];
  for (const contender of bench.stepwells()) {
    note(`  ${contender}: filling a store with ${stored}`);
    const [few, many] = await repeat(2, async (index) => {
      const server = bench.process(import.meta.url);
      const site = await server.call("serve", {
        db: await bench.store(contender),
        count: index ? count : BATCH,
      });
      return { server, site };
    });
    const lists = await bench.isolated(import.meta.url, "lists", { sites: [few.site, many.site], rounds });
    const busy = await many.server.call("firstPageUnderLoad", { ...many.site, rounds });
    const runs = await repeat(2, (index) => many.server.call("runOf", index ? steps : 10));
    const { opens, frames } = await bench.isolated(import.meta.url, "runPages", {
      site: many.site,
      runs,
      rounds,
    });
    for (const { server } of [few, many]) await server.call("close").then(() => server.stop());

    const within2x = (name, [base, samples], baseName) => ({
      name,
      samples,
      versus: { name: baseName, samples: base },
      atLeast: 0.5,
    });
    const own = [
      ...Object.entries(lists).map(([name, pair]) => within2x(`${name}, of ${stored}`, pair, "1,000 runs")),
      { name: "A page of runs and the counts from the API, beside live work", samples: busy, atMost: 200 },
      within2x(`Opening a ${long}`, opens, "a 10-step run"),
      { name: "A frame while scrolling it, 95th percentile", samples: frames, atMost: 34 },
    ];
    rows.push(...own.map((row) => ({ ...row, contender, unit: "ms" })));
  }
  return rows;
}

let engine;
let server;

export async function serve({ db, count }) {
  const { createEngine, defineWorkflow, NonRetryableError } = await import("../../dist/index.js");
  const { createKey, listen } = await import("../../dist/server/index.js");
  const counting = defineWorkflow({
    meta: { name: "counting" },
    async run(wf, steps) {
      for (let n = 1; n <= steps; n++) await wf.do(`count ${n}`, () => n);
    },
  });
  const broken = defineWorkflow({
    meta: { name: "broken" },
    run: () => Promise.reject(new NonRetryableError("No stock")),
  });
  engine = await createEngine({ db, workflows: [counting, broken] });
  const starts = Array.from({ length: BATCH }, (_, n) => ({
    workflow: n % 10 ? counting : broken,
    input: 0,
  }));
  await repeat(count / BATCH, async () => {
    const runs = await engine.runs.startMany(starts);
    await Promise.allSettled(runs.map(({ runId }) => engine.runs.wait(runId)));
  });
  await until(async () => (await engine.runs.list({ status: "running", limit: 1 })).runs.length === 0);
  server = await listen(engine, { port: 0 });
  return { url: server.url, apiKey: (await createKey(engine, { scopes: ["read"] })).apiKey };
}

export async function runOf(steps) {
  const { runId } = await engine.runs.start({ workflow: "counting", input: steps });
  await engine.runs.wait(runId);
  return { runId, steps };
}

export async function firstPageUnderLoad({ url, apiKey, rounds }) {
  const client = (await import("../../dist/client/index.js")).connect({ url, apiKey });
  let working = true;
  const work = Array.from({ length: 20 }, async () => {
    while (working) await runOf(3);
  });
  const read = async () => {
    const [{ runs }] = await Promise.all([client.runs.list({ status: "failed" }), client.call("count_runs")]);
    if (runs.length !== 50) throw new Error(`The first page has ${runs.length} runs.`);
  };
  await read();
  const samples = await repeat(rounds, () => timed(read));
  working = false;
  await Promise.all(work);
  return samples;
}

export async function close() {
  await server.close({ grace: 0 });
  await engine.close();
}

/** Gives `work` a page, and a function that loads an address and says when a selector was first drawn. */
async function inBrowser(sites, work) {
  const browser = await launchChromium();
  const page = await signedInPage(browser, sites);
  const open = async ({ url }, path, selector) => {
    await page.goto(`${url}/${path}`, { waitUntil: "commit" });
    const drawn = await page.waitForFunction(
      (wanted) => document.querySelector(wanted) && performance.now(),
      selector,
    );
    return drawn.jsonValue();
  };
  try {
    return await work(open, page);
  } finally {
    await browser.close();
  }
}

/** The two alternate, so that a drift in the machine's speed falls on both. The first round warms up. */
async function compare(rounds, measure) {
  const pairs = (await repeat(rounds + 1, () => repeat(2, measure))).slice(1);
  return [0, 1].map((index) => pairs.map((pair) => pair[index]));
}

export function lists({ sites, rounds }) {
  return inBrowser(sites, async (open) => {
    const times = {};
    for (const [name, [path, selector]] of Object.entries(LISTS))
      times[name] = await compare(rounds, (index) => open(sites[index], path, selector));
    return times;
  });
}

/** In the page: scrolls the timeline a screen's half each frame, and gives each frame's milliseconds. */
async function scrollTimeline(count) {
  const list = document.querySelector(".virtual");
  const frame = () => new Promise(requestAnimationFrame);
  const gaps = [];
  list.scrollTop = list.scrollHeight;
  for (let last = await frame(); gaps.length < count; ) {
    list.scrollTop -= list.clientHeight / 2;
    const now = await frame();
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}

export function runPages({ site, runs, rounds }) {
  return inBrowser([site], async (open, page) => {
    // Open means that the diagram has its state, and the timeline its last step.
    const drawn = ({ steps }) => `.split:has(.node[data-status]) .row[title="count ${steps}"]`;
    const opens = await compare(rounds, (index) =>
      open(site, `runs/${runs[index].runId}`, drawn(runs[index])),
    );
    await page.waitForSelector(`.virtual li[aria-setsize="${runs[1].steps}"]`);
    const frames = await repeat(rounds, async () =>
      percentile(await page.evaluate(scrollTimeline, SCROLL_FRAMES), 0.95),
    );
    return { opens, frames };
  });
}
