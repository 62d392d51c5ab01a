// Passing an HTTP exchange on, as streams.
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import type { Dispatcher } from "undici";

export type Headers = Record<string, string | string[] | undefined>;

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect|host)$/;

/** Without those of one hop, or any of the protocol's own. Servers that read `_` as `-` are allowed for. */
export function passedOn(headers: IncomingHttpHeaders | Headers): Headers {
  const passes = (name: string) => !HOP_BY_HOP.test(name) && !/^x[-_]wirl[-_]/.test(name);
  return Object.fromEntries(Object.entries(headers).filter(([name]) => passes(name)));
}

export function answerJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

export interface Relay {
  origin: string;
  path: string;
  headers: Headers;
  /** May change the answer's headers before they are sent. */
  onAnswer?(headers: Headers): void;
}

/** It follows no redirect, and ends when either side does. */
export async function relay(
  request: IncomingMessage,
  response: ServerResponse,
  dispatcher: Dispatcher,
  { onAnswer, ...target }: Relay,
): Promise<void> {
  if (response.destroyed) return;
  const gone = new AbortController();
  response.on("close", () => response.writableFinished || gone.abort());
  const hasBody = request.headers["transfer-encoding"] || Number(request.headers["content-length"]) > 0;
  const answer = await dispatcher.request({
    ...target,
    method: request.method as string,
    body: hasBody ? request : undefined,
    signal: gone.signal,
  });
  const headers = passedOn(answer.headers);
  onAnswer?.(headers);
  response.writeHead(answer.statusCode, headers);
  if (!headers["content-length"]) response.flushHeaders();
  await pipeline(answer.body, response);
}
