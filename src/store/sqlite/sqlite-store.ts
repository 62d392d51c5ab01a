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

export class SqliteStore extends Calls implements Store {
  readonly label: string;
  private readonly worker: Worker;
  private readonly waiting: { resolve(value: never): void; reject(error: Error): void }[] = [];
  private readonly listeners: (() => void)[] = [];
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
    return this.call("commitPacked", pack(writes));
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
