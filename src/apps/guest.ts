// One version of a site in a process of its own, as the host sees it.
import { type ChildProcess, fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Pool } from "undici";
import { NO_TIMEOUTS } from "../flows/post.ts";
import type { FlowCall, FlowReply } from "../flows/types.ts";
import type { Sender } from "../values/run.ts";
import { type FromGuest, type GuestSetup, TICKET_HEADER, type ToGuest } from "./guest/wire.ts";
import { LOAD_MS } from "./limits.ts";
import type { Bundle } from "./records.ts";

const MAIN = createRequire(import.meta.url).resolve("#built/apps/guest/main.js");
/** All that an app gets of the host's environment. */
const INHERITED = ["PATH", "TZ", "LANG"];
/** Pings are counted, not timed, so that a stall of the host is not blamed on the app. */
const PINGS_TO_HANG = 10;
const STOPPED = "was stopped";

export interface GuestOptions {
  bundle: Bundle;
  database: string;
  hangMs: number;
  log(line: string): void;
  /** `from` is whose request the app was serving, if that is still being served. */
  outbound(request: IncomingMessage, response: ServerResponse, from: Sender | undefined): void;
}

interface Ticket {
  from: Sender;
  step?: { call: FlowCall; resolve(reply: FlowReply): void; reject(error: unknown): void };
}

export class Guest {
  /** Rejects if the module cannot be loaded. */
  readonly ready: Promise<void>;
  readonly pages: Pool;
  endedAt?: number;
  private readonly options: GuestOptions;
  private readonly child: ChildProcess;
  private readonly closed: Promise<unknown>;
  private readonly tickets = new Map<string, Ticket>();
  private readonly loading: { resolve?(): void; reject?(error: Error): void } = {};
  private loaded = false;
  private unanswered = 0;
  private usedAt = Date.now();
  private cause?: string;

  constructor(options: GuestOptions) {
    this.options = options;
    // Not in the apps' folder, since the path of a socket has to be short.
    const dir = mkdtempSync(join(tmpdir(), "stepwell-app-"));
    const code = join(dir, "code");
    writeFileSync(join(dir, "package.json"), '{ "type": "module" }');
    for (const { path, content } of options.bundle.files) {
      mkdirSync(dirname(join(code, path)), { recursive: true });
      writeFileSync(join(code, path), content, "base64");
    }
    const setup: GuestSetup = {
      dir,
      module: join(code, options.bundle.manifest.server),
      database: options.database,
      pagesSocket: join(dir, "pages"),
      outboundSocket: join(dir, "outbound"),
    };
    const outbound = createServer({ requestTimeout: 0, keepAliveTimeout: 0 }, (request, response) => {
      this.usedAt = Date.now();
      options.outbound(request, response, this.tickets.get(String(request.headers[TICKET_HEADER]))?.from);
    });
    outbound.on("error", (error) => this.stop(`had no way out (${error.message})`));
    outbound.listen(setup.outboundSocket);
    this.pages = new Pool("http://app", { socketPath: setup.pagesSocket, ...NO_TIMEOUTS });
    this.ready = new Promise((resolve, reject) => Object.assign(this.loading, { resolve, reject }));
    this.ready.catch(() => {});
    this.child = fork(MAIN, [JSON.stringify(setup)], {
      cwd: code,
      env: Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])),
      execArgv: [],
      serialization: "advanced",
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    });
    for (const input of [this.child.stdout, this.child.stderr])
      if (input) createInterface({ input }).on("line", options.log);
    this.child.on("message", (message: FromGuest) => this.hear(message));
    const pingMs = options.hangMs / PINGS_TO_HANG;
    const watch = setInterval(() => {
      const limitMs = this.loaded ? options.hangMs : LOAD_MS;
      if (++this.unanswered * pingMs > limitMs) this.stop("hung, and was killed");
      // A module that awaits for ever as it loads would answer pings.
      else if (this.loaded) this.tell({ kind: "ping" });
    }, pingMs);
    const ended = once(this.child, "exit").then(
      ([code, signal]) => `exited with ${signal ?? `code ${code}`}`,
      (error: Error) => `could not be started (${error.message})`,
    );
    this.child.on("error", () => {});
    this.closed = ended.then((how) => {
      this.endedAt = Date.now();
      clearInterval(watch);
      const error = new Error(`The app's process ${this.cause ?? how}.`);
      if (this.cause !== STOPPED) options.log(error.message);
      this.loading.reject?.(error);
      for (const { step } of this.tickets.values()) step?.reject(error);
      outbound.close().closeAllConnections();
      rmSync(dir, { recursive: true, force: true });
      return this.pages.destroy();
    });
  }

  get idleMs(): number {
    return this.tickets.size > 0 ? 0 : Date.now() - this.usedAt;
  }

  /** The ticket stands for `from` until `use` has settled. */
  async serving<Result>(ticket: Ticket, use: (id: string) => Promise<Result>): Promise<Result> {
    const id = randomUUID();
    this.tickets.set(id, ticket);
    try {
      await this.ready;
      if (this.endedAt) throw new Error("The app's process has ended.");
      return await use(id);
    } finally {
      this.tickets.delete(id);
      this.usedAt = Date.now();
    }
  }

  step(call: FlowCall, origin: string): Promise<FlowReply> {
    const { headers, body, path, signal, run } = call;
    const ticket: Ticket = { from: { via: "flow", run: run.runId } };
    return this.serving(ticket, (id) => {
      signal.throwIfAborted();
      return new Promise((resolve, reject) => {
        ticket.step = { call, resolve, reject };
        // The signal goes with its try, so the listener needs no removing.
        signal.addEventListener("abort", () => {
          this.tell({ kind: "abort", ticket: id });
          reject(signal.reason);
        });
        this.tell({ kind: "step", ticket: id, url: origin + path, headers, body });
      });
    });
  }

  /** `cause` ends the sentence "The app's process…". */
  stop(cause = STOPPED): Promise<unknown> {
    this.cause ??= cause;
    this.child.kill("SIGKILL");
    return this.closed;
  }

  private tell(message: ToGuest): void {
    // A failure means that it has ended, which its exit reports.
    this.child.send(message, () => {});
  }

  private hear(message: FromGuest): void {
    const step = "ticket" in message ? this.tickets.get(message.ticket ?? "")?.step : undefined;
    if (message.kind === "ready") {
      [this.loaded, this.unanswered] = [true, 0];
      this.loading.resolve?.();
    } else if (message.kind === "pong") this.unanswered = 0;
    else if (message.kind === "broken")
      void this.stop(`could not load: ${message.message.replace(/\.$/, "")}`);
    else if (message.kind === "answer") step?.resolve(message);
    else if (message.kind === "threw") step?.reject(new Error(message.message));
    else if (message.kind === "log" && step) step.call.log(message.line);
    else if (message.kind === "log") this.options.log(message.line);
  }
}
