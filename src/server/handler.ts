import type { Engine } from "../create-engine.ts";
import { checkKeys, invalid } from "../values/check.ts";
import { quote } from "../values/errors.ts";
import { createApp } from "./http/app.ts";
import { SERVICE_OPTIONS, Service, type ServiceOptions } from "./service.ts";

export interface HandlerOptions extends ServiceOptions {
  /** What request paths have before `/v1/api`, such as `/workflows`. */
  basePath?: string;
}

/** The HTTP API, for mounting in a server of your own. Its streams and waits end when the engine closes. */
export function createHandler(
  engine: Engine,
  options: HandlerOptions = {},
): (request: Request) => Promise<Response> {
  checkKeys(options, "The handler's options", [...SERVICE_OPTIONS, "basePath"]);
  const { basePath = "" } = options;
  if (!/^(\/[\w.~-]+)*\/?$/.test(basePath))
    throw invalid(`basePath is ${quote(basePath)}. Give a path such as "/workflows".`);
  const app = createApp(new Service(engine, options), basePath.replace(/\/$/, ""));
  return async (request) => app.fetch(request);
}
