// Runs single statements. No transaction spans two of them, so a node that freezes holds no lock, and a
// pooler may give each to another session.
import type { Socket } from "node:net";
import pg from "pg";
import { digest } from "../../values/digest.ts";
import { StepwellError } from "../../values/errors.ts";
import { explain, stateOf, unreachable } from "./errors.ts";
import type { Target } from "./target.ts";

/** A connection that moves no byte for this long while an answer is due counts as dead. */
export const SILENCE_MS = 10_000;
/** Silence is counted in turns of a timer, so time in which the event loop was held is not. */
const SILENCE_TICKS = 10;
const MAX_CONNECTIONS = 5;
const MAX_CONFLICT_TRIES = 5;
const CONFLICTS = new Set(["40P01", "40001"]);

/** Columns come as text, whatever parsers the user's process has set. */
export const RAW = { rowMode: "array", types: { getTypeParser: () => String } } as const;

export interface ConnectionOptions {
  max?: number;
  silenceMs?: number;
  /** Sees each new connection of a pool that is made here. */
  onConnect?(client: pg.PoolClient): void;
}

interface Call {
  client?: pg.PoolClient;
  bytes: number;
  quietTicks: number;
  fail(error: Error): void;
}

const ignore = () => {};
const socketOf = (client?: pg.PoolClient) => client?.connection?.stream as Socket | undefined;

export class Connections {
  readonly pool: pg.Pool;
  private readonly target: Pick<Target, "label" | "pool">;
  private readonly calls = new Set<Call>();
  /** A pooler gives its clients a process id that is not the session's. Only without one is a statement prepared. */
  private readonly direct = new WeakMap<pg.PoolClient, boolean>();
  private readonly names = new Map<string, string>();
  private readonly watchdog: NodeJS.Timeout;
  private closed?: StepwellError;

  constructor(target: Pick<Target, "label" | "config" | "pool">, options: ConnectionOptions = {}) {
    const { max = MAX_CONNECTIONS, silenceMs = SILENCE_MS, onConnect = ignore } = options;
    this.target = target;
    this.pool = new pg.Pool({
      ...target.config,
      max,
      connectionTimeoutMillis: silenceMs,
      idleTimeoutMillis: SILENCE_MS,
    })
      // An idle connection that breaks is replaced when one is next needed.
      .on("error", ignore)
      .on("connect", (client) => {
        // A dead peer never answers a goodbye, and the socket would keep the process alive.
        socketOf(client)?.once("finish", () => socketOf(client)?.destroy());
        onConnect(client);
      });
    this.watchdog = setInterval(() => this.endSilentCalls(silenceMs), silenceMs / SILENCE_TICKS).unref();
  }

  async query<Row = string[]>(text: string, values?: unknown[]): Promise<Row[]> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.attempt<Row>(text, values);
      } catch (error) {
        if (tries === MAX_CONFLICT_TRIES || !CONFLICTS.has(stateOf(error) ?? ""))
          throw explain(error, this.target.label);
      }
    }
  }

  /** A user's pool may be wholly held by transactions that are waiting for the engine, which then uses its own. */
  private poolToUse(): pg.Pool {
    const theirs = this.target.pool;
    return theirs && theirs.totalCount - theirs.idleCount + theirs.waitingCount < theirs.options.max
      ? theirs
      : this.pool;
  }

  private attempt<Row>(text: string, values?: unknown[]): Promise<Row[]> {
    return new Promise((resolve, reject) => {
      if (this.closed) throw this.closed;
      const end = (error?: Error | null, result?: pg.QueryResult) => {
        if (!this.calls.delete(call)) return;
        // A connection that failed may be dead or on a demoted server, so it is not used again.
        if (error) call.client?.release(true);
        else call.client?.off("error", end).release();
        if (error) reject(error);
        else resolve(result?.rows as Row[]);
      };
      const call: Call = { bytes: 0, quietTicks: 0, fail: end };
      this.calls.add(call);
      const pool = this.poolToUse();
      pool.connect((error, client) => {
        // A password that is being rotated passes as an outage does, and nothing was sent.
        if (!client) return end(unreachable(this.target.label, error));
        if (!this.calls.has(call)) return client.release();
        call.client = client.on("error", end);
        const send = () => {
          const name = values && this.direct.get(client) ? this.nameOf(text) : undefined;
          client.query({ text, values, name, ...RAW } as pg.QueryConfig, end);
        };
        // What the user's code does to the sessions of their own pool is unknown, so nothing is kept on those.
        if (pool !== this.pool || this.direct.has(client)) return send();
        client.query({ text: "select pg_backend_pid()", ...RAW }, (error, result) => {
          if (error) return end(error);
          this.direct.set(client, result.rows[0]?.[0] === String(Reflect.get(client, "processID")));
          send();
        });
      });
    });
  }

  /** Whether the connection has one session to itself. Known once it has run a statement. */
  isDirect(client: pg.PoolClient): boolean {
    return this.direct.get(client) === true;
  }

  private nameOf(text: string): string {
    if (!this.names.has(text)) this.names.set(text, `stepwell ${digest(text)}`);
    return this.names.get(text) as string;
  }

  private endSilentCalls(silenceMs: number): void {
    for (const call of this.calls) {
      const socket = socketOf(call.client);
      // The handle's queue shrinks as a large write goes out, which no public count shows.
      const queued =
        (socket as { _handle?: { writeQueueSize?: number } } | undefined)?._handle?.writeQueueSize ?? 0;
      const bytes = (socket?.bytesRead ?? 0) - queued;
      call.quietTicks = bytes === call.bytes ? call.quietTicks + 1 : 0;
      call.bytes = bytes;
      if (call.quietTicks >= SILENCE_TICKS)
        call.fail(new Error(`it gave no answer for ${silenceMs / 1000} s`));
    }
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = new StepwellError("engine_closed", `The database ${this.target.label} is closed.`);
    clearInterval(this.watchdog);
    for (const call of this.calls) call.fail(this.closed);
    await this.pool.end();
  }
}
