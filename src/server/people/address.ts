// Where browsers reach the server, for the links that are made outside a request.
import type { Core } from "../../engine/core.ts";
import { invalid } from "../../values/check.ts";

const ADDRESS = { space: "server", key: "address" };

/** What was given is not repeated, since it may hold a password. */
export function checkUrl(given: unknown, what: string): URL {
  const url = URL.canParse(String(given)) ? new URL(String(given)) : undefined;
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw invalid(`${what} must begin with http:// or https://, and hold no user or password.`);
}

/** Without a slash at its end. */
export function checkAddress(given: unknown, what: string): string {
  const { origin, pathname } = checkUrl(given, what);
  return origin + pathname.replace(/\/+$/, "");
}

export const isLoopback = ({ hostname }: URL) => /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** Gives the address as a browser on this machine reaches it. */
export async function recordAddress(core: Core, url: string): Promise<string> {
  const value = url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, "//127.0.0.1:");
  await core.committer.write([{ ...ADDRESS, value }]);
  return value;
}

/** That of the server that started last on this database. */
export async function recordedAddress(core: Core): Promise<string | undefined> {
  return (await core.reader.record(ADDRESS))?.value;
}
