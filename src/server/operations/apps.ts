// Hosted apps: deploys, sharing and connections.
import { z } from "zod";
import { share } from "../../apps/access.ts";
import { checkBundle } from "../../apps/bundle.ts";
import { connectionsOf, keyFor, removeKey, setKey } from "../../apps/connections.ts";
import { deleteApp, deploy, deployPreview, noPreview, removePreview, rollBack } from "../../apps/deploys.ts";
import { appsFolder, Folder } from "../../apps/folder.ts";
import { MAX_APP_FILES, MAX_SHARES, PREVIEW_MS } from "../../apps/limits.ts";
import { CONNECTION_KINDS, checkLabel } from "../../apps/manifest.ts";
import { type App, type AppFile, appsOf, ownApp, readApp, VISIBILITIES } from "../../apps/records.ts";
import { originOf, scopeOf, siteIn } from "../../apps/site.ts";
import { checkBounds } from "../../flows/spec.ts";
import { invalid } from "../../values/check.ts";
import { toMs } from "../../values/duration.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { fetchPage, type PageRequest } from "../apps/fetching.ts";
import { hostings } from "../apps/hosting.ts";
import { type Call, operation } from "../operation.ts";
import { checkEmail, findPerson } from "../people/people.ts";
import * as s from "./schemas.ts";

export function viewOf(app: App) {
  const { name, node, live, owner, visibility, sharedWith } = app;
  const urlOf = (preview?: string) => (node?.url ? originOf(node.url, scopeOf(name, preview)) : null);
  return {
    ...{ app: name, url: urlOf(), node: node?.hostname ?? null, version: live?.version ?? null },
    ...{ owner, visibility, sharedWith, publicPaths: live?.manifest.publicPaths ?? [] },
    versions: app.versions.map(({ version, deployedAt }) => ({ version, deployedAt: new Date(deployedAt) })),
    previews: app.previews.map(({ name, version, expiresAt }) => {
      return { name, url: urlOf(name), version, expiresAt: new Date(expiresAt) };
    }),
    flows: live?.manifest.flows ?? [],
    schedules: (live?.manifest.schedules ?? []).map(({ name, cron, flow }) => ({ name, cron, flow })),
    connections: connectionsOf(app).map(({ slug, hosts, kind }) => {
      const keys = hosts.map((host) => keyFor(app, slug, host));
      return { slug, hosts, kind, hasKey: keys.every(Boolean), header: keys[0]?.header ?? null };
    }),
  };
}

export type AppView = ReturnType<typeof viewOf>;

const url = z.string().nullable().describe("Null until a server has taken the app up.");
const texts = z.array(z.string());
const emails = z.array(s.name).max(MAX_SHARES).optional();

export const flowFields = { name: z.string(), step_timeout_ms: s.count, retries: s.count };

const connections = z.array(
  z.object({
    ...{ slug: z.string(), hosts: texts, kind: z.enum(CONNECTION_KINDS) },
    ...{ has_key: z.boolean(), header: z.string().nullable() },
  }),
);

const GivenFile = z.strictObject({
  path: z.string().max(1000),
  text: z.string().optional().describe("The file, if it is text."),
  content: z.string().optional().describe("In place of text: the file in base64."),
});

function fileOf({ path, text, content }: z.output<typeof GivenFile>): AppFile {
  if (text !== undefined && content === undefined)
    return { path, content: Buffer.from(text).toString("base64") };
  if (text !== undefined || content === undefined)
    throw invalid(`Give ${path} as text or as content, and not as both.`);
  if (Buffer.from(content, "base64").toString("base64") === content) return { path, content };
  throw invalid(`The content of ${path} is not base64. Encode it, or give it as text.`);
}

const AppSchema = s.component(
  "App",
  z.object({
    app: z.string(),
    url,
    node: z.string().nullable().describe("The host name of the machine that it is pinned to."),
    version: s.version.nullable().describe("Null while it has only previews."),
    owner: z.string().nullable().describe("Who is told of its failures and pauses."),
    visibility: z.enum(VISIBILITIES),
    shared_with: texts,
    public_paths: texts,
    versions: z.array(z.object({ version: s.version, deployed_at: s.time })),
    previews: z.array(z.object({ name: z.string(), url, version: s.version, expires_at: s.time })),
    flows: z.array(z.object(flowFields)),
    schedules: z.array(z.object({ name: z.string(), cron: z.string(), flow: z.string() })),
    connections,
  }),
);

const pageRequest = {
  path: z.string().max(8192).optional().describe('With any query, such as "/orders?page=2". Default "/".'),
  method: z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]).optional(),
  headers: z.record(z.string(), z.string()).optional(),
  text: z.string().optional().describe("The request's body."),
};

const Page = z.object({ status: s.count, headers: texts, text: z.string(), truncated: z.boolean() });

async function fetchFrom(
  { app, preview, ...asked }: PageRequest & { app: string; preview?: string },
  call: Call,
) {
  const { core, project } = call;
  const site = siteIn(ownApp(await readApp(core, app), project, app), preview, core.clock.now());
  if (site) return fetchPage(call, site, asked);
  if (preview !== undefined) throw noPreview(app, preview);
  throw new StepwellError("version_not_found", `${app} has no live version. Deploy one, or name a preview.`);
}

const Cancelled = s.component("RunsCancelled", z.object({ cancelled: s.count }));
const onApp = { scope: "admin", target: "app" } as const;

export const apps = [
  operation({
    name: "list_apps",
    summary: "List this project's hosted apps",
    method: "GET",
    path: "/apps",
    scope: "read",
    input: z.strictObject({}),
    output: z.object({ apps: z.array(AppSchema) }),
    handle: async (_, { core, project }) => ({ apps: (await appsOf(core, project)).map(viewOf) }),
  }),

  operation({
    ...onApp,
    name: "get_app",
    summary: "Read an app, with its versions, previews and connections",
    method: "GET",
    path: "/apps/{app}",
    scope: "read",
    input: z.strictObject({ app: s.name }),
    output: AppSchema,
    handle: async ({ app }, { core, project }) => viewOf(ownApp(await readApp(core, app), project, app)),
  }),

  operation({
    ...onApp,
    name: "deploy_app",
    summary: "Deploy a version of an app, live or as a preview",
    method: "POST",
    path: "/deploys",
    input: z.strictObject({
      files: z.array(GivenFile).max(MAX_APP_FILES).describe("wirl.json and the code."),
      preview: s.name.optional().describe("The name of the preview to deploy to."),
      expires: z
        .union([z.number(), z.string()])
        .optional()
        .describe('How long a preview lasts. Default "7d".'),
    }),
    output: z.object({
      app: AppSchema,
      version: s.version,
      waiting: z
        .array(z.object({ flow: z.string(), runs: s.count, removed: z.boolean() }))
        .describe("Unfinished runs, which resume on this version, or fail if their flow was removed."),
      cancelled: s.count.describe("Runs of the preview's last build."),
    }),
    async handle({ files, preview, expires }, call) {
      const { core, project, service, caller } = call;
      if (!hostings.get(service)?.mayDeploy)
        throw new StepwellError(
          "forbidden",
          "A deploy runs code on the server, and this one takes none over HTTP. Deploy with --db, or start it with --remote-deploys.",
        );
      if (preview !== undefined) checkLabel(preview, "The preview's name");
      else if (expires !== undefined)
        throw invalid("Only a preview expires. Name one, or leave expires out.");
      const lastsMs = checkBounds(
        toMs(expires ?? PREVIEW_MS.usual, "expires"),
        expires,
        "expires",
        PREVIEW_MS,
      );
      const bundle = await checkBundle(files.map(fileOf));
      call.target = bundle.manifest.app;
      const { email } = caller.who;
      const deployer = { core, project, email: typeof email === "string" ? email : null };
      const { app, ...runs } = await (preview === undefined
        ? deploy(deployer, bundle)
        : deployPreview(deployer, bundle, preview, lastsMs));
      const adopted = await hostings.get(service)?.host?.adopt(app);
      return { app: viewOf(adopted ?? app), version: app.lastVersion, ...runs };
    },
  }),

  operation({
    ...onApp,
    name: "rollback_app",
    summary: "Make an earlier version of an app the live one",
    method: "POST",
    path: "/apps/{app}/rollback",
    input: z.strictObject({
      app: s.name,
      version: s.version.optional().describe("Default: the one before the live one."),
    }),
    output: z.object({
      version: s.version,
      from_version: s.version,
      count: s.count.describe("Unfinished runs whose last step the abandoned version answered."),
      runs: texts.describe("The oldest 100 of them."),
    }),
    handle: ({ app, version }, { core, project }) => rollBack(core, project, app, version),
  }),

  operation({
    ...onApp,
    name: "share_app",
    summary: "Change who may open an app",
    method: "POST",
    path: "/apps/{app}/share",
    input: z.strictObject({
      app: s.name,
      visibility: z.enum(VISIBILITIES).optional(),
      add: emails,
      remove: emails,
      owner: s.name.optional().describe("One of the project's people, to hand the app to."),
    }),
    output: AppSchema,
    async handle({ app, visibility, add = [], remove = [], owner: given }, { core, project }) {
      const owner = given === undefined ? undefined : await findPerson(core, given);
      if (given !== undefined && owner?.project !== project)
        throw new StepwellError(
          "person_not_found",
          `This project has no person ${quote(given)}. \`stepwell people add\` adds one.`,
        );
      const sharing = {
        visibility,
        owner: owner?.email,
        add: add.map(checkEmail),
        remove: remove.map(checkEmail),
      };
      return viewOf(await share(core, project, app, sharing));
    },
  }),

  operation({
    ...onApp,
    name: "fetch_app",
    summary: "Send a request to one of a live app's pages, and read the answer",
    method: "POST",
    path: "/apps/{app}/fetch",
    input: z.strictObject({ app: s.name, ...pageRequest }),
    output: Page,
    handle: fetchFrom,
  }),

  operation({
    ...onApp,
    name: "fetch_preview",
    summary: "Send a request to one of a preview's pages, and read the answer",
    method: "POST",
    path: "/apps/{app}/previews/{preview}/fetch",
    input: z.strictObject({ app: s.name, preview: s.name, ...pageRequest }),
    output: Page,
    handle: fetchFrom,
  }),

  operation({
    ...onApp,
    name: "list_connections",
    summary: "List an app's connections, and whether each has its key. No key is ever shown",
    method: "GET",
    path: "/apps/{app}/connections",
    scope: "read",
    input: z.strictObject({ app: s.name }),
    output: z.object({ connections }),
    handle: async ({ app }, { core, project }) => ({
      connections: viewOf(ownApp(await readApp(core, app), project, app)).connections,
    }),
  }),

  operation({
    ...onApp,
    name: "set_connection",
    summary: "Give a connection its key",
    method: "POST",
    path: "/apps/{app}/connections/{slug}",
    input: z.strictObject({
      app: s.name,
      slug: s.name,
      secret: z.string().max(8192).describe("Never shown again."),
      header: s.name.optional().describe("For the kind http_header."),
    }),
    output: AppSchema,
    async handle(given, { core, project, service }) {
      const { folder = new Folder(appsFolder(core.store)), mayPin = false } = hostings.get(service) ?? {};
      return viewOf(await setKey(core, project, folder, mayPin, given));
    },
  }),

  operation({
    ...onApp,
    name: "remove_connection",
    summary: "Forget a connection's key",
    method: "DELETE",
    path: "/apps/{app}/connections/{slug}",
    input: z.strictObject({ app: s.name, slug: s.name }),
    output: AppSchema,
    handle: async ({ app, slug }, { core, project }) => viewOf(await removeKey(core, project, app, slug)),
  }),

  operation({
    ...onApp,
    name: "remove_preview",
    summary: "Remove a preview with its database, and cancel its runs",
    method: "DELETE",
    path: "/apps/{app}/previews/{preview}",
    input: z.strictObject({ app: s.name, preview: s.name }),
    output: Cancelled,
    handle: async ({ app, preview }, { core, project }) => ({
      cancelled: await removePreview(core, project, app, preview),
    }),
  }),

  operation({
    ...onApp,
    name: "delete_app",
    summary: "Delete an app, and cancel its runs",
    method: "DELETE",
    path: "/apps/{app}",
    input: z.strictObject({ app: s.name }),
    output: Cancelled,
    handle: async ({ app }, { core, project }) => ({ cancelled: await deleteApp(core, project, app) }),
  }),
];
