// Features that only read. features.js says what an entry holds.
import { repeat, until } from "../lib/measure.js";
import { APPROVER, STORED_RUNS } from "./site.js";
import { range } from "./workflows.js";

export const STORE = [STORED_RUNS, "runs stored"];
export const STEPS = [500, "steps"];
export const KILOBYTES = [100, "KB"];
export const CHILDREN = [100, "children"];
export const WAITS = [200, "open waits"];
const APPROVALS = [200, "open approvals"];
const DEFINITIONS = [20, "definitions"];
const ROWS = "tbody .row-link";

/** About ten rows to the kilobyte, as a vendor's export has them. */
export const rowsOf = (kilobytes) =>
  range(kilobytes * 10).map((id) => ({
    id,
    name: `Zoë Ñúñez ${id}`,
    city: "東京",
    tags: ["new", "b2b"],
    total: id / 8,
    paid: id % 3 > 0,
  }));

const once = (name, make) => (site, n) => site.kept(name, () => make(site, n));
export const longRun = once("long", (site, n) => site.ended("long", n));
export const wideRun = once("wide", (site, n) => site.waiting("wide", n));
const heavyRun = once("heavy", (site, n) => site.ended("echo", rowsOf(n)));
const familyRun = once("family", (site, n) => site.ended("family", n));
const heavyRuns = once("heavy runs", (site, n) =>
  site.allEnded(50, () => ({ workflow: "heavy", input: rowsOf(n) })),
);
const inbox = once("inbox", async (site, n) => {
  await site.allWaiting(n, () => ({ workflow: "sign-off", input: APPROVER }));
  await site.waiting("sign-off", "rare@example.test");
});
const definitions = once("definitions", (site, n) =>
  Promise.all(
    range(n).map((id) => site.engine.definitions.put({ id: `stored-${id}`, body: definitionOf(30) })),
  ),
);

export const definitionOf = (count, description = "") => ({
  description,
  steps: range(count).map((n) => ({ id: `nap-${n}`, kind: "sleep", ms: n })),
});

async function count(entries) {
  let seen = 0;
  for await (const _ of entries) seen++;
  return seen;
}

const listing = (name, filter, length, flags, more) => ({
  name: `list ${name}`,
  size: STORE,
  api: ({ runs }) => runs.list(filter),
  tool: () => ["list_runs", { brief: false, ...filter }],
  cli: flags && (() => ["runs", ...flags]),
  page: flags && (() => [`runs?${new URLSearchParams(filter)}`, ROWS]),
  check: ({ runs }) => runs.length === length,
  ...more,
});

export default [
  listing("all", {}, 50, []),
  listing("by status", { status: "succeeded" }, 50),
  listing("by a phase that none is in", { phase: "blocked" }, 0),
  listing("a rare workflow's failures", { workflow: "rare", status: "failed" }, 1, [
    "rare",
    "--status",
    "failed",
  ]),
  listing("1,000", { limit: 1000 }, 1000),
  listing("50 large runs", { workflow: "heavy" }, 50, ["heavy"], {
    // MCP gives a model only the beginning of so large a result.
    tool: undefined,
    size: [10, "KB"],
    linear: true,
    given: heavyRuns,
  }),
  listing("50 large runs, briefly", { workflow: "heavy", brief: true }, 50, undefined, {
    size: [10, "KB"],
    linear: true,
    given: heavyRuns,
  }),
  {
    name: "list by trace",
    size: STORE,
    given: (site) => site.oldest,
    api: ({ runs }, { traceId }) => runs.list({ traceId }),
    check: ({ runs }) => runs[0].workflow === "rare",
  },
  {
    name: "counts",
    size: STORE,
    http: (client) => client.call("count_runs"),
    check: ({ counts }) => counts.failed > 0 && counts.succeeded >= 500,
  },
  {
    name: "get by key",
    size: STORE,
    api: ({ runs }) => runs.get("oldest"),
    tool: () => ["show_run", { run: "oldest" }],
    cli: () => ["runs", "show", "oldest"],
    check: ({ run }) => run.workflow === "rare",
  },
  {
    name: "get the end of a long run",
    size: STEPS,
    given: longRun,
    api: ({ runs }, { runId }) => runs.get(runId, { limit: 100 }),
    tool: ({ runId }) => ["show_run", { run: runId }],
    cli: ({ runId }) => ["runs", "show", runId],
    prints: /finish +1 +failed/,
    page: ({ runId }) => [`runs/${runId}`, '.row[title="finish"]'],
    check: ({ attempts }) => attempts.at(-1).name === "finish",
  },
  {
    name: "get a large run",
    size: KILOBYTES,
    linear: true,
    given: heavyRun,
    api: ({ runs }, { runId }) => runs.get(runId),
    tool: ({ runId }) => ["show_run", { run: runId }],
    cli: ({ runId }) => ["runs", "show", runId],
    page: ({ runId }) => [`runs/${runId}?tab=data`, ".panel-body .code"],
    check: ({ run }, n) => run.output.length === n * 10,
  },
  {
    name: "get a wide run",
    size: WAITS,
    linear: true,
    given: wideRun,
    api: ({ runs }, { runId }) => runs.get(runId),
    page: ({ runId }) => [`runs/${runId}`, '.row[title="part"]'],
    check: ({ waits }, n) => waits.length === n,
  },
  {
    name: "why",
    size: WAITS,
    linear: true,
    given: wideRun,
    api: async ({ runs }, { runId }) => ({ why: await runs.why(runId) }),
    tool: ({ runId }) => ["why_run", { run: runId }],
    cli: ({ runId }) => ["runs", "why", runId],
    check: ({ why }, n) => why.includes(`and ${n - 3} more`),
  },
  {
    name: "cause",
    size: STEPS,
    linear: true,
    given: longRun,
    http: ({ runs }, { runId }) => runs.cause(runId, { limit: 10 }),
    check: ({ chain }) => chain.length === 10 && chain[0].name === "finish",
  },
  {
    name: "journal, ten events",
    size: STEPS,
    given: longRun,
    api: ({ runs }, { runId }) => runs.journal(runId, { limit: 10 }),
    check: ({ events, more }) => events.length === 10 && more,
  },
  {
    name: "watch",
    size: STEPS,
    linear: true,
    given: longRun,
    api: ({ runs }, { runId }) => count(runs.watch(runId)),
    cli: ({ runId }) => ["runs", "watch", runId],
    prints: /ended as failed/,
    check: (events, n) => events > 4 * n,
  },
  {
    name: "logs, 40 lines",
    size: STEPS,
    given: longRun,
    http: (client, { runId }) => client.call("list_run_logs", { run: runId, limit: 40 }),
    tool: ({ runId }) => ["show_logs", { run: runId, limit: 40 }],
    check: ({ lines }) => lines.at(-1).message === "row 39",
  },
  {
    name: "logs, all",
    size: STEPS,
    linear: true,
    given: longRun,
    cli: ({ runId }) => ["logs", "--run", runId],
    prints: /row 49\n/,
  },
  {
    name: "stream",
    size: [500, "chunks"],
    linear: true,
    given: once("talker", (site, n) => site.ended("talker", n)),
    api: ({ runs }, { runId }) => count(runs.stream(runId)),
    check: (chunks, n) => chunks === n,
  },
  {
    name: "trace a long run",
    size: STEPS,
    linear: true,
    given: longRun,
    api: ({ runs }, { runId }) => runs.trace(runId),
    page: ({ runId }) => [`runs/${runId}?tab=trace`, '.row[title="import row"]'],
    check: ({ spans }, n) => spans.length > n,
  },
  {
    name: "trace a tree",
    size: CHILDREN,
    linear: true,
    given: familyRun,
    api: ({ runs }, { runId }) => runs.trace(runId),
    check: ({ spans }, n) => spans.filter(({ name }) => name === "echo").length === 2 * n,
  },
  {
    name: "costs",
    size: STEPS,
    given: async (site, n) => {
      await longRun(site, n);
      await until(async () => (await site.client.call("list_costs")).costs.length > 0);
    },
    http: (client) => client.call("list_costs"),
    page: () => ["costs", ROWS],
    check: ({ costs }) => costs[0].model === "house",
  },
  {
    name: "approvals, a page",
    size: APPROVALS,
    given: inbox,
    api: ({ approvals }) => approvals.list({ limit: 20 }),
    page: () => ["inbox", "article.request"],
    check: ({ approvals }) => approvals.length === 20,
  },
  {
    name: "approvals of one approver",
    size: APPROVALS,
    linear: true,
    given: once("approver", (site, n) => inbox(site, n).then(() => site.signIn("rare@example.test"))),
    http: (_, person) => person.approvals.list(),
    check: ({ approvals }) => approvals.length === 1,
  },
  {
    name: "workflows",
    size: DEFINITIONS,
    linear: true,
    given: definitions,
    http: (client) => client.call("list_workflows"),
    tool: () => ["list_workflows", {}],
    cli: () => ["workflows"],
    page: () => ["workflows", "tr:last-child .counts *"],
    check: ({ workflows }, n) => workflows.filter(({ name }) => name.startsWith("stored-")).length === n,
  },
  {
    name: "audit, a rare action",
    size: [100, "entries"],
    linear: true,
    given: once("audit", async ({ client }, n) => {
      await client.keys.list();
      await repeat(n, () => client.runs.why("oldest"));
    }),
    http: ({ audit }) => audit.list({ action: "list_keys" }),
    cli: () => ["audit", "--action", "list_keys"],
    check: ({ entries }) => entries.length === 1,
  },
];
