import type { IncomingMessage, RequestListener } from "node:http";
import type { Engine } from "../create-engine.ts";
import { checkKeys, invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import { createApp } from "./http/app.ts";
import { nodeListener } from "./http/node.ts";
import { SERVICE_OPTIONS, Service, type ServiceOptions } from "./service.ts";

export interface HandlerOptions extends ServiceOptions {
  /** What request paths have before `/v1/api`, such as `/workflows`. */
  basePath?: string;
}

function appOf(engine: Engine, options: HandlerOptions) {
  checkKeys(options, "The handler's options", [...SERVICE_OPTIONS, "basePath"]);
  const { basePath = "" } = options;
  if (!/^(\/[\w.~-]+)*\/?$/.test(basePath))
    throw invalid(`basePath is ${quote(basePath)}. Give a path such as "/workflows".`);
  return createApp(new Service(engine, options), basePath.replace(/\/$/, ""));
}

/** The HTTP API, for mounting in a server of your own. Its streams and waits end when the engine closes. */
export function createHandler(
  engine: Engine,
  options: HandlerOptions = {},
): (request: Request) => Promise<Response> {
  const app = appOf(engine, options);
  return async (request) => app.fetch(request);
}

/** The same for `node:http` and Express. It must come before any body parser. */
export function createNodeHandler(engine: Engine, options: HandlerOptions = {}): RequestListener {
  const listener = nodeListener(appOf(engine, options));
  return (request: IncomingMessage & { originalUrl?: string }, response) => {
    // Express takes the path of the mount off `url`.
    request.url = request.originalUrl ?? request.url;
    listener(request, response);
  };
}
