// One request and its answer. Node's `fetch` costs over three times what its `http` does, so Node uses that.
import type { IncomingMessage } from "node:http";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Request {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  type: string;
  /** Leaving the loop closes the connection. */
  text: AsyncIterable<string>;
}

export type Transport = (url: string, request: Request) => Promise<Reply>;

/** As Node's `fetch` has them. */
const CONNECT_MS = 10_000;
const SILENCE_MS = 300_000;

async function* textOf({ body }: Response): AsyncGenerator<string> {
  const reader = body?.getReader();
  const decoder = new TextDecoder();
  try {
    for (let piece = await reader?.read(); piece?.value; piece = await reader?.read())
      yield decoder.decode(piece.value, { stream: true });
  } finally {
    reader?.cancel().catch(() => {});
  }
}

export function byFetch(fetch: Fetch): Transport {
  return async (url, request) => {
    const response = await fetch(url, request);
    return {
      status: response.status,
      type: response.headers.get("content-type") ?? "",
      text: textOf(response),
    };
  };
}

const byNode: Transport = (url, { method, headers, body, signal }) =>
  new Promise((resolve, reject) => {
    const { request: send } = process.getBuiltinModule(url.startsWith("https:") ? "node:https" : "node:http");
    const answered = (response: IncomingMessage) =>
      resolve({
        status: response.statusCode as number,
        type: response.headers["content-type"] ?? "",
        text: response.setEncoding("utf8"),
      });
    const request = send(url, { method, headers, timeout: CONNECT_MS }, answered);
    // Not by `signal`, nor with an error: once the answer is in, Node would throw that from a socket with no listener.
    const cut = () => {
      reject(new Error("it went silent"));
      request.destroy();
    };
    signal?.addEventListener("abort", cut);
    request.on("close", () => signal?.removeEventListener("abort", cut));
    request.setTimeout(SILENCE_MS, cut).on("error", reject).end(body);
  });

/** Other runtimes have a `process` too, and say who they are here. Node 20 says nothing. */
const { navigator } = globalThis as { navigator?: { userAgent: string } };
const isNode = !!globalThis.process?.getBuiltinModule && (navigator?.userAgent.startsWith("Node.js") ?? true);

export const defaultTransport = isNode ? byNode : byFetch((url, init) => fetch(url, init));
