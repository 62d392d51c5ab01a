import { createRequire } from "node:module";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { StepwellError } from "../../values/errors.ts";
import { isUnavailable } from "../errors.ts";
import { type Pulse, startPulse } from "../pulse.ts";
import type { Heartbeat, Store, Write } from "../store.ts";
import { Calls } from "./calls.ts";
import { pack } from "./packing.ts";
import type { Reply, Request } from "./worker.ts";

const OPEN_PATIENCE_MS = 30_000;
const AWAKE_MS = 0.5;

export class SqliteStore extends Calls implements Store {
  readonly label: string;
  private readonly worker: Worker;
  private readonly waiting: { resolve(value: never): void; reject(error: Error): void }[] = [];
  private readonly listeners: (() => void)[] = [];
  private last = { sentAt: 0, tookMs: 0 };
  private pulse?: Pulse;
  private ended?: StepwellError;

  static async open(path: string): Promise<SqliteStore> {
    const store = new SqliteStore(path === ":memory:" ? path : resolve(path));
    for (const giveUpAt = Date.now() + OPEN_PATIENCE_MS; ; await sleep(10)) {
      try {
        await store.call("open", undefined);
        return store;
      } catch (error) {
        // Processes that create one file together can be refused its lock without a wait.
        if (isUnavailable(error) && Date.now() < giveUpAt) continue;
        await store.close();
        throw error;
      }
    }
  }

  private constructor(path: string) {
    super();
    this.label = path;
    // The thread takes none of the host's loaders or flags: it would only start slower, or not at all.
    this.worker = new Worker(createRequire(import.meta.url).resolve("#built/store/sqlite/worker.js"), {
      workerData: path,
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: 8 },
    });
    this.worker.on("message", (reply: Reply) => {
      if (reply === "changed") for (const listener of this.listeners) listener();
      else if ("value" in reply) this.waiting.shift()?.resolve(reply.value as never);
      else this.waiting.shift()?.reject(new StepwellError(reply.code, reply.message));
    });
    this.worker.on("error", (cause) =>
      this.end(
        new StepwellError("store_failed", `The SQLite thread for ${path} stopped: ${cause.message}`, {
          cause,
        }),
      ),
    );
  }

  private end(error: StepwellError): void {
    this.ended ??= error;
    this.pulse?.stop();
    for (const { reject } of this.waiting.splice(0)) reject(error);
  }

  protected call<Result>(...request: Request): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.ended) throw this.ended;
      this.worker.postMessage(request);
      this.waiting.push({ resolve, reject });
    });
  }

  override async commit(writes: Write[]): Promise<boolean[]> {
    const sentAt = performance.now();
    // Waking a sleeping thread takes as long as a sync on a fast disk. So while one run commits step after
    // step on such a disk, and only then, both threads stay awake between its commits.
    const brisk =
      writes.length === 1 && sentAt - this.last.sentAt < 2 * AWAKE_MS && this.last.tookMs < AWAKE_MS;
    const outcomes = this.call<boolean[]>("commitPacked", [pack(writes), brisk ? AWAKE_MS / 2 : 0]);
    const stayAwake = () =>
      this.waiting.length > 0 && performance.now() - sentAt < AWAKE_MS && setImmediate(stayAwake);
    if (brisk) stayAwake();
    try {
      return await outcomes;
    } finally {
      this.last = { sentAt, tookMs: performance.now() - sentAt };
    }
  }

  keepAlive(heartbeat: Heartbeat): Promise<void> {
    this.pulse ??= startPulse(heartbeat.everyMs);
    return this.call("keepAlive", [heartbeat, this.pulse.shared]);
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  async close(): Promise<void> {
    if (this.ended) return;
    const closed = this.call("close", undefined);
    this.ended = new StepwellError("engine_closed", `The database ${this.label} is closed.`);
    this.pulse?.stop();
    await closed.finally(() => this.worker.terminate());
  }
}
