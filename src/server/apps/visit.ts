// What an app is told of a request, whether that came by its origin or through the API.
import { isStepPath } from "../../apps/access.ts";
import { ORIGIN_HEADER, TICKET_HEADER } from "../../apps/guest/wire.ts";
import type { AppHost } from "../../apps/host.ts";
import { FETCH_MS, MAX_FETCHED_BYTES } from "../../apps/limits.ts";
import { type Headers, passedOn } from "../../apps/relay.ts";
import { originOf, type Site } from "../../apps/site.ts";
import { headerText } from "../../flows/call.ts";
import { invalid } from "../../values/check.ts";
import { messageOf, quote } from "../../values/errors.ts";
import type { Sender } from "../../values/run.ts";
import type { Caller } from "../caller.ts";
import type { Person } from "../people/people.ts";

export interface Visit {
  person?: Person;
  key?: Caller;
}

export function senderOf({ person, key }: Visit): Sender {
  if (person) return { via: "visitor", userId: person.id, email: person.email, session: true };
  return key?.who ?? { via: "visitor", userId: null, email: null, session: false };
}

export function headersFor({ app }: Site, { person, key }: Visit, url: URL): Headers {
  return {
    host: url.host,
    [ORIGIN_HEADER]: url.origin,
    "x-wirl-app-id": app.id,
    "x-wirl-org": headerText(app.project),
    "x-wirl-user-id": String(person?.id ?? key?.who.keyId ?? ""),
    "x-wirl-user-email": headerText(person?.email ?? ""),
    // A person has no name but their address. A name is always encoded, so that an app can always decode it.
    "x-wirl-user-name": encodeURIComponent(person?.email ?? ""),
    "x-wirl-user-role": person?.role ?? "",
  };
}

export interface PageRequest {
  path?: string;
  method?: string;
  headers?: Record<string, string>;
  body?: string;
}

/** For a caller that has no browser. It follows no redirect. */
export async function fetchPage(host: AppHost, site: Site, key: Caller, asked: PageRequest) {
  const { path = "/", method = "GET", headers = {}, body } = asked;
  const url = path.startsWith("/") ? new URL(originOf(host.options.url, site.scope) + path) : undefined;
  if (!url || isStepPath(url.pathname))
    throw invalid(`path is ${quote(path)}. Give one that begins with a slash, and is not under /__wirl/.`);
  const given = Object.fromEntries(Object.entries(headers).map(([name, text]) => [name.toLowerCase(), text]));
  try {
    const guest = await host.guestOf(site);
    return await guest.serving({ from: senderOf({ key }) }, async (ticket) => {
      const answer = await guest.pages.request({
        ...{ path: url.pathname + url.search, method, body, signal: AbortSignal.timeout(FETCH_MS) },
        headers: { ...passedOn(given), ...headersFor(site, { key }, url), [TICKET_HEADER]: ticket },
      });
      const chunks: Buffer[] = [];
      let bytes = 0;
      for await (const chunk of answer.body) {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > MAX_FETCHED_BYTES) break;
      }
      return {
        status: answer.statusCode,
        headers: Object.entries(passedOn(answer.headers)).map(([name, text]) => `${name}: ${text}`),
        text: Buffer.concat(chunks).toString("utf8", 0, MAX_FETCHED_BYTES),
        truncated: bytes > MAX_FETCHED_BYTES,
      };
    });
  } catch (error) {
    return {
      status: 502,
      headers: [],
      text: `The app did not answer: ${messageOf(error)}`,
      truncated: false,
    };
  }
}
