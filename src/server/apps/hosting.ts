// Hosting apps on a server.
import { appsFolder, Folder } from "../../apps/folder.ts";
import { AppHost } from "../../apps/host.ts";
import { HANG_MS } from "../../apps/limits.ts";
import { checkOrigin } from "../../apps/outbound.ts";
import { checkFlag, checkInteger, checkKeys, invalid } from "../../values/check.ts";
import { type Duration, toMs } from "../../values/duration.ts";
import type { Service } from "../service.ts";
import { Door } from "./door.ts";

export interface AppsOptions {
  /** Each app's origin is a subdomain of this one. Default: `http://localhost:` and the server's port. */
  url?: string;
  /** By host, the origin that takes apps' calls in its place, with no key. */
  standIns?: Record<string, string>;
  /** Lets an admin of any project deploy over HTTP, and so run code on this machine. Default false. */
  remoteDeploys?: boolean;
  /** Holds the apps' databases. Default: `STEPWELL_APPS_DIR`, or else beside the store. */
  folder?: string;
  /** A process that does not respond for this long is killed. Default 30 s. */
  hangAfter?: Duration;
  /** Takes what apps print outside their steps, and why their processes end. Default: the server's `log`. */
  onOutput?(app: string, line: string): void;
}

const OPTIONS = ["url", "standIns", "remoteDeploys", "folder", "hangAfter", "onOutput"];

/** What the operations may do on a service. One that has none neither hosts nor takes deploys. */
export const hostings = new WeakMap<
  Service,
  { folder: Folder; mayPin: boolean; mayDeploy: boolean; host?: AppHost }
>();

/** `boundUrl` is where the server listens. The host works until the engine closes. */
export function hostApps(service: Service, boundUrl: string, options: AppsOptions) {
  checkKeys(options, "apps", OPTIONS);
  checkFlag(options.remoteDeploys, "remoteDeploys");
  const { core } = service;
  const serverUrl = service.publicUrl ?? boundUrl.replace(/\/\/(0\.0\.0\.0|\[::\]):/, "//127.0.0.1:");
  const url = checkOrigin(options.url ?? `http://localhost:${new URL(boundUrl).port || 80}`, "The apps' URL");
  if (/^[\d.]+$|^\[/.test(url.hostname) || new URL(serverUrl).hostname.endsWith(`.${url.hostname}`))
    throw invalid(
      `Every subdomain of ${url.hostname} would be an app's. Give the apps a domain name that the server is not under.`,
    );
  const folder = new Folder(options.folder ?? appsFolder(core.store));
  const host = new AppHost(core, {
    folder,
    url: url.origin,
    standIns: options.standIns ?? {},
    hangMs: checkInteger(toMs(options.hangAfter ?? HANG_MS, "hangAfter"), "hangAfter in ms", 100, 86_400_000),
    log: options.onOutput ?? ((app, line) => service.log?.info({ app, line }, "app output")),
    auditSend: (project, from, runId) => service.audit.note(project, "send_flow_event", from, runId),
  });
  hostings.set(service, { folder, host, mayPin: true, mayDeploy: options.remoteDeploys ?? false });
  return { door: new Door(service, host, serverUrl), started: host.start() };
}
