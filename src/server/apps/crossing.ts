// Carries a sign-in from the server's origin to an app's, which has a session of its own.
import { randomBytes } from "node:crypto";
import type { AppHost } from "../../apps/host.ts";
import { originOf, readSite } from "../../apps/site.ts";
import { type Asking, hostOf } from "../people/guard.ts";
import { createToken, spendToken } from "../people/links.ts";
import { page } from "../people/page.ts";
import { cookieFor, openSession, readCookie, sessionOf } from "../people/sessions.ts";
import type { Service } from "../service.ts";

/** On an app's origin. */
export const SIGN_IN_PATH = "/__stepwell/sign-in";
export const ENTER_PATH = "/__stepwell/enter";
/** On the server's. */
export const CROSS_PATH = "/auth/app";

const TOKEN_MS = 60_000;
const CROSSING_MS = 3_600_000;

function redirect(to: string, query?: Record<string, string>, cookie?: string): Response {
  const location = query ? `${to}?${new URLSearchParams(query)}` : to;
  const headers = { location, "cache-control": "no-store", "referrer-policy": "same-origin" };
  return new Response(null, {
    status: 303,
    headers: { ...headers, ...(cookie && { "set-cookie": cookie }) },
  });
}

export const noApp = () => page(404, "There is no such app", "It may have been deleted, or have expired.");

export class Crossing {
  private readonly service: Service;
  private readonly host: AppHost;
  private readonly serverUrl: string;

  constructor(service: Service, host: AppHost, serverUrl: string) {
    this.service = service;
    this.host = host;
    this.serverUrl = serverUrl;
  }

  /** The cookie ties the token to this browser, so that nobody can sign another person in as themselves. */
  begin(request: Asking, app: string, next: string): Response {
    const site = this.siteOf(request);
    const state = readCookie(request, "crossing", site) ?? randomBytes(16).toString("base64url");
    const cookie = cookieFor("crossing", site, state, CROSSING_MS);
    return redirect(this.serverUrl + CROSS_PATH, { app, next, state }, cookie);
  }

  async cross(request: Asking, query: URLSearchParams): Promise<Response> {
    const { core, oidc } = this.service;
    const session = await sessionOf(core, request);
    if (!session && oidc) {
      const { pathname } = new URL(this.serverUrl + CROSS_PATH);
      return redirect(`${this.serverUrl}/auth/oidc`, { next: `${pathname}?${query}` });
    }
    if (!session)
      return page(401, "Sign in to open this app", "Open your sign-in link, and then reload this page.");
    const site = await readSite(core, query.get("app") ?? "");
    if (!site) return noApp();
    const origin = originOf(site.app.node?.url ?? this.host.options.url, site.scope);
    const terms = { host: new URL(origin).host, parent: session.id, ttlMs: TOKEN_MS };
    const token = await createToken(core, session.person, terms);
    return redirect(origin + ENTER_PATH, {
      token,
      next: query.get("next") ?? "",
      state: query.get("state") ?? "",
    });
  }

  async enter(request: Asking, url: URL): Promise<Response> {
    const { core } = this.service;
    const { token = "", state, next = "" } = Object.fromEntries(url.searchParams);
    const site = this.siteOf(request);
    const isOurs = state && readCookie(request, "crossing", site) === state;
    const grant = isOurs ? await spendToken(core, token, site.host) : undefined;
    if (!grant?.parent)
      return page(400, "You are not signed in", "This sign-in has expired. Open the app again.");
    const cookie = await openSession(core, grant.person, { ...site, parent: grant.parent });
    return redirect(url.origin + (/^\/[!-~]*$/.test(next) ? next : "/"), undefined, cookie);
  }

  private siteOf(request: Asking) {
    return { host: hostOf(request), secure: this.host.options.url.startsWith("https:") };
  }
}
