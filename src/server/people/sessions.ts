// Browser sessions, and the callers that they make.
import { parse, serialize } from "hono/utils/cookie";
import type { Core } from "../../engine/core.ts";
import { digest } from "../../values/digest.ts";
import { StepwellError } from "../../values/errors.ts";
import type { Authenticator, Caller, Scope } from "../caller.ts";
import { findGrant, type Grant, type GrantTerms, grant, grantId } from "./grants.ts";
import { type Asking, hostOf, isForged } from "./guard.ts";
import { type Person, type Role, senderOf } from "./people.ts";

export const SESSION_MS = 7 * 86_400_000;

/** An approver has no scope: the operations of the inbox let them in by their role. */
const SCOPES_OF: Record<Role, Scope[]> = {
  viewer: ["read"],
  approver: [],
  operator: ["read", "execute"],
  admin: ["read", "execute", "admin"],
};

export interface Site {
  host: string;
  /** Browsers reach it over HTTPS. */
  secure: boolean;
}

/** Browsers share cookies between ports, so each host has its own names. `__Host-` keeps sibling domains from setting one. */
const cookieName = (purpose: string, { host, secure }: Site) =>
  `${secure ? "__Host-" : ""}stepwell_${purpose}_${digest(host).slice(0, 8)}`;

/** A `Set-Cookie` value. Lax, so that a link in a mail opens signed in. */
export function cookieFor(purpose: string, site: Site, value: string, lifeMs: number): string {
  const options = {
    path: "/",
    httpOnly: true,
    sameSite: "Lax",
    secure: site.secure,
    maxAge: lifeMs / 1000,
  } as const;
  return serialize(cookieName(purpose, site), value, options);
}

export function readCookie({ header }: Asking, purpose: string, site: Site): string | undefined {
  const name = cookieName(purpose, site);
  return parse(header("cookie") ?? "", name)[name];
}

/** A `Cookie` header without our own, for passing a request on. */
export function withoutSession(cookies: string): string {
  return cookies
    .split(";")
    .map((cookie) => cookie.trim())
    .filter((cookie) => !/^(__Host-)?stepwell_/.test(cookie))
    .join("; ");
}

/** Gives the `Set-Cookie` value. */
export async function openSession(core: Core, person: Person, terms: Site & GrantTerms): Promise<string> {
  const site = { ...terms, host: terms.host.toLowerCase() };
  const { secret } = await grant(core, "session", person, SESSION_MS, site);
  return cookieFor("session", site, secret, SESSION_MS);
}

async function sessionIn(core: Core, request: Asking): Promise<Grant | undefined> {
  const host = hostOf(request);
  for (const secure of [true, false]) {
    const secret = readCookie(request, "session", { host, secure });
    const session = secret ? await findGrant(core, grantId("session", secret)) : undefined;
    if (session?.host === host && session.secure === secure) return session;
  }
  return undefined;
}

/** A session counts only on the host that it was opened for, and never for a post from another page. */
export async function sessionOf(core: Core, request: Asking): Promise<Grant | undefined> {
  return isForged(request) ? undefined : sessionIn(core, request);
}

export const forgedPost = () =>
  new StepwellError(
    "forbidden",
    "This post came from another page. Only the server's own pages may send it.",
  );

export function sessionAuthenticator(core: Core): Authenticator {
  return async (request) => {
    // A request that offers a key is that key's, even if the key is no good.
    if (/^Bearer /i.test(request.header("authorization") ?? "")) return undefined;
    const session = await sessionIn(core, request);
    // A hosted app's session is for that app, even on a node that would answer its host with the API.
    if (!session || session.parent) return undefined;
    const { id, person } = session;
    const caller: Caller = {
      project: person.project,
      scopes: SCOPES_OF[person.role],
      who: senderOf(person),
      refusal: isForged(request) ? forgedPost() : undefined,
      // What was opened under one role ends with it.
      renew: async () => ((await findGrant(core, id))?.person.role === person.role ? caller : undefined),
    };
    return caller;
  };
}
