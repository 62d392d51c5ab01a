// Every request for an app's origin comes here: who it is from, whether they may come in, and what the app is told.
import type { IncomingMessage, ServerResponse } from "node:http";
import { admits, isPublic, isPublicPath, isStepPath } from "../../apps/access.ts";
import { TICKET_HEADER } from "../../apps/guest/wire.ts";
import type { AppHost } from "../../apps/host.ts";
import { type Headers, passedOn, relay } from "../../apps/relay.ts";
import { originOf, readSite, type Site } from "../../apps/site.ts";
import { messageOf } from "../../values/errors.ts";
import { allows } from "../caller.ts";
import { keyAuthenticator } from "../keys.ts";
import type { Asking } from "../people/guard.ts";
import { page } from "../people/page.ts";
import { sessionOf, withoutSession } from "../people/sessions.ts";
import type { Service } from "../service.ts";
import { CROSS_PATH, Crossing, ENTER_PATH, noApp, SIGN_IN_PATH } from "./crossing.ts";
import { PASS_HEADER, spendPass } from "./passes.ts";
import { headersFor, senderOf, type Visit } from "./visit.ts";

/** The protocol takes a post for another page's if either header says so. */
const isFromElsewhere = ({ method, header }: Asking, url: URL) =>
  method !== "GET" && method !== "HEAD" && (header("origin") ?? url.origin) !== url.origin;

/** An app's cookies stay on its own host, and never pass for one of ours. */
function confine(headers: Headers, isFramable: boolean): void {
  headers["referrer-policy"] = "same-origin";
  if (!isFramable) headers["x-frame-options"] ??= "SAMEORIGIN";
  if (!headers["set-cookie"]) return;
  headers["set-cookie"] = [headers["set-cookie"]]
    .flat()
    .filter((cookie) => withoutSession(cookie.split(";")[0] ?? "") !== "")
    .map((cookie) => cookie.replace(/;\s*domain\s*=[^;]*/gi, ""));
}

async function send(response: ServerResponse, answer: Response): Promise<void> {
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
}

export class Door {
  private readonly service: Service;
  private readonly host: AppHost;
  private readonly crossing: Crossing;
  private readonly suffix: string;

  constructor(service: Service, host: AppHost, serverUrl: string) {
    this.service = service;
    this.host = host;
    this.crossing = new Crossing(service, host, serverUrl);
    this.suffix = `.${new URL(host.options.url).hostname}`;
  }

  /** False for a request that is the server's own. No subdomain is: an app could take its name tomorrow. */
  takes(request: IncomingMessage, response: ServerResponse): boolean {
    const { method = "GET", url = "", headers } = request;
    const hostname = (headers.host ?? "").toLowerCase().replace(/\.?(:\d*)?$/, "");
    const isApps = hostname.endsWith(this.suffix);
    if (!isApps && !(method === "GET" && url.startsWith(`${CROSS_PATH}?`))) return false;
    const asking = { method, header: (name: string) => headers[name]?.toString() };
    const answer = isApps
      ? this.visit(hostname.slice(0, -this.suffix.length), asking, request, response)
      : this.crossing.cross(asking, new URLSearchParams(url.slice(CROSS_PATH.length)));
    answer
      .then((own) => own && send(response, own))
      .catch((error) => {
        this.service.fault(error);
        if (response.headersSent) return void response.destroy();
        return send(response, page(503, "The server is not available", "Try again in a moment."));
      });
    return true;
  }

  /** Gives nothing when the app has answered. */
  private async visit(scope: string, asking: Asking, request: IncomingMessage, response: ServerResponse) {
    const { core } = this.service;
    const isFit = /^[a-z0-9-]{1,63}$/.test(scope) && request.url?.startsWith("/");
    const site = isFit ? await readSite(core, scope) : undefined;
    if (!site) return noApp();
    if (!(await this.host.adopt(site.app)))
      return page(421, "This app is on another node", "Send its requests to the node that it is pinned to.");
    const url = new URL(originOf(this.host.options.url, scope) + request.url);
    const { pathname, search, searchParams } = url;
    if (isStepPath(pathname)) return page(404, "Not found", "Only the server itself calls this path.");
    if (pathname === ENTER_PATH) return this.crossing.enter(asking, url);
    if (pathname === SIGN_IN_PATH) return this.crossing.begin(asking, scope, searchParams.get("next") ?? "/");

    const headers = passedOn(request.headers);
    headers.cookie = withoutSession(asking.header("cookie") ?? "") || undefined;
    const apiKey = await keyAuthenticator(core)(asking);
    if (apiKey) delete headers.authorization;
    const key = (await spendPass(core, site, asking.header(PASS_HEADER))) ?? apiKey;
    const visit: Visit = {};
    if (!isPublicPath(site, pathname)) {
      const person =
        key || isFromElsewhere(asking, url) ? undefined : (await sessionOf(core, asking))?.person;
      if (person && admits(site, person)) visit.person = person;
      if (key && !key.refusal && key.project === site.app.project && allows(key, "admin")) visit.key = key;
      if (!visit.person && !visit.key && !isPublic(site)) {
        const who = person?.email ?? "This key";
        if (person || key) return page(403, "This app is not shared with you", `${who} may not open it.`);
        return this.crossing.begin(asking, scope, pathname + search);
      }
    }
    return this.pass(site, visit, { url, headers }, request, response);
  }

  private async pass(
    site: Site,
    visit: Visit,
    { url, headers }: { url: URL; headers: Headers },
    request: IncomingMessage,
    response: ServerResponse,
  ): Promise<Response | undefined> {
    const told = { ...headers, ...headersFor(site, visit, url) };
    try {
      const guest = await this.host.guestOf(site);
      await guest.serving({ from: senderOf(visit) }, (ticket) =>
        relay(request, response, guest.pages, {
          origin: "http://app",
          path: url.pathname + url.search,
          headers: { ...told, [TICKET_HEADER]: ticket },
          onAnswer: (answered) => confine(answered, isPublic(site)),
        }),
      );
    } catch (error) {
      if (response.destroyed) return undefined;
      this.host.options.log(site.scope, `A request failed: ${messageOf(error)}`);
      if (!response.headersSent)
        return page(502, "The app did not answer", "The server's log has the cause.");
      response.destroy();
    }
    return undefined;
  }
}
