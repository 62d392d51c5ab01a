// Apps in the store. One record holds all that a request needs, and each version's files have one of their own.
import { hostname } from "node:os";
import type { Core } from "../engine/core.ts";
import type { RecordWrite } from "../store/store.ts";
import { quote, StepwellError } from "../values/errors.ts";
import type { Folder } from "./folder.ts";
import type { Manifest } from "./manifest.ts";

/** By name alone, since a name is part of a host name whatever its project. */
const APP_SPACE = "app";
const BUNDLE_SPACE = "app-bundle";

export const VISIBILITIES = ["private", "org", "public"] as const;

export interface AppFile {
  path: string;
  /** In base64. */
  content: string;
}

export interface Bundle {
  manifest: Manifest;
  files: AppFile[];
}

export interface Release {
  version: number;
  manifest: Manifest;
}

export interface Preview extends Release {
  name: string;
  /** Names its database, which lasts until it is removed. */
  id: string;
  expiresAt: number;
}

export interface StoredKey {
  slug: string;
  /** As declared when the key was given. A later manifest cannot send it anywhere else. */
  hosts: string[];
  header: string | null;
  sealed: string;
}

export interface App {
  name: string;
  id: string;
  project: string;
  /** The email of the person who first deployed it, or to whom it was handed. */
  owner: string | null;
  visibility: (typeof VISIBILITIES)[number];
  sharedWith: string[];
  lastVersion: number;
  live?: Release;
  /** The live versions that are kept, oldest first. */
  versions: { version: number; deployedAt: number }[];
  previews: Preview[];
  keys: StoredKey[];
  /** `url` is the origin that its own is a subdomain of. */
  node?: { id: string; hostname: string; url?: string };
  /** The record stays, since its node still has its database, and runs to end. */
  deleted?: boolean;
}

export const bundleId = (app: App, version: number) => ({ space: BUNDLE_SPACE, key: `${app.id}/${version}` });

export async function readApp(core: Core, name: string): Promise<App | undefined> {
  const record = await core.reader.record({ space: APP_SPACE, key: name });
  return record && JSON.parse(record.value);
}

export async function readBundle(core: Core, app: App, version: number): Promise<Bundle> {
  const record = await core.reader.record(bundleId(app, version));
  if (record) return JSON.parse(record.value);
  throw new StepwellError("version_not_found", `Version ${version} of ${app.name} is no longer kept.`);
}

/** Deleted ones too. */
export async function allApps(core: Core): Promise<App[]> {
  const apps: App[] = [];
  for await (const { value } of core.reader.all({ space: APP_SPACE })) apps.push(JSON.parse(value));
  return apps;
}

export async function appsOf(core: Core, project: string): Promise<App[]> {
  return (await allApps(core)).filter((app) => app.project === project && !app.deleted);
}

export function ownApp(app: App | undefined, project: string, name: string): App {
  if (app?.project === project && !app.deleted) return app;
  throw new StepwellError("app_not_found", `There is no app ${quote(name)}. \`stepwell apps\` lists them.`);
}

const versionsInUse = (app: App) => [...app.versions, ...app.previews].map(({ version }) => version);

/** `change` is called again if another writer comes between. Versions that it lets go of lose their files. */
export async function changeApp(
  core: Core,
  name: string,
  change: (app: App | undefined, more: RecordWrite[]) => App | Promise<App>,
): Promise<App> {
  const id = { space: APP_SPACE, key: name };
  for (;;) {
    const record = await core.reader.record(id);
    const stored: App | undefined = record && JSON.parse(record.value);
    const before = stored ? versionsInUse(stored) : [];
    const more: RecordWrite[] = [];
    const app = await change(stored, more);
    const after = versionsInUse(app);
    const dropped = before.filter((version) => !after.includes(version)).map((v) => bundleId(app, v));
    const write = { ...id, value: JSON.stringify(app), expect: record?.version ?? null };
    if (await core.committer.write([write, ...more, ...dropped])) return app;
  }
}

export const isPinnedTo = (app: App, folder: Folder) =>
  app.node !== undefined && app.node.id === folder.nodeId;

/** For an app that has no node. Its database is made here and never again, so a lost one is noticed. */
export function pin(app: App, folder: Folder): void {
  if (app.node) return;
  app.node = { id: folder.settle(), hostname: hostname() };
  folder.touch(folder.database(app));
}
