// Signing in and out, and saying who is asking. These are the routes that a stranger may reach.
import type { Context } from "hono";
import { API_PATH } from "../../client/wire.ts";
import { isPerson } from "../../engine/api/approvals.ts";
import { JSON_HEADERS, refuse, wireText } from "../http/answering.ts";
import { WebExchange } from "../http/exchange.ts";
import type { Service } from "../service.ts";
import { endGrant } from "./grants.ts";
import { type Asking, hostOf, isForged } from "./guard.ts";
import { findToken, LINK_PATH, spendToken } from "./links.ts";
import { CALLBACK_PATH, type Identity, type Pending } from "./oidc.ts";
import { page } from "./page.ts";
import { claimAccount, findPerson, type Person, senderOf } from "./people.ts";
import { cookieFor, forgedPost, openSession, readCookie, type Site, sessionOf } from "./sessions.ts";

/** How long a person has at the provider. */
const PENDING_MS = 600_000;

export type AddRoute = (method: string, path: string, handler: (c: Context) => Promise<Response>) => void;

function redirect(location: string, ...cookies: string[]): Response {
  const headers = new Headers({ location, "cache-control": "no-store" });
  for (const cookie of cookies) headers.append("set-cookie", cookie);
  return new Response(null, { status: 303, headers });
}

const spent = () =>
  page(
    410,
    "This link no longer works",
    "It has been used, or has expired. Ask for another: stepwell people link",
  );

const DOUBTS = {
  absent: "The identity provider did not give your mail address.",
  unverified: "The identity provider has not verified your mail address.",
  unsaid:
    "The identity provider does not say whether it has verified your mail address. Whoever runs this server can have it send email_verified (in Microsoft Entra, xms_edov), or set STEPWELL_OIDC_TRUSTED_DOMAINS.",
};

export function addPeopleRoutes(addRoute: AddRoute, service: Service, basePath: string): void {
  const { core, oidc, publicUrl } = service;
  const home = `${publicUrl ? new URL(publicUrl).pathname.replace(/\/$/, "") : basePath}/`;
  const add = (
    method: string,
    path: string,
    handler: (request: WebExchange, c: Context) => Promise<Response>,
  ) => addRoute(method, path, (c) => handler(new WebExchange(c.req.raw), c));

  /** A proxy that ends TLS may say nothing of it, but the browser's own `Origin` does. */
  const siteOf = (request: Asking): Site => ({
    host: hostOf(request),
    secure: (request.header("origin") ?? publicUrl ?? "").startsWith("https:"),
  });

  /** Only a path of our own, so that no link can send a person elsewhere once they have signed in. */
  const ownPath = (next: unknown) =>
    typeof next === "string" && /^\/(?![/\\])[!-~]{0,1000}$/.test(next) ? next : home;

  async function signIn(person: Person, site: Site): Promise<string> {
    await service.audit.note(person.project, "sign_in", senderOf(person), person.email).saved();
    return openSession(core, person, site);
  }

  add("GET", `${API_PATH}/me`, async (request) => {
    const found = await service.authenticate(request);
    const caller = found?.refusal ? undefined : found;
    const { dev } = service;
    const me = {
      who: caller?.who ?? null,
      role: caller && isPerson(caller.who) ? caller.who.role : null,
      project: caller?.project ?? null,
      scopes: caller?.scopes ?? [],
      oidc: oidc !== undefined,
      dev: dev !== undefined,
      loadedAt: dev?.loadedAt ?? null,
      // It quotes the developer's source.
      problem: (caller?.scopes.includes("admin") && dev?.problem) || null,
    };
    return new Response(wireText(me, false), { headers: JSON_HEADERS });
  });

  /** A token that is bound to a host is for crossing to a hosted app, and opens no session here. */
  const linkIn = async (request: Asking, c: Context) => {
    const found = await findToken(core, c.req.param("token") ?? "", hostOf(request));
    return found?.host === undefined ? found : undefined;
  };

  add("GET", `${LINK_PATH}/{token}`, async (request, c) => {
    const link = await linkIn(request, c);
    if (!link) return (await sessionOf(core, request)) ? redirect(home) : spent();
    return page(200, "Sign in to Stepwell", `This link is for ${link.person.email}, and works once.`, {
      label: "Sign in",
    });
  });

  add("POST", `${LINK_PATH}/{token}`, async (request, c) => {
    // A redirect, since a browser that reloads a page which answered a post sends the post again as its own.
    if (isForged(request)) return redirect(home);
    const link =
      (await linkIn(request, c)) && (await spendToken(core, c.req.param("token") ?? "", hostOf(request)));
    return link ? redirect(home, await signIn(link.person, siteOf(request))) : spent();
  });

  add("POST", "/auth/sign-out", async (request) => {
    if (isForged(request)) return refuse(request, forgedPost());
    const session = await sessionOf(core, request);
    if (!session) return new Response(null, { status: 204 });
    const { person, secure = false } = session;
    await endGrant(core, session);
    await service.audit.note(person.project, "sign_out", senderOf(person), person.email).saved();
    const cookie = cookieFor("session", { host: hostOf(request), secure }, "", 0);
    return new Response(null, { status: 204, headers: { "set-cookie": cookie } });
  });

  if (!oidc) return;

  const notSignedIn = (status: number, why: string) =>
    page(status, "You are not signed in", why, { label: "Back to sign-in", href: home });

  const providerFailed = (error: unknown, status: number) => {
    service.log?.info({ err: error }, "OIDC sign-in failed");
    if (!service.log && status >= 500) core.report(error);
    return notSignedIn(status, "The identity provider did not sign you in. Try again.");
  };

  add("GET", "/auth/oidc", async (request, c) => {
    try {
      const { url, pending } = await oidc.begin();
      const kept = JSON.stringify({ ...pending, next: ownPath(c.req.query("next")) });
      return redirect(url, cookieFor("oidc", siteOf(request), kept, PENDING_MS));
    } catch (error) {
      return providerFailed(error, 502);
    }
  });

  add("GET", CALLBACK_PATH, async (request, c) => {
    const site = siteOf(request);
    const kept = readCookie(request, "oidc", site);
    if (!kept)
      return notSignedIn(400, "This sign-in was begun in another browser, or too long ago. Try again.");
    let identity: Identity;
    let pending: Pending & { next: unknown };
    try {
      pending = JSON.parse(kept);
      identity = await oidc.finish(new URL(c.req.url).search, pending);
    } catch (error) {
      return providerFailed(error, 400);
    }
    const { email, verified, account } = identity;
    if (email === undefined) return notSignedIn(403, DOUBTS.absent);
    if (!verified) return notSignedIn(403, verified === false ? DOUBTS.unverified : DOUBTS.unsaid);
    const person = await findPerson(core, email);
    if (!person) return notSignedIn(403, `${email} has no role here. Ask for one: stepwell people add`);
    if (!(await claimAccount(core, person, account))) {
      await service.audit.note(person.project, "sign_in", { via: "oidc" }, person.email).refuse("forbidden");
      return notSignedIn(
        403,
        `${email} first signed in with another account. If the address is yours now, ask to be removed and added again: stepwell people`,
      );
    }
    return redirect(ownPath(pending.next), await signIn(person, site), cookieFor("oidc", site, "", 0));
  });
}
