// The node's side of hosted apps: it pins them, keeps their processes, and takes their flows' calls.
import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Core } from "../engine/core.ts";
import { takeUp } from "../engine/membership.ts";
import type { FlowCall, FlowEndpoint, FlowRef, FlowSpec, FlowTarget, Gone } from "../flows/types.ts";
import { flowProgram } from "../flows/workflow.ts";
import { isUnavailable } from "../store/errors.ts";
import { messageOf } from "../values/errors.ts";
import { expirePreviews } from "./deploys.ts";
import type { AuditSend } from "./flows-api.ts";
import type { Folder } from "./folder.ts";
import { Guest } from "./guest.ts";
import { Outbound } from "./outbound.ts";
import { type App, allApps, changeApp, isPinnedTo, pin, readBundle } from "./records.ts";
import { fireSchedules } from "./schedules.ts";
import { declared, originOf, poolOf, programOf, readSite, type Site, siteIn } from "./site.ts";

const SWEEP_MS = 1000;
/** An app that dies as it starts is not started more often than this. */
const RESTART_MS = 250;
/** How long a process that is no longer wanted may go on with what it does in the background. */
const LINGER_MS = 30_000;

export interface HostOptions {
  folder: Folder;
  /** The origin that the apps' own are subdomains of. */
  url: string;
  standIns: Record<string, string>;
  hangMs: number;
  auditSend: AuditSend;
  log(scope: string, line: string): void;
}

const guestKey = ({ scope, version }: Site) => `${scope}@${version}`;

export class AppHost implements FlowEndpoint {
  readonly core: Core;
  readonly options: HostOptions;
  private readonly outbound: Outbound;
  private readonly guests = new Map<string, Guest>();
  private closed = false;

  constructor(core: Core, options: HostOptions) {
    this.core = core;
    this.options = options;
    this.outbound = new Outbound(core, options.folder, options.standIns, options.auditSend);
    // Last, since steps that are in their grace still need their processes.
    core.onClosed.push(() => this.close());
  }

  /** Sweeps now, and from then on until the engine closes. */
  async start(): Promise<void> {
    await this.sweep().catch(this.trouble);
    const again = () => this.core.closing || void this.start();
    this.core.clock.after(SWEEP_MS, again, true);
  }

  /** Pins the app here unless it has a node. Gives it as it then is, if it is this node's. */
  async adopt(seen: App): Promise<App | undefined> {
    const { core } = this;
    const { folder, url } = this.options;
    const isNew = (app: App) => !core.catalog.programs.has(programOf(app));
    let app = seen;
    if (!app.node || (isPinnedTo(app, folder) && isNew(app) && app.node.url !== url)) {
      app = await changeApp(core, app.name, (stored = seen) => {
        pin(stored, folder);
        if (stored.node && isPinnedTo(stored, folder)) stored.node.url = url;
        return stored;
      });
    }
    if (!isPinnedTo(app, folder)) return undefined;
    if (isNew(app)) await takeUp(core, programOf(app), flowProgram(this));
    return app;
  }

  /** Started at first use, and again once it has died. */
  guestOf(site: Site): Guest | Promise<Guest> {
    const key = guestKey(site);
    const known = this.guests.get(key);
    if (known && !known.endedAt) return known;
    return this.core.queues.run(`app ${key}`, async () => {
      const last = this.guests.get(key);
      if (last && last !== known) return last;
      if (last) await new Promise((resolve) => setTimeout(resolve, RESTART_MS));
      const guest = await this.startGuest(site);
      this.guests.set(key, guest);
      return guest;
    });
  }

  async find(run: FlowRef): Promise<FlowTarget | Gone> {
    const site = await this.siteOf(run);
    if ("gone" in site) return site;
    return { spec: site.spec, appId: site.app.id, pool: poolOf(site) };
  }

  async send(call: FlowCall) {
    const site = await this.siteOf(call.run);
    if ("gone" in site) return site;
    call.servedBy(site.version);
    return (await this.guestOf(site)).step(call, originOf(this.options.url, site.scope));
  }

  private async siteOf({ scope = "", flow, build }: FlowRef): Promise<Gone | (Site & { spec: FlowSpec })> {
    const site = await readSite(this.core, scope);
    if (!site) return { gone: `${scope} was deleted, or has expired.`, cancel: true };
    if (build !== undefined && build !== String(site.version))
      return { gone: "The preview was deployed again.", cancel: true };
    const spec = declared(site, flow);
    if (!spec) return { gone: `Version ${site.version} of ${scope} does not declare the flow ${flow}.` };
    return { ...site, spec };
  }

  private async startGuest(site: Site): Promise<Guest> {
    const { core, outbound } = this;
    const { folder, hangMs } = this.options;
    const { app, preview, scope, version } = site;
    const bundle = await readBundle(core, app, version);
    const database = folder.database(app, preview?.id);
    if (preview) folder.touch(database);
    if (!existsSync(database))
      throw new Error(`The app's database ${database} is missing. Restore it, or put an empty file there.`);
    if (this.closed) throw new Error("The server is stopping.");
    const log = (line: string) => this.options.log(scope, line);
    return new Guest({
      ...{ bundle, database, hangMs, log },
      outbound(request, response, from) {
        outbound.serve(site, request, response, from).catch((error) => {
          log(`A fetch failed: ${messageOf(error)}`);
          response.destroy();
        });
      },
    });
  }

  private async sweep(): Promise<void> {
    const { core, guests } = this;
    const { path } = this.options.folder;
    // Listed before the apps are read, so that a new preview's database is never taken for a leftover.
    const files = existsSync(path) ? readdirSync(path).map((name) => join(path, name)) : [];
    const unwanted = new Set(guests.keys());
    for (const app of await allApps(core)) {
      const now = core.clock.now();
      for (const name of [undefined, ...app.previews.map((preview) => preview.name)]) {
        const site = siteIn(app, name, now);
        if (site) unwanted.delete(guestKey(site));
      }
      await this.tend(app, files).catch(this.trouble);
    }
    for (const key of unwanted) {
      const guest = guests.get(key);
      if (guest && (guest.endedAt || guest.idleMs > LINGER_MS) && guests.delete(key)) void guest.stop();
    }
  }

  private async tend(seen: App, files: string[]): Promise<void> {
    const { core } = this;
    const { folder } = this.options;
    const app = await this.adopt(seen);
    if (!app) return;
    const now = core.clock.now();
    if (app.previews.some(({ expiresAt }) => expiresAt <= now)) await expirePreviews(core, app.name);
    const kept = app.previews.map(({ id }) => folder.database(app, id));
    for (const file of files)
      if (file.includes(`.${app.id}.preview-`) && !kept.some((database) => file.startsWith(database)))
        rmSync(file, { force: true });
    const live = siteIn(app, undefined, now);
    if (live) await fireSchedules(core, live);
  }

  /** An outage is reported by the engine, and the next sweep tries again. */
  private readonly trouble = (error: unknown): void => {
    if (!isUnavailable(error) && !this.core.closing) this.core.report(error);
  };

  private async close(): Promise<void> {
    this.closed = true;
    await Promise.all([...this.guests.values()].map((guest) => guest.stop()));
    await this.outbound.close();
  }
}
