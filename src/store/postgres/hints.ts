// Tells other processes that something was committed, and hears when they say so. Polling is correct without it.
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type pg from "pg";
import { Connections } from "./connections.ts";
import type { Target } from "./target.ts";

/** The first hint goes at once. While commits keep coming, the gap doubles between these. */
const MIN_GAP_MS = 2;
const MAX_GAP_MS = 32;
/** How often the listening connection is tried, and made again if it is gone. */
const CHECK_MS = 1000;
const FAREWELL_MS = 1000;

export class Hints {
  /** Sent with each hint, so that a process ignores its own. */
  readonly sender = randomBytes(8).toString("hex");
  private readonly target: Target;
  private readonly connections: Connections;
  private readonly listeners: (() => void)[] = [];
  private listening?: Connections;
  private timer?: NodeJS.Timeout;
  private sending?: Promise<void>;
  private owed = false;
  private closed = false;

  constructor(target: Target, connections: Connections) {
    this.target = target;
    this.connections = connections;
  }

  /** NOTIFY takes a lock that every database of the server shares, so it is kept out of the commits themselves. */
  send(): void {
    this.owed = true;
    this.sending ??= this.sendWhileOwed();
  }

  private async sendWhileOwed(): Promise<void> {
    for (let gapMs = MIN_GAP_MS; this.owed; gapMs = Math.min(2 * gapMs, MAX_GAP_MS)) {
      this.owed = false;
      await this.connections.query(`notify ${this.target.schema}, '${this.sender}'`).catch(() => {});
      if (!this.closed) await sleep(gapMs);
    }
    this.sending = undefined;
  }

  listen(listener: () => void): void {
    if (this.listeners.push(listener) === 1 && !this.closed) void this.keepListening();
  }

  private tell(): void {
    for (const listener of this.listeners) listener();
  }

  private async keepListening(): Promise<void> {
    const { label, schema, config } = this.target;
    let fresh: pg.PoolClient | undefined;
    const onConnect = (client: pg.PoolClient) => {
      fresh = client;
      client.on("notification", ({ payload }) => payload !== this.sender && this.tell());
    };
    const listening = new Connections({ label, config }, { max: 1, onConnect });
    this.listening = listening;
    const check = async () => {
      try {
        await listening.query("select");
        const client = fresh;
        if (client) {
          // Behind a pooler, LISTEN would stay on a session that others go on to use.
          if (!listening.isDirect(client)) return await listening.close();
          await listening.query(`listen ${schema}`);
          if (fresh === client) fresh = undefined;
          // Whatever was said meanwhile is lost.
          this.tell();
        }
      } catch {}
      if (!this.closed) this.timer = setTimeout(check, CHECK_MS);
    };
    await check();
  }

  /** A command-line process commits and exits, so its last hint is waited for. */
  async close(): Promise<void> {
    this.closed = true;
    clearTimeout(this.timer);
    await Promise.all([
      this.listening?.close(),
      Promise.race([this.sending, sleep(FAREWELL_MS, undefined, { ref: false })]),
    ]);
  }
}
