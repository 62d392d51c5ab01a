// The routes as a listener of Node's own server, where requests skip Request and Response.
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Hono } from "hono";
import type { Env } from "./app.ts";

export function nodeListener(app: Hono<Env>): RequestListener {
  return getRequestListener(
    (request, bindings) => {
      const { incoming, outgoing } = bindings as { incoming: IncomingMessage; outgoing: ServerResponse };
      // Hono answers HEAD by copying a Response, so there it must be given one.
      const node =
        incoming.method === "HEAD" ? undefined : { incoming, outgoing, sent: RESPONSE_ALREADY_SENT };
      return app.fetch(request, { node });
    },
    // Workflow code shares this process, and keeps the real Request and Response.
    { overrideGlobalObjects: false },
  );
}
