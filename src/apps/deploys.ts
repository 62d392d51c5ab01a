// Deploys, previews, rollbacks and deletion. Any process may do these: the app's node finds them in the store.
import type { Core } from "../engine/core.ts";
import type { RecordWrite } from "../store/store.ts";
import { invalid } from "../values/check.ts";
import { quote, StepwellError } from "../values/errors.ts";
import { MAX_PREVIEWS, ROLLBACK_RUNS, VERSIONS_KEPT } from "./limits.ts";
import {
  type App,
  type Bundle,
  bundleId,
  changeApp,
  ownApp,
  type Preview,
  type Release,
  readBundle,
} from "./records.ts";
import { declared, runsOf } from "./site.ts";

export interface Deployer {
  core: Core;
  project: string;
  email: string | null;
}

const UNSHARED = { visibility: "private", sharedWith: [], versions: [], previews: [], keys: [] };
const unshared = () =>
  structuredClone(UNSHARED) as Pick<App, "visibility" | "sharedWith" | "versions" | "previews" | "keys">;

/** Stores the files as the app's next version, which `use` puts somewhere. */
function addVersion(
  { core, project, email }: Deployer,
  bundle: Bundle,
  use: (app: App, added: Release) => void,
) {
  const { manifest } = bundle;
  const name = manifest.app;
  return changeApp(core, name, (stored, more: RecordWrite[]) => {
    const id = `app_${core.ids.hex(16)}`;
    const app = stored ?? { name, id, project, owner: email, lastVersion: 0, ...unshared() };
    if (app.project !== project)
      throw new StepwellError(
        "name_in_use",
        `Another project has an app named ${name}. Choose another name.`,
      );
    if (app.deleted) app.owner = email;
    delete app.deleted;
    const version = ++app.lastVersion;
    more.push({ ...bundleId(app, version), value: JSON.stringify(bundle) });
    use(app, { version, manifest });
    return app;
  });
}

/** For each flow that has unfinished runs: how many, and whether the new version has let the flow go. */
async function waitingRuns(core: Core, app: App, before: Release | undefined) {
  const live = app.live as Release;
  const flows = new Set(
    [before, live].flatMap((release) => release?.manifest.flows.map((f) => f.name) ?? []),
  );
  const counts = [...flows].map(async (flow) => ({
    flow,
    runs: await runsOf(core, app).countUnfinished(flow),
    removed: !declared(live, flow),
  }));
  return (await Promise.all(counts)).filter(({ runs }) => runs > 0);
}

export async function deploy(deployer: Deployer, bundle: Bundle) {
  const { core } = deployer;
  let before: Release | undefined;
  const app = await addVersion(deployer, bundle, (app, added) => {
    before = app.live;
    app.live = added;
    app.versions = [...app.versions, { version: added.version, deployedAt: core.clock.now() }];
    app.versions = app.versions.slice(-VERSIONS_KEPT);
  });
  return { app, waiting: await waitingRuns(core, app, before), cancelled: 0 };
}

/** Those of that build alone, since runs of the next may have started already. */
async function cancelBuild(core: Core, app: App, preview: Preview | undefined, reason: string) {
  if (!preview) return 0;
  const runs = runsOf(core, app, preview.name);
  const ids = new Set<string>();
  for (const { name } of preview.manifest.flows)
    for await (const { run, build } of runs.unfinished(name))
      if (build === String(preview.version)) ids.add(run);
  await Promise.all([...ids].map((id) => runs.cancel(id, reason)));
  return ids.size;
}

export async function deployPreview(deployer: Deployer, bundle: Bundle, name: string, lastsMs: number) {
  const { core } = deployer;
  let before: Preview | undefined;
  const app = await addVersion(deployer, bundle, (app, added) => {
    before = app.previews.find((preview) => preview.name === name);
    const others = app.previews.filter((preview) => preview !== before);
    if (others.length >= MAX_PREVIEWS)
      throw invalid(`${app.name} has ${MAX_PREVIEWS} previews, which is the limit. Remove one.`);
    const id = before?.id ?? core.ids.hex(12);
    app.previews = [...others, { ...added, name, id, expiresAt: core.clock.now() + lastsMs }];
  });
  const cancelled = await cancelBuild(core, app, before, "The preview was deployed again.");
  return { app, waiting: [], cancelled };
}

export const noPreview = (app: string, name: string) =>
  new StepwellError("preview_not_found", `${app} has no preview ${quote(name)}. It may have expired.`);

export async function removePreview(core: Core, project: string, appName: string, name: string) {
  let removed: Preview | undefined;
  const app = await changeApp(core, appName, (stored) => {
    const app = ownApp(stored, project, appName);
    removed = app.previews.find((preview) => preview.name === name);
    if (!removed) throw noPreview(appName, name);
    return { ...app, previews: app.previews.filter((preview) => preview !== removed) };
  });
  return cancelBuild(core, app, removed, "The preview was removed.");
}

export async function expirePreviews(core: Core, appName: string): Promise<void> {
  let expired: Preview[] = [];
  const app = await changeApp(core, appName, (stored) => {
    const { previews } = stored as App;
    expired = previews.filter(({ expiresAt }) => expiresAt <= core.clock.now());
    return { ...(stored as App), previews: previews.filter((preview) => !expired.includes(preview)) };
  });
  for (const preview of expired) await cancelBuild(core, app, preview, "The preview expired.");
}

/** The unfinished runs whose state `release` wrote, oldest first. */
async function lastAnsweredBy(core: Core, app: App, { version, manifest }: Release): Promise<string[]> {
  const runs = runsOf(core, app);
  const ids = new Set<string>();
  for (const { name } of manifest.flows) {
    for await (const { run } of runs.unfinished(name)) {
      const { tries } = await runs.show(run);
      if (tries.findLast(({ answer }) => answer !== null)?.version === version) ids.add(run);
    }
  }
  return [...ids].sort();
}

/** Without `to`, goes to the version before the live one. */
export async function rollBack(core: Core, project: string, name: string, to?: number) {
  let before: Release | undefined;
  const app = await changeApp(core, name, async (stored) => {
    const app = ownApp(stored, project, name);
    before = app.live;
    const others = app.versions.map(({ version }) => version).filter((kept) => kept !== before?.version);
    const version = others.findLast((kept) => (to ? kept === to : kept < (before?.version ?? 0)));
    if (version === undefined) {
      const message = `${name} has no ${to ? `version ${to}` : "earlier version"} to go to. Kept besides the live one: ${others.join(", ") || "none"}.`;
      throw new StepwellError("version_not_found", message);
    }
    return { ...app, live: { version, manifest: (await readBundle(core, app, version)).manifest } };
  });
  const abandoned = before as Release;
  const runs = await lastAnsweredBy(core, app, abandoned);
  return {
    version: (app.live as Release).version,
    fromVersion: abandoned.version,
    count: runs.length,
    runs: runs.slice(0, ROLLBACK_RUNS),
  };
}

/** Gives how many runs it cancelled. The live database stays on its node. */
export async function deleteApp(core: Core, project: string, name: string): Promise<number> {
  const flows = new Set<string>();
  let previews: Preview[] = [];
  const app = await changeApp(core, name, async (stored) => {
    const app = ownApp(stored, project, name);
    previews = app.previews;
    // A flow that a deploy let go of can still have runs asleep.
    for (const { version } of app.versions)
      for (const flow of (await readBundle(core, app, version)).manifest.flows) flows.add(flow.name);
    return { ...app, ...unshared(), live: undefined, deleted: true };
  });
  const reason = "The app was deleted.";
  let cancelled = await runsOf(core, app).cancelAll([...flows], reason);
  for (const preview of previews) cancelled += await cancelBuild(core, app, preview, reason);
  return cancelled;
}
