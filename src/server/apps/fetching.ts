// One of an app's pages, for a caller that has no browser. No redirect is followed.
import { type Dispatcher, request } from "undici";
import { isPublicPath, isStepPath } from "../../apps/access.ts";
import { TICKET_HEADER } from "../../apps/guest/wire.ts";
import type { AppHost } from "../../apps/host.ts";
import { FETCH_MS, MAX_FETCHED_BYTES } from "../../apps/limits.ts";
import { passedOn } from "../../apps/relay.ts";
import { originOf, type Site } from "../../apps/site.ts";
import { invalid } from "../../values/check.ts";
import { messageOf, quote, StepwellError } from "../../values/errors.ts";
import type { Caller } from "../caller.ts";
import type { Call } from "../operation.ts";
import { hostings } from "./hosting.ts";
import { issuePass, PASS_HEADER } from "./passes.ts";
import { headersFor, senderOf } from "./visit.ts";

export interface PageRequest {
  path?: string;
  method?: string;
  headers?: Record<string, string>;
  text?: string;
}

export type Page = Awaited<ReturnType<typeof pageOf>>;

async function pageOf(answer: Dispatcher.ResponseData) {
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
}

function requestFor(appsUrl: string, site: Site, asked: PageRequest) {
  const { path = "/", method = "GET", headers = {}, text: body } = asked;
  const url = path.startsWith("/") ? new URL(originOf(appsUrl, site.scope) + path) : undefined;
  if (!url || isStepPath(url.pathname))
    throw invalid(`path is ${quote(path)}. Give one that begins with a slash, and is not under /__wirl/.`);
  const given = Object.fromEntries(Object.entries(headers).map(([name, text]) => [name.toLowerCase(), text]));
  return { url, headers: passedOn(given), sent: { method, body, signal: AbortSignal.timeout(FETCH_MS) } };
}

async function fromGuest(host: AppHost, site: Site, key: Caller, asked: PageRequest): Promise<Page> {
  const { url, headers, sent } = requestFor(host.options.url, site, asked);
  const visit = isPublicPath(site, url.pathname) ? {} : { key };
  try {
    const guest = await host.guestOf(site);
    return await guest.serving({ from: senderOf(visit) }, (ticket) => {
      const told = { ...headers, ...headersFor(site, visit, url), [TICKET_HEADER]: ticket };
      return guest.pages.request({ ...sent, path: url.pathname + url.search, headers: told }).then(pageOf);
    });
  } catch (error) {
    const text = `The app did not answer: ${messageOf(error)}`;
    return { status: 502, headers: [], text, truncated: false };
  }
}

async function fromNode({ core, caller }: Call, appsUrl: string, site: Site, asked: PageRequest) {
  const { url, headers, sent } = requestFor(appsUrl, site, asked);
  // Browsers take the subdomains of localhost for this machine, and not every resolver does.
  const origin = url.hostname.endsWith(".localhost") ? `${url.protocol}//localhost:${url.port}` : url.origin;
  const told = { ...headers, host: url.host, [PASS_HEADER]: await issuePass(core, site, caller) };
  try {
    return await pageOf(await request(origin + url.pathname + url.search, { ...sent, headers: told }));
  } catch (cause) {
    const why = messageOf(cause) || (cause as { code?: string }).code;
    const message = `${url.origin} did not answer (${why}). Check that its server is running, or give its --url.`;
    throw new StepwellError("app_elsewhere", message, { cause });
  }
}

export async function fetchPage(call: Call, site: Site, asked: PageRequest): Promise<Page> {
  const hosting = hostings.get(call.service);
  const { name, node } = site.app;
  if (hosting?.host && (await hosting.host.adopt(site.app)))
    return fromGuest(hosting.host, site, call.caller, asked);
  // A command that holds the database hosts nothing itself.
  if (hosting && !hosting.host && node?.url) return fromNode(call, node.url, site, asked);
  throw new StepwellError(
    "app_elsewhere",
    node?.url
      ? `Only the server that hosts ${name} has its pages. Ask that one, by its --url.`
      : `No server hosts ${name} yet. Start one, with \`stepwell serve\`.`,
  );
}
