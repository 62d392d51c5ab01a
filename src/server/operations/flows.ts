// The flows of hosted apps and their runs, in the protocol's own words.
import { z } from "zod";
import { noPreview } from "../../apps/deploys.ts";
import { type App, appsOf, ownApp, readApp } from "../../apps/records.ts";
import { declared, flowIn, poolOf, runsOf, type Site, siteIn, startFlow } from "../../apps/site.ts";
import { FLOW_STATUSES, type FlowRun } from "../../flows/views.ts";
import { runNotFound } from "../../kernel/decide.ts";
import { invalid } from "../../values/check.ts";
import { hasCode, quote, StepwellError } from "../../values/errors.ts";
import { type Call, operation } from "../operation.ts";
import { recordedAddress } from "../people/address.ts";
import { flowFields } from "./apps.ts";
import * as s from "./schemas.ts";

interface Where {
  app?: string;
  preview?: string;
}

const where = {
  app: s.name.optional().describe("Needed only when the name is ambiguous."),
  preview: s.name.optional().describe("A preview, in place of the live app."),
};
const onRun = { run: s.run, ...where };

async function appsIn({ core, project }: Call, { app }: Where): Promise<App[]> {
  return app === undefined ? appsOf(core, project) : [ownApp(await readApp(core, app), project, app)];
}

async function sitesIn(call: Call, given: Where): Promise<Site[]> {
  const { app = "The project", preview } = given;
  const sites = (await appsIn(call, given)).flatMap(
    (one) => siteIn(one, preview, call.core.clock.now()) ?? [],
  );
  if (sites.length === 0 && preview !== undefined) throw noPreview(app, preview);
  return sites;
}

function only<Found extends { app: App }>(found: Found[], name: string, none: Error): Found {
  const apps = found.map(({ app }) => app.name).join(", ");
  if (found.length > 1) throw invalid(`${quote(name)} is in the apps ${apps}. Say which, with --app or app.`);
  if (found[0]) return found[0];
  throw none;
}

async function siteWith(call: Call, { flow, ...given }: Where & { flow: string }): Promise<Site> {
  const sites = (await sitesIn(call, given)).filter((site) => declared(site, flow));
  const message = `There is no flow ${quote(flow)}${given.app ? ` in ${given.app}` : ""}. \`stepwell flows\` lists them.`;
  return only(sites, flow, new StepwellError("unknown_workflow", message));
}

/** The runs of a preview that is gone can still be read. */
async function findRun(call: Call, { run, ...given }: Where & { run: string }) {
  const found = [];
  for (const app of await appsIn(call, given)) {
    const runs = runsOf(call.core, app, given.preview);
    try {
      found.push({ app, runs, id: await runs.idOf(run) });
    } catch (error) {
      if (!hasCode(error, "run_not_found")) throw error;
    }
  }
  const one = only(found, run, runNotFound(run));
  call.target = one.id;
  return one;
}

const runsWith = async (...args: Parameters<typeof findRun>) => (await findRun(...args)).runs;

function whyPaused(site: Site, until: string): string {
  const whose = site.preview ? "previews" : "live runs";
  const steps = poolOf(site).stepsADay?.toLocaleString("en-US");
  return `the app's ${whose} used today's ${steps} flow steps, so this run's next step waits until ${until}`;
}

const text = z.string().nullable();
const status = z.enum(FLOW_STATUSES);

const FlowRunSchema = s.component(
  "FlowRun",
  z.object({
    ...{ run: z.string(), flow: z.string(), key: text, status, step: z.string(), n: s.count },
    waiting: z.object({ event: z.string(), until: s.time }).nullable(),
    ...{ output: s.payload, output_truncated: z.boolean(), error: text },
    ...{ paused_until: s.time.nullable(), sleeping_until: s.time.nullable() },
    ...{ generation: s.count, fast: z.boolean(), build: text, started_by: s.Sender.nullable() },
    ...{ created_at: s.time, updated_at: s.time, ended_at: s.time.nullable() },
  }),
);

const FlowTry = s.component(
  "FlowTry",
  z.object({
    ...{ n: s.count, step: z.string(), attempt: s.count, generation: s.count, status: z.string() },
    version: s.version.nullable().describe("Of the app that took it."),
    ...{ output: s.payload, error: text, started_at: s.time, ended_at: s.time.nullable() },
  }),
);

const FlowEvent = s.component(
  "FlowEvent",
  z.object({
    event: z.string(),
    body: s.payload,
    from: s.Sender,
    generation: s.count,
    at: s.time,
    reached: z.boolean().describe("A step has been called with it."),
  }),
);

export const flows = [
  operation({
    name: "list_flows",
    summary: "List the flows of hosted apps",
    method: "GET",
    path: "/flows",
    scope: "read",
    input: z.strictObject(where),
    output: z.object({
      flows: z.array(
        z.object({ app: z.string(), ...flowFields, unfinished: s.count, last_run: FlowRunSchema.nullable() }),
      ),
    }),
    async handle(given, call) {
      const summaries = (await sitesIn(call, given)).flatMap(({ app, manifest }) =>
        manifest.flows.map(async (spec) => {
          const runs = runsOf(call.core, app, given.preview);
          const [lastRun = null] = await runs.list([spec.name], { limit: 1 });
          return { app: app.name, ...spec, unfinished: await runs.countUnfinished(spec.name), lastRun };
        }),
      );
      return { flows: await Promise.all(summaries) };
    },
  }),

  operation({
    name: "get_flow_graph",
    summary: "Draw a flow from the steps that its latest runs took",
    method: "GET",
    path: "/flows/{flow}/graph",
    scope: "read",
    target: "flow",
    input: z.strictObject({ flow: s.name, ...where }),
    output: z.object({ graph: s.payload }),
    async handle(given, call) {
      const site = await siteWith(call, given);
      return { graph: await runsOf(call.core, site.app, given.preview).graph(flowIn(site, given.flow)) };
    },
  }),

  operation({
    name: "start_flow",
    summary: "Start a run of a hosted app's flow",
    method: "POST",
    path: "/flows/{flow}/runs",
    scope: "execute",
    target: "flow",
    input: z.strictObject({
      ...{ flow: s.name, ...where, input: s.payload },
      key: s.name.optional().describe("The same key gives the same run."),
      fast: z.boolean().optional().describe("For a preview's run: sleeps take 5 s, and waits 60 s."),
    }),
    output: z.object({ run: z.string(), created: z.boolean() }),
    async handle({ input, key, fast, ...given }, call) {
      const options = { input, key, fast, by: call.caller.who };
      const started = await startFlow(call.core, await siteWith(call, given), given.flow, options);
      call.target = started.run;
      return started;
    },
  }),

  operation({
    name: "list_flow_runs",
    summary: "List the runs of hosted apps' flows, newest first",
    method: "GET",
    path: "/flow-runs",
    scope: "read",
    input: z.strictObject({ ...where, flow: s.name.optional(), status: status.optional(), limit: s.limit }),
    output: z.object({ runs: z.array(FlowRunSchema) }),
    async handle({ flow, status, limit = 50, ...given }, call) {
      const runs: FlowRun[] = [];
      for (const { app, manifest } of await sitesIn(call, given)) {
        const names = flow === undefined ? manifest.flows.map(({ name }) => name) : [flow];
        runs.push(...(await runsOf(call.core, app, given.preview).list(names, { status, limit })));
      }
      return { runs: runs.sort((a, b) => (a.run < b.run ? 1 : -1)).slice(0, limit) };
    },
  }),

  operation({
    name: "get_flow_run",
    summary: "Read a flow's run, with its tries and events",
    method: "GET",
    path: "/flow-runs/{run}",
    scope: "read",
    input: z.strictObject(onRun),
    output: FlowRunSchema.extend({
      tries: z.array(FlowTry),
      events: z.array(FlowEvent),
      paused: text.describe("Why it is paused for the day."),
      page: text.describe("Its address in the dashboard."),
    }),
    async handle(given, call) {
      const { core, service } = call;
      const { app, runs, id } = await findRun(call, given);
      const shown = await runs.show(id);
      const site = siteIn(app, given.preview, core.clock.now());
      const url = service.publicUrl ?? (await recordedAddress(core));
      return {
        ...shown,
        tries: shown.tries.map(({ answer, ...rest }) => ({ ...rest, output: answer })),
        paused: site && shown.pausedUntil ? whyPaused(site, shown.pausedUntil) : null,
        page: url ? `${url}/runs/${id}` : null,
      };
    },
  }),

  operation({
    name: "get_flow_logs",
    summary: "Read what the steps of a flow's run printed",
    method: "GET",
    path: "/flow-runs/{run}/logs",
    scope: "read",
    input: z.strictObject({ ...onRun, since: s.name.optional().describe('How far back. Default "1h".') }),
    output: z.object({
      lines: z.array(z.object({ at: s.time, n: s.count, step: z.string(), message: z.string() })),
    }),
    handle: async ({ since, ...given }, call) => ({
      lines: await (await runsWith(call, given)).logs(given.run, { since }),
    }),
  }),

  operation({
    name: "send_flow_event",
    summary: "Answer the wait of a flow's run. A live run takes this only from a person's browser session",
    method: "POST",
    path: "/flow-runs/{run}/events",
    scope: "execute",
    input: z.strictObject({ ...onRun, event: s.name, body: s.payload }),
    output: z.object({ sent: z.boolean() }),
    async handle({ event, body, ...given }, call) {
      await (await runsWith(call, given)).send(given.run, event, body, call.caller.who);
      return { sent: true };
    },
  }),

  operation({
    name: "retry_flow_run",
    summary: "Run a flow's failed run again",
    method: "POST",
    path: "/flow-runs/{run}/retry",
    scope: "execute",
    input: z.strictObject({ ...onRun, from: s.count.optional().describe("The n of an earlier step.") }),
    output: FlowRunSchema,
    handle: async ({ from, ...given }, call) => (await runsWith(call, given)).retry(given.run, { from }),
  }),

  operation({
    name: "cancel_flow_run",
    summary: "Cancel a flow's run",
    method: "POST",
    path: "/flow-runs/{run}/cancel",
    scope: "execute",
    input: z.strictObject({ ...onRun, reason: s.name.optional() }),
    output: FlowRunSchema,
    handle: async ({ reason, ...given }, call) => (await runsWith(call, given)).cancel(given.run, reason),
  }),
];
