// One request and its answer. On Node's own server this skips Request and Response, which cost more than a run.
import type { IncomingMessage, ServerResponse } from "node:http";
import { MAX_BODY_BYTES } from "../../client/wire.ts";
import { StepwellError } from "../../values/errors.ts";

export type HeaderMap = Record<string, string>;

/** Gives a promise when the reader is behind, which resolves once it has caught up or gone. */
export type Send = (text: string) => Promise<void> | undefined;

export interface Exchange {
  readonly method: string;
  header(name: string): string | undefined;
  body(): Promise<Uint8Array>;
  /** Calls back when the caller has gone, at once if it has already. */
  onGone(listener: () => void): void;
  answer(status: number, headers: HeaderMap, text?: string): Response;
  /** A 200 that ends when `produce`, which must not reject, does. */
  stream(headers: HeaderMap, produce: (send: Send) => Promise<void>): Response;
}

const tooLarge = () =>
  new StepwellError(
    "body_too_large",
    `The body is over the limit of ${MAX_BODY_BYTES} bytes. Store large data elsewhere and pass a reference to it.`,
  );

const cutOff = () => new StepwellError("invalid_argument", "The body was cut off. Send the request again.");

/** What a parser made of the body will not do: it may have rounded a number, or read JSON as a form. */
const alreadyRead = () =>
  new StepwellError(
    "body_already_read",
    "The app that serves Stepwell read the body first. Mount Stepwell's handler before body parsers such as express.json().",
  );

function checkLength(exchange: Exchange): void {
  if (Number(exchange.header("content-length")) > MAX_BODY_BYTES) throw tooLarge();
}

export class WebExchange implements Exchange {
  readonly method: string;
  private readonly request: Request;
  private readonly cancelled = new AbortController();

  constructor(request: Request) {
    this.request = request;
    this.method = request.method;
  }

  /** A request that came by HTTP/2, or was made by hand, has its host only in its address. */
  readonly header = (name: string) =>
    this.request.headers.get(name) ?? (name === "host" ? new URL(this.request.url).host : undefined);

  async body(): Promise<Uint8Array> {
    checkLength(this);
    if (this.request.bodyUsed) throw alreadyRead();
    const chunks: Uint8Array[] = [];
    let length = 0;
    try {
      for await (const chunk of this.request.body ?? []) {
        length += chunk.length;
        if (length > MAX_BODY_BYTES) break;
        chunks.push(chunk);
      }
    } catch {
      throw cutOff();
    }
    if (length > MAX_BODY_BYTES) throw tooLarge();
    return Buffer.concat(chunks);
  }

  onGone(listener: () => void): void {
    for (const signal of [this.request.signal, this.cancelled.signal]) {
      if (signal.aborted) listener();
      else signal.addEventListener("abort", listener);
    }
  }

  answer(status: number, headers: HeaderMap, text?: string): Response {
    return new Response(text, { status, headers });
  }

  stream(headers: HeaderMap, produce: (send: Send) => Promise<void>): Response {
    const { readable, writable } = new TextEncoderStream();
    const writer = writable.getWriter();
    const gone = () => this.cancelled.abort();
    writer.closed.catch(gone);
    this.request.signal.addEventListener("abort", () => readable.locked || readable.cancel());
    void produce((text) => writer.write(text).catch(gone)).then(() => writer.close().catch(gone));
    return new Response(readable, { headers });
  }
}

export interface NodeBindings {
  incoming: IncomingMessage;
  outgoing: ServerResponse;
  /** What to hand back to the adapter once the answer is written. */
  sent: Response;
}

export class NodeExchange implements Exchange {
  readonly method: string;
  private readonly node: NodeBindings;

  constructor(node: NodeBindings) {
    this.node = node;
    this.method = node.incoming.method as string;
  }

  readonly header = (name: string) => this.node.incoming.headers[name] as string | undefined;

  body(): Promise<Uint8Array> {
    const { incoming } = this.node;
    return new Promise((resolve, reject) => {
      checkLength(this);
      if (incoming.readableEnded) throw alreadyRead();
      if (incoming.destroyed) throw cutOff();
      const chunks: Buffer[] = [];
      let length = 0;
      incoming.on("data", (chunk: Buffer) => {
        length += chunk.length;
        if (length <= MAX_BODY_BYTES) chunks.push(chunk);
        else if (chunks.splice(0).length > 0) reject(tooLarge());
      });
      incoming.on("end", () => resolve(Buffer.concat(chunks)));
      incoming.on("error", () => reject(cutOff()));
    });
  }

  onGone(listener: () => void): void {
    const { outgoing } = this.node;
    if (outgoing.destroyed) listener();
    else outgoing.on("close", listener);
  }

  answer(status: number, headers: HeaderMap, text?: string): Response {
    const length = text === undefined ? {} : { "content-length": Buffer.byteLength(text) };
    this.node.outgoing.writeHead(status, Object.assign(length, headers)).end(text);
    return this.node.sent;
  }

  stream(headers: HeaderMap, produce: (send: Send) => Promise<void>): Response {
    const { outgoing, sent } = this.node;
    let behind: Promise<void> | undefined;
    const caughtUp = () =>
      new Promise<void>((resolve) => {
        const done = () => {
          outgoing.off("drain", done).off("close", done);
          behind = undefined;
          resolve();
        };
        outgoing.on("drain", done).on("close", done);
      });
    const send: Send = (text) => {
      if (!outgoing.destroyed && !outgoing.write(text)) behind ??= caughtUp();
      return behind;
    };
    outgoing.writeHead(200, headers);
    void produce(send).then(() => outgoing.end());
    return sent;
  }
}
