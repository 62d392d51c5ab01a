// The thread that owns the SQLite connection, so that a slow disk never stalls the host app.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import type { Database } from "better-sqlite3";
import { beatWhileAlive } from "../pulse.ts";
import type { Heartbeat } from "../store.ts";
import type { Method } from "./calls.ts";
import { explain } from "./errors.ts";
import { unpack } from "./packing.ts";
import { openFile } from "./schema.ts";
import { Tables } from "./tables.ts";

export type Request = [method: Method | keyof typeof own, argument: unknown];
/** Replies come in the order of their requests. */
export type Reply = { value: unknown } | { code: string; message: string } | "changed";

/** How long one call waits for another process's write lock before the engine backs off. */
const BUSY_MS = 1000;
/** SQLite cannot notify, so this is how soon another process's commit is noticed. */
const WATCH_MS = 25;
/** Each look wakes the thread, so a file that no other process has written for a while is looked at less. */
const QUIET_WATCH_MS = 100;
const QUIET_AFTER_MS = 1000;

const port = parentPort as MessagePort;
const path = workerData as string;
const stops: (() => void)[] = [];
let db: Database;
let tables: Tables;
/** How long to look for the next request before sleeping. */
let awakeMs = 0;

/** A missed beat or look is made up for by the next. */
function attempt(work: () => void): void {
  try {
    work();
  } catch {}
}

const own = {
  open() {
    db = openFile(path, BUSY_MS);
    tables = new Tables(db);
    let seen = tables.dataVersion();
    let changedAt = performance.now();
    const look = () => {
      const version = tables.dataVersion();
      if (version === seen) return;
      port.postMessage("changed" satisfies Reply);
      seen = version;
      changedAt = performance.now();
    };
    const watch = () => {
      attempt(look);
      timer = setTimeout(watch, performance.now() - changedAt > QUIET_AFTER_MS ? QUIET_WATCH_MS : WATCH_MS);
    };
    let timer = setTimeout(watch, WATCH_MS);
    stops.push(() => clearTimeout(timer));
  },

  commitPacked([packed, thenAwakeMs]: [string, number]) {
    awakeMs = thenAwakeMs;
    return tables.commit(unpack(packed));
  },

  keepAlive([heartbeat, pulse]: [Heartbeat, Int32Array]) {
    const { space, key, value, leaseMs } = heartbeat;
    const beat = () =>
      tables.commit([{ token: key, records: [{ space, key, value, dueAt: Date.now() + leaseMs }] }]);
    beat();
    stops.push(beatWhileAlive(heartbeat, pulse, () => attempt(beat)));
  },

  close() {
    for (const stop of stops) stop();
    db?.close();
  },
};

function answer([method, argument]: Request): void {
  try {
    const value =
      method in own
        ? own[method as keyof typeof own](argument as never)
        : tables[method as Method](argument as never);
    port.postMessage({ value } satisfies Reply);
  } catch (error) {
    const { code, message } = explain(error, path);
    port.postMessage({ code, message } satisfies Reply);
  }
}

port.on("message", (request: Request) => {
  answer(request);
  const began = performance.now();
  // The outer bound leaves room for the heartbeat's timer.
  for (let since = began; performance.now() - since < awakeMs && since - began < WATCH_MS; ) {
    const next = receiveMessageOnPort(port);
    if (!next) continue;
    answer(next.message);
    since = performance.now();
  }
  awakeMs = 0;
});
