// Requests to one server, and patience with a server that is away.
import { checkKeys, invalid } from "../values/check.ts";
import { messageOf, quote, StepwellError } from "../values/errors.ts";
import { pause } from "./abort.ts";
import { byFetch, defaultTransport, type Fetch, type Reply, type Transport } from "./transport.ts";
import { API_PATH, type Problem, VALUES_HEADER } from "./wire.ts";

export interface ConnectOptions {
  /** The server's address, with the handler's `basePath` if it has one. */
  url: string | URL;
  apiKey?: string;
  /** Makes every request. Default: `node:http` on Node, and the global `fetch` elsewhere. */
  fetch?: Fetch;
}

export const CONNECT_OPTIONS = ["url", "apiKey", "fetch"];

const MAX_PAUSE_MS = 2000;
/** About three seconds. A server that has never answered is more likely a wrong address than a restart. */
const TRIES_UNREACHED = 6;

/** Trying again may help. */
const PASSING = new Set(["server_unreachable", "engine_closed", "store_unavailable", "too_many_streams"]);

export const isPassing = (error: unknown) => error instanceof StepwellError && PASSING.has(error.code);

export const errorOf = ({ error, message }: Problem) => new StepwellError(error, message);

export const backOffMs = (failures: number) => Math.min(50 * 2 ** failures, MAX_PAUSE_MS);

function baseOf(url: string | URL): string {
  const { protocol, username, password, origin, pathname } = URL.canParse(String(url))
    ? new URL(url)
    : ({} as URL);
  if (!/^https?:$/.test(protocol) || username || password)
    throw invalid('url is not an address such as "http://127.0.0.1:7333". Give one, with no password in it.');
  return origin + pathname.replace(/\/+$/, "");
}

async function problemIn({ text }: Reply): Promise<Partial<Problem> | null> {
  let whole = "";
  for await (const piece of text) whole += piece;
  return JSON.parse(whole);
}

export class Connection {
  private readonly base: string;
  private readonly headers: Record<string, string>;
  private readonly send: Transport;
  private reached = false;

  constructor(options: ConnectOptions) {
    checkKeys(options, "The client's options", CONNECT_OPTIONS);
    const apiKey = options.apiKey?.trim();
    // The key is not repeated, as fetch would repeat it.
    if (apiKey && !/^[!-~]+$/.test(apiKey))
      throw invalid("apiKey has spaces or other stray characters in it.");
    this.base = baseOf(options.url);
    this.headers = { [VALUES_HEADER]: "rich", ...(apiKey && { authorization: `Bearer ${apiKey}` }) };
    this.send = options.fetch ? byFetch(options.fetch) : defaultTransport;
  }

  unreachable(cause: unknown): StepwellError {
    const why = messageOf((cause as Error | undefined)?.cause ?? cause);
    return new StepwellError(
      "server_unreachable",
      `No answer came from ${this.base} (${why}). Check the address, and that the server is up. A command may have taken effect: repeat it with the same idempotency key or event id.`,
      { cause },
    );
  }

  /** The text of an answer of the given type, piece by piece. Leaving the loop closes the connection. */
  async *read(
    path: string,
    type: string,
    init: { body?: string; signal?: AbortSignal },
  ): AsyncGenerator<string> {
    const { body, signal } = init;
    const headers = { ...this.headers, accept: type, ...(body && { "content-type": "application/json" }) };
    try {
      signal?.throwIfAborted();
      const method = body ? "POST" : "GET";
      const reply = await this.send(this.base + API_PATH + path, { method, headers, body, signal });
      if (reply.status >= 300 || !reply.type.startsWith(type)) throw await this.refusalIn(reply);
      this.reached = true;
      yield* reply.text;
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof StepwellError ? error : this.unreachable(error);
    }
  }

  /** Throws `error` unless it may pass, and otherwise waits before the next try. */
  async outlast(error: unknown, failures: number, signal?: AbortSignal): Promise<void> {
    if (!isPassing(error) || (!this.reached && failures >= TRIES_UNREACHED)) throw error;
    await pause(backOffMs(failures), signal);
    signal?.throwIfAborted();
  }

  private async refusalIn(response: Reply): Promise<StepwellError> {
    const problem = await problemIn(response).catch(() => undefined);
    if (typeof problem?.error === "string" && typeof problem.message === "string")
      return errorOf(problem as Problem);
    // As a proxy answers while the server behind it is down.
    if (response.status >= 502 && response.status <= 504)
      return this.unreachable(`status ${response.status}`);
    if (response.status === 413) {
      const message = `A proxy in front of ${quote(this.base)} refused the request as too large. Raise its limit, or send less.`;
      return new StepwellError("body_too_large", message);
    }
    return new StepwellError(
      "unexpected_answer",
      `${quote(this.base)} answered with status ${response.status}, and not as Stepwell does. Check the address, and the limits of any proxy in front of it.`,
    );
  }
}
