// The main thread's end of the thread that exports spans.
import { createRequire } from "node:module";
import { Worker } from "node:worker_threads";
import { engineClosed } from "../engine/outage.ts";
import { messageOf } from "../values/errors.ts";
import type { Reply, Request, Setup } from "./worker.ts";

export interface Undelivered {
  error: string;
  retryAfterMs?: number;
}

export class Courier {
  private readonly setup: Setup;
  private readonly warn: (warning: string) => void;
  private readonly waiting = new Map<number, (failure?: Undelivered) => void>();
  private worker?: Worker;
  private requests = 0;
  private closed = false;

  constructor(setup: Setup, warn: (warning: string) => void) {
    this.setup = setup;
    this.warn = warn;
  }

  /** Each text is the JSON of a `SpanBatch`. Gives nothing once the collector has them all. */
  deliver(texts: string[]): Promise<Undelivered | undefined> {
    if (this.closed) return Promise.reject(engineClosed());
    const id = this.requests++;
    this.worker ??= this.start();
    this.worker.postMessage({ id, batches: `[${texts.join()}]` } satisfies Request);
    return new Promise((resolve) => this.waiting.set(id, resolve));
  }

  async close(): Promise<void> {
    this.closed = true;
    await this.worker?.terminate();
  }

  private start(): Worker {
    const path = createRequire(import.meta.url).resolve("#built/telemetry/worker.js");
    // The app's own instrumentation, loaded by a flag, would trace the export of spans.
    const env = { ...process.env, NODE_OPTIONS: "" };
    return new Worker(path, { workerData: this.setup, execArgv: [], env })
      .on("message", (reply: Reply) => {
        if ("warning" in reply) return this.warn(reply.warning);
        this.waiting.get(reply.id)?.(reply.error === undefined ? undefined : (reply as Undelivered));
        this.waiting.delete(reply.id);
      })
      .on("error", (error) => {
        this.worker = undefined;
        for (const resolve of this.waiting.values()) resolve({ error: messageOf(error) });
        this.waiting.clear();
      });
  }
}
