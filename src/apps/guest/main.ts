// An app's process: it loads the module, and serves it pages and steps until the host goes.
import { AsyncLocalStorage } from "node:async_hooks";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:http";
import { pathToFileURL } from "node:url";
import { format } from "node:util";
import { getRequestListener } from "@hono/node-server";
import { type Dispatcher, Pool } from "undici";
import { MAX_ANSWER_BYTES } from "../../flows/limits.ts";
import { NO_TIMEOUTS } from "../../flows/post.ts";
import { messageOf } from "../../values/errors.ts";
import { openD1 } from "./d1.ts";
import {
  type FromGuest,
  type GuestSetup,
  ORIGIN_HEADER,
  STRAYED_HEADER,
  TICKET_HEADER,
  type ToGuest,
} from "./wire.ts";

interface Serving {
  ticket: string;
  /** A step's. Once it aborts, the step can reach neither the database nor the network. */
  signal?: AbortSignal;
}

type Handler = (request: Request, env: object, context: object) => Response | Promise<Response>;

const setup: GuestSetup = JSON.parse(process.argv[2] as string);
const serving = new AsyncLocalStorage<Serving>();
const steps = new Map<string, AbortController>();
const outbound = new Pool("http://host", { socketPath: setup.outboundSocket, ...NO_TIMEOUTS });
const nativeFetch = fetch;
let serve: (request: Request) => Promise<Response>;

const tell = (message: FromGuest) => void process.send?.(message, undefined, undefined, () => {});
const log = (...parts: unknown[]) =>
  tell({ kind: "log", ticket: serving.getStore()?.ticket, line: format(...parts) });

/** Each hop goes to the host by itself, so fetch follows redirects and the host decides afresh about keys. */
async function fetchThroughHost(input: string | URL | Request, init?: RequestInit): Promise<Response> {
  const request = new Request(input, init instanceof Request ? init : { duplex: "half", ...init });
  const { ticket = "", signal } = serving.getStore() ?? {};
  const asked = new URL(request.url).origin;
  let strayed = false;
  const dispatch: Dispatcher["dispatch"] = (options, handler) => {
    const origin = String(options.origin);
    strayed ||= origin !== asked;
    const ours = { [TICKET_HEADER]: ticket, [ORIGIN_HEADER]: origin, [STRAYED_HEADER]: strayed ? "1" : "" };
    const theirs = Object.entries(options.headers ?? {}).filter(([name]) => !/^x-wirl-/i.test(name));
    return outbound.dispatch({ ...options, headers: { ...Object.fromEntries(theirs), ...ours } }, handler);
  };
  const given = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  return nativeFetch(request, {
    dispatcher: { dispatch } as unknown as RequestInit["dispatcher"],
    signal: given && signal ? AbortSignal.any([given, signal]) : (given ?? signal),
  });
}

async function runStep({ ticket, url, headers, body }: Extract<ToGuest, { kind: "step" }>): Promise<void> {
  const controller = new AbortController();
  const { signal } = controller;
  steps.set(ticket, controller);
  await serving.run({ ticket, signal }, async () => {
    try {
      const response = await serve(new Request(url, { method: "POST", headers, body, signal }));
      const chunks: Uint8Array[] = [];
      let bytes = 0;
      for await (const chunk of response.body ?? []) {
        chunks.push(chunk);
        bytes += chunk.length;
        if (bytes > MAX_ANSWER_BYTES) break;
      }
      const [retryAfter, usage, sensitive] = ["retry-after", "stepwell-usage", "stepwell-sensitive"].map(
        (name) => response.headers.get(name) ?? undefined,
      );
      tell({
        kind: "answer",
        ticket,
        status: response.status,
        retryAfter,
        usage,
        sensitive,
        body: Buffer.concat(chunks),
      });
    } catch (error) {
      log(error);
      tell({ kind: "threw", ticket, message: messageOf(error) });
    }
  });
  steps.delete(ticket);
}

function servePage(arrived: Request): Promise<Response> {
  const headers = new Headers(arrived.headers);
  const ticket = headers.get(TICKET_HEADER) ?? "";
  const { pathname, search } = new URL(arrived.url);
  const url = headers.get(ORIGIN_HEADER) + pathname + search;
  headers.delete(TICKET_HEADER);
  headers.delete(ORIGIN_HEADER);
  const { method, body, signal } = arrived;
  return serving.run({ ticket }, () =>
    serve(new Request(url, { method, headers, body, signal, duplex: "half" })).catch((error) => {
      log(error);
      return new Response("The app failed. Its log has the cause.\n", { status: 500 });
    }),
  );
}

async function load(): Promise<void> {
  const env = { DB: openD1(setup.database, () => serving.getStore()?.signal?.throwIfAborted()) };
  const context = {
    waitUntil: (work: unknown) => void Promise.resolve(work).catch(log),
    passThroughOnException() {},
  };
  const app: { fetch?: Handler } | undefined = (await import(pathToFileURL(setup.module).href)).default;
  if (typeof app?.fetch !== "function") throw new Error("It must `export default { fetch(request, env) }`.");
  serve = async (request) => {
    const response = await app.fetch?.(request, env, context);
    if (response instanceof Response) return response;
    throw new TypeError("The module's fetch gave no Response.");
  };
  const listener = getRequestListener(servePage, { overrideGlobalObjects: false });
  // The host is the only client, and has the timeouts.
  const server = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, listener);
  await once(server.listen(setup.pagesSocket), "listening");
}

globalThis.fetch = fetchThroughHost;
for (const level of ["log", "info", "warn", "error", "debug"] as const) console[level] = log;
// One request's stray failure must not end the others.
process.on("unhandledRejection", (error) => log(error));
// The host was killed, and cannot clear up.
process.on("disconnect", () => {
  rmSync(setup.dir, { recursive: true, force: true });
  process.exit();
});
// A terminal signals the whole group, and it is for the host to say when steps have had their grace.
process.on("SIGINT", () => {}).on("SIGTERM", () => {});
process.on("message", (message: ToGuest) => {
  if (message.kind === "ping") tell({ kind: "pong" });
  else if (message.kind === "step") void runStep(message);
  else steps.get(message.ticket)?.abort(new Error("The step was stopped."));
});
load().then(
  () => tell({ kind: "ready" }),
  (error) => tell({ kind: "broken", message: messageOf(error) }),
);
