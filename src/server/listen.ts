// The HTTP API on a Node server of its own.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { Engine } from "../create-engine.ts";
import { checkInteger, checkKeys, checkName } from "../values/check.ts";
import { type Duration, toMs } from "../values/duration.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import type { Door } from "./apps/door.ts";
import { type AppsOptions, hostApps } from "./apps/hosting.ts";
import { createApp } from "./http/app.ts";
import { nodeListener } from "./http/node.ts";
import { SERVICE_OPTIONS, Service, type ServiceOptions } from "./service.ts";

export const DEFAULT_PORT = 7333;
export const DEFAULT_HOST = "127.0.0.1";

/** Longer than proxies and clients keep an idle connection, so that it is they who close it. */
const IDLE_MS = 75_000;
const BACKLOG = 4096;

export interface ListenOptions extends ServiceOptions {
  /** Default 7333. Zero takes any free port. */
  port?: number;
  /** Default 127.0.0.1, which only this machine can reach. */
  host?: string;
  /** Hosts the apps that are deployed to the database. Default: none is hosted. */
  apps?: AppsOptions;
}

export interface Server {
  url: string;
  /** Ends streams and waits, and gives other requests `grace` (default 5 s). The engine stays open. */
  close(options?: { grace?: Duration }): Promise<void>;
  /** For Stepwell's own entry points. It changes without notice. */
  readonly service: Service;
}

export async function listen(engine: Engine, options: ListenOptions = {}): Promise<Server> {
  checkKeys(options, "The server's options", [...SERVICE_OPTIONS, "port", "host", "apps"]);
  const port = checkInteger(options.port ?? DEFAULT_PORT, "port", 0, 65_535);
  const host = checkName(options.host ?? DEFAULT_HOST, "host");
  const service = new Service(engine, options);
  const listener = nodeListener(createApp(service));
  let closed: Promise<void> | undefined;
  let door: Door | undefined;
  const server = createServer({ keepAliveTimeout: IDLE_MS }, (request, response) => {
    if (closed) response.shouldKeepAlive = false;
    if (!door?.takes(request, response)) listener(request, response);
  });
  try {
    await once(server.listen({ port, host, backlog: BACKLOG }), "listening");
  } catch (cause) {
    const message = `Cannot listen on ${host}, port ${port}: ${messageOf(cause)}. Choose another port or host.`;
    throw new StepwellError("listen_failed", message, { cause });
  }

  async function close(graceMs: number): Promise<void> {
    const ended = once(server.close(), "close");
    service.holds.close();
    const sweep = setInterval(() => server.closeIdleConnections(), 10);
    const cut = setTimeout(() => server.closeAllConnections(), graceMs);
    await ended;
    clearInterval(sweep);
    clearTimeout(cut);
  }

  const bound = server.address() as AddressInfo;
  const url = `http://${bound.family === "IPv6" ? `[${bound.address}]` : bound.address}:${bound.port}`;
  try {
    const hosting = options.apps && hostApps(service, url, options.apps);
    door = hosting?.door;
    await hosting?.started;
  } catch (error) {
    await close(0);
    throw error;
  }
  return {
    url,
    service,
    close({ grace = "5s" } = {}) {
      closed ??= close(toMs(grace, "grace"));
      return closed;
    },
  };
}
