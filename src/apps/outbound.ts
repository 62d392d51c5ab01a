// Every fetch that an app makes comes here, one hop at a time.
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Core } from "../engine/core.ts";
import { patientAgent } from "../flows/post.ts";
import { invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import type { Sender } from "../values/run.ts";
import { headerFor, keyFor } from "./connections.ts";
import { type AuditSend, answerFlows, FLOWS_ORIGIN } from "./flows-api.ts";
import type { Folder } from "./folder.ts";
import { ORIGIN_HEADER, STRAYED_HEADER } from "./guest/wire.ts";
import { VENDOR_MS, VENDOR_STREAM_MS } from "./limits.ts";
import { checkHost } from "./manifest.ts";
import { readApp } from "./records.ts";
import { answerJson, type Headers, passedOn, relay } from "./relay.ts";
import type { Site } from "./site.ts";

const NOBODY: Sender = { via: "app" };

export function checkOrigin(text: string, what: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url;
  throw invalid(`${what} is ${quote(text)}. Give http:// or https:// and a host, with no path.`);
}

export class Outbound {
  private readonly core: Core;
  private readonly folder: Folder;
  private readonly audit: AuditSend;
  private readonly standIns = new Map<string, string>();
  private readonly agent = patientAgent();

  constructor(core: Core, folder: Folder, standIns: Record<string, string>, audit: AuditSend) {
    this.audit = audit;
    this.core = core;
    this.folder = folder;
    for (const [host, url] of Object.entries(standIns))
      this.standIns.set(checkHost(host, "A stand-in's host"), checkOrigin(url, `${host}'s stand-in`).origin);
  }

  /** `started` is the site as it was when its process began. */
  async serve(
    started: Site,
    request: IncomingMessage,
    response: ServerResponse,
    from = NOBODY,
  ): Promise<void> {
    const { origin, hostname } = new URL(String(request.headers[ORIGIN_HEADER]));
    // Whoever redirects a call must not be able to spend the app's keys, or to answer its runs.
    const strayed = Boolean(request.headers[STRAYED_HEADER]);
    if (hostname === new URL(FLOWS_ORIGIN).hostname) {
      if (strayed) throw new Error(`A redirect led to ${FLOWS_ORIGIN}.`);
      // A read has an answer even while the store is away.
      const site = request.method === "GET" ? started : await this.afresh(started);
      return answerJson(response, ...(await answerFlows(this.core, site, request, from, this.audit)));
    }
    const site = await this.afresh(started);
    const headers = passedOn(request.headers);
    const standIn = this.standIns.get(hostname);
    const connection = site.manifest.connections.find(({ hosts }) => hosts.includes(hostname));
    if (connection && !standIn && !strayed && origin === `https://${hostname}`) {
      const key = keyFor(site.app, connection.slug, hostname);
      if (!key) {
        const message = `There is no key for ${hostname}. Give it with: stepwell connections set ${connection.slug} --app ${site.app.name}`;
        return answerJson(response, 503, { error: "connection_key_missing", message });
      }
      const [name, value] = headerFor(this.folder, site.app, key);
      headers[name] = value;
    }
    const cutAfter = (ms: number) =>
      connection ? this.core.clock.after(ms, () => response.destroy()) : undefined;
    let liftLimit = cutAfter(VENDOR_MS);
    const onAnswer = ({ "content-type": type }: Headers) => {
      if (!/event-?stream|ndjson/.test(String(type))) return;
      liftLimit?.();
      liftLimit = cutAfter(VENDOR_STREAM_MS);
    };
    const target = { origin: standIn ?? origin, path: request.url as string, headers, onAnswer };
    await relay(request, response, this.agent, target).finally(() => liftLimit?.());
  }

  /** So that a key that is removed stops being sent at once. */
  private async afresh(site: Site): Promise<Site> {
    const app = await readApp(this.core, site.app.name);
    if (!app || app.deleted) throw new Error("The app was deleted.");
    return { ...site, app };
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }
}
