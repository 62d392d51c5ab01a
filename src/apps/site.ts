// A site is an app's live version or one of its previews: code with an origin, a database and runs of its own.
import type { Core } from "../engine/core.ts";
import { LIVE_QUOTAS, MAX_PROJECT_RUNS, PREVIEW_QUOTAS } from "../flows/limits.ts";
import { FlowRuns, type FlowStartOptions } from "../flows/runs.ts";
import type { FlowEndpoint, FlowSpec, Pool } from "../flows/types.ts";
import { flowWorkflow } from "../flows/workflow.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { type App, type Preview, type Release, readApp } from "./records.ts";

export interface Site extends Release {
  app: App;
  /** The first label of its host name, and what goes before the names of its flows and keys. */
  scope: string;
  preview?: Preview;
}

export const scopeOf = (app: string, preview?: string) =>
  preview === undefined ? app : `${preview}--${app}`;

/** Only the node that an app is pinned to holds this program, and so only it takes up the app's runs. */
export const programOf = (app: App) => `app:${app.id}`;

export function siteIn(app: App, previewName: string | undefined, now: number): Site | undefined {
  const preview = app.previews.find(({ name, expiresAt }) => name === previewName && expiresAt > now);
  const release = previewName === undefined ? app.live : preview;
  const scope = scopeOf(app.name, previewName);
  return release && { app, scope, preview, version: release.version, manifest: release.manifest };
}

export async function readSite(core: Core, scope: string): Promise<Site | undefined> {
  const [name = "", preview, extra] = scope.split("--").reverse();
  const app = extra === undefined ? await readApp(core, name) : undefined;
  return app && siteIn(app, preview, core.clock.now());
}

export function originOf(url: string, scope: string): string {
  const { protocol, host } = new URL(url);
  return `${protocol}//${scope}.${host}`;
}

export function poolOf({ app, preview, manifest }: Site): Pool {
  return preview
    ? { name: `the previews of ${app.name}`, ...PREVIEW_QUOTAS, ...manifest.previewQuotas }
    : { name: `the live runs of ${app.name}`, ...LIVE_QUOTAS, ...manifest.quotas };
}

export const runsOf = (core: Core, app: App, preview?: string) =>
  new FlowRuns(core, { project: app.project, name: scopeOf(app.name, preview) });

export const declared = ({ manifest }: Release, flow: string) =>
  manifest.flows.find(({ name }) => name === flow);

export function flowIn(site: Site, flow: string): FlowSpec {
  const spec = declared(site, flow);
  if (spec) return spec;
  const known = site.manifest.flows.map(({ name }) => name).join(", ") || "none";
  throw new StepwellError(
    "unknown_workflow",
    `${site.scope} declares no flow ${quote(flow)}. Its flows: ${known}.`,
  );
}

function notDriven(): never {
  throw new Error("An app's runs are driven through its program.");
}

/** A workflow made for a start gives its terms and no more. */
const FOR_STARTING: FlowEndpoint = { find: notDriven, send: notDriven };

export function startFlow(core: Core, site: Site, flow: string, options: FlowStartOptions) {
  const { app, scope, preview } = site;
  const workflow = flowWorkflow(
    {
      name: flowIn(site, flow).name,
      scope,
      stage: preview ? "preview" : "live",
      build: preview && String(preview.version),
      program: programOf(app),
      pool: poolOf(site),
      maxProjectRuns: MAX_PROJECT_RUNS,
    },
    FOR_STARTING,
  );
  return runsOf(core, app, preview?.name).start(workflow, options);
}
