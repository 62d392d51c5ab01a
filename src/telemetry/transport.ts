// One OTLP request, over HTTP or gRPC. The SDK's exporters retry from memory and hide the answer, and the outbox needs it.
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import { type ClientHttp2Session, connect, type IncomingHttpHeaders } from "node:http2";
import https from "node:https";
import { unescape as percentDecoded } from "node:querystring";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import type { Destination } from "./settings.ts";

/** The collector answered, and did not take the request. */
export class Refusal extends Error {
  /** It found the spans malformed or too large, so the same request would never pass. */
  readonly ofContent: boolean;
  readonly retryAfterMs: number;

  constructor(answer: string, ofContent: boolean, retryAfterMs = 0) {
    super(`The collector answered ${answer.trim()}.`);
    this.ofContent = ofContent;
    this.retryAfterMs = retryAfterMs;
  }
}

/** Gives the body of the answer. */
type Post = (body: Uint8Array, signal: AbortSignal) => Promise<Uint8Array>;

const USER_AGENT = "stepwell";
const GRPC_PATH = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const GRPC = { ok: "0", invalidArgument: "3", resourceExhausted: "8" };
/** A flag for compression, and the length. */
const FRAME_BYTES = 5;

const retryAfterMs = (header = "") =>
  (/^\d+$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now()) || 0;

function overHttp({ protocol, url, headers: given, gzip, tls }: Destination): Post {
  const { Agent, request } = url.protocol === "https:" ? https : http;
  const agent = new Agent({ keepAlive: true, ...tls });
  const headers = {
    "user-agent": USER_AGENT,
    ...given,
    "content-type": protocol === "http/json" ? "application/json" : "application/x-protobuf",
    ...(gzip && { "content-encoding": "gzip" }),
  };
  return async (body, signal) => {
    const response = await new Promise<IncomingMessage>((resolve, reject) =>
      request(url, { method: "POST", agent, headers, signal }, resolve).on("error", reject).end(body),
    );
    const answer = await buffer(response);
    const { statusCode = 0, statusMessage } = response;
    if (statusCode < 300) return answer;
    const ofContent = statusCode === 400 || statusCode === 413;
    throw new Refusal(
      `${statusCode} ${statusMessage}`,
      ofContent,
      retryAfterMs(response.headers["retry-after"]),
    );
  };
}

function overGrpc({ url, headers: given, gzip, tls }: Destination): Post {
  const headers = {
    "user-agent": USER_AGENT,
    ...given,
    ":method": "POST",
    ":path": GRPC_PATH,
    "content-type": "application/grpc",
    te: "trailers",
    ...(gzip && { "grpc-encoding": "gzip" }),
  };
  let session: ClientHttp2Session | undefined;
  return async (body, signal) => {
    // A session's errors also fail its streams, which is where they are reported.
    if (!session || session.closed || session.destroyed) session = connect(url, tls).on("error", () => {});
    const used = session;
    const frame = Buffer.of(Number(gzip), 0, 0, 0, 0);
    frame.writeUInt32BE(body.length, 1);
    const stream = used.request(headers, { signal });
    const told: IncomingHttpHeaders = {};
    for (const part of ["response", "trailers"]) stream.on(part, (more) => Object.assign(told, more));
    stream.end(Buffer.concat([frame, body]));
    const parts: Buffer[] = [];
    stream.on("data", (part: Buffer) => parts.push(part));
    await once(stream, "end").catch((error) => {
      // The connection may be dead without having said so.
      used.close();
      throw error;
    });
    const answer = Buffer.concat(parts);
    const message = answer.subarray(FRAME_BYTES);
    const status = told["grpc-status"];
    if (status === GRPC.ok) return answer[0] ? gunzipSync(message) : message;
    if (!status) throw new Refusal(`${told[":status"] ?? "nothing"}, with no gRPC status`, false);
    const text = percentDecoded(String(told["grpc-message"] ?? ""));
    // The same status also means "slow down".
    const tooLarge = status === GRPC.resourceExhausted && /message .*(larger than|exceeds max)/i.test(text);
    throw new Refusal(`gRPC status ${status} ${text}`, tooLarge || status === GRPC.invalidArgument);
  };
}

export function openTransport(destination: Destination): (body: Uint8Array) => Promise<Uint8Array> {
  const { protocol, gzip, timeoutMs } = destination;
  const post = (protocol === "grpc" ? overGrpc : overHttp)(destination);
  return (body) => {
    const signal = AbortSignal.timeout(timeoutMs);
    return post(gzip ? gzipSync(body, { level: 1 }) : body, signal).catch((error) => {
      throw signal.aborted ? new Error(`The collector did not answer in ${timeoutMs} ms.`) : error;
    });
  };
}
