// The three forms of answer: one JSON value, server-sent events, and a batch's lines.
import { toWire } from "../../client/wire.ts";
import { encode } from "../../values/codec.ts";
import { toJson } from "../../values/json.ts";
import { type Hold, OVER } from "../holds.ts";
import type { Streamed } from "../operation.ts";
import { problemOf } from "../problems.ts";
import type { Service } from "../service.ts";
import type { Exchange, HeaderMap, Send } from "./exchange.ts";

const PRIVATE = { "cache-control": "no-store", "x-content-type-options": "nosniff" };
export const JSON_HEADERS = { "content-type": "application/json", ...PRIVATE };

/** These ask nginx, and proxies that compress, to pass each piece on at once. */
const UNBUFFERED = { ...PRIVATE, "cache-control": "no-store, no-transform", "x-accel-buffering": "no" };

const HEADERS_BY_STATUS: Record<number, HeaderMap> = {
  401: { "www-authenticate": "Bearer" },
  429: { "retry-after": "1" },
  503: { "retry-after": "1" },
};

export function wireText(value: unknown, rich: boolean): string {
  return JSON.stringify(toWire(value, rich ? encode : toJson));
}

export function refuse(exchange: Exchange, error: unknown, headers?: HeaderMap): Response {
  const { status, body } = problemOf(error);
  const all = { ...JSON_HEADERS, ...HEADERS_BY_STATUS[status], ...headers };
  return exchange.answer(status, all, JSON.stringify(body));
}

/** Sends `filler` now and then, so that proxies and readers can tell a quiet stream from a dead one. */
function keptAlive(service: Service, filler: string, produce: (send: Send) => Promise<void>) {
  return async (send: Send) => {
    const timer = setInterval(() => send(filler), service.keepAliveMs);
    await produce(send);
    clearInterval(timer);
  };
}

const EVENT_HEADERS = { "content-type": "text/event-stream", ...UNBUFFERED };
const RETRY = "retry: 1000\n";

/** The id of the event `end`. An EventSource comes back after any stream, with this as its Last-Event-ID. */
export const END_ID = "end";

/** Only this status tells an EventSource, without an error, not to come back. */
export const answerEnded = (exchange: Exchange) => exchange.answer(204, PRIVATE);

/** An EventSource gives up for good on any refusal. So one that is resuming is told of a passing one by a cut. */
export function refuseOrPutOff(exchange: Exchange, error: unknown): Response {
  const isResuming = wantsEvents(exchange) && exchange.header("last-event-id");
  if (isResuming && HEADERS_BY_STATUS[problemOf(error).status]?.["retry-after"])
    return exchange.answer(200, EVENT_HEADERS, `${RETRY}\n`);
  return refuse(exchange, error);
}

export const wantsEvents = (exchange: Exchange) =>
  /text\/event-stream/i.test(exchange.header("accept") ?? "");

/** A stream that stops without `end` or `error` was cut off, and is resumed after its last id. */
export function answerEvents(
  service: Service,
  exchange: Exchange,
  { entries, hold, rich }: { entries: AsyncIterable<Streamed>; hold: Hold; rich: boolean },
): Response {
  const produce = async (send: Send) => {
    try {
      // Sends the headers on their way too.
      send(`${RETRY}: keep-alive every ${service.keepAliveMs} ms\n\n`);
      for await (const { id, data } of entries) {
        hold.throwIfAborted();
        await send(`id: ${id}\ndata: ${wireText(data, rich)}\n\n`);
      }
      send(`id: ${END_ID}\nevent: end\ndata: {}\n\n`);
    } catch (error) {
      const { status, body } = problemOf(error);
      if (error === OVER || status === 503) return;
      if (status === 500) service.fault(error);
      send(`event: error\ndata: ${JSON.stringify(body)}\n\n`);
    } finally {
      hold.release();
    }
  };
  return exchange.stream(EVENT_HEADERS, keptAlive(service, ": keep-alive\n\n", produce));
}

/** Sends each line as soon as it is ready, so that a long wait holds up no other call. */
export function answerLines(service: Service, exchange: Exchange, lines: Promise<string>[]): Response {
  const produce = (send: Send) =>
    new Promise<void>((resolve) => {
      let left = lines.length;
      let ready = "";
      const flush = () => {
        send(ready);
        ready = "";
        if (left === 0) resolve();
      };
      const add = (line: string) => {
        // The calls that one commit answers share a write.
        if (!ready) setImmediate(flush);
        ready += `${line}\n`;
        left--;
      };
      for (const line of lines) void line.then(add);
    });
  const headers = { "content-type": "application/x-ndjson", ...UNBUFFERED };
  return exchange.stream(headers, keptAlive(service, "\n", produce));
}
