// One-time links. Opening one only shows a button, so a mail scanner that follows it spends nothing.
import type { Core } from "../../engine/core.ts";
import { checkInteger, checkKeys } from "../../values/check.ts";
import { type Duration, toMs } from "../../values/duration.ts";
import { checkAddress } from "./address.ts";
import { endGrant, findGrant, type Grant, type GrantTerms, grant, grantId } from "./grants.ts";
import { auditChange, existingPerson, type HasCore, type Person } from "./people.ts";

export const LINK_PATH = "/auth/link";
export const MAX_LINK_MS = 30 * 86_400_000;

export async function createToken(
  core: Core,
  person: Person,
  { ttlMs, ...terms }: GrantTerms & { ttlMs: number },
): Promise<string> {
  return (await grant(core, "link", person, ttlMs, terms)).secret;
}

export async function findToken(core: Core, token: string, host: string): Promise<Grant | undefined> {
  const found = await findGrant(core, grantId("link", token));
  return (found?.host ?? host) === host ? found : undefined;
}

/** Of all who spend one token, on any node, one gets it. */
export async function spendToken(core: Core, token: string, host: string): Promise<Grant | undefined> {
  const found = await findToken(core, token, host);
  return found && (await endGrant(core, found)) ? found : undefined;
}

export interface LinkOptions {
  /** The server's address as browsers reach it. */
  url: string;
  /** Default 1 day. */
  expires?: Duration;
}

export async function createLink(
  { core }: HasCore,
  email: string,
  options: LinkOptions,
): Promise<{ link: string; expiresAt: Date }> {
  checkKeys(options, "The link's options", ["url", "expires"]);
  const { url, ttlMs } = checkLink(options);
  const { person } = await existingPerson(core, email);
  await auditChange(core, "create_link", person);
  const { secret, expiresAt } = await grant(core, "link", person, ttlMs, {});
  return { link: `${url}${LINK_PATH}/${secret}`, expiresAt: new Date(expiresAt) };
}

export function checkLink({ url, expires = "1d" }: LinkOptions) {
  return {
    url: checkAddress(url, "The server's address"),
    ttlMs: checkInteger(toMs(expires, "expires"), "expires, in milliseconds,", 1, MAX_LINK_MS),
  };
}
