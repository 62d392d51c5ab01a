// Where agents send their calls: MCP at /mcp, and one path a tool for `stepwell agent`. Loopback only.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Server as HttpServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import type { Core } from "../engine/core.ts";
import { messageOf } from "../values/errors.ts";
import { MAX_VALUE_BYTES } from "../values/limits.ts";
import type { Receipt, Turn } from "./runtime.ts";
import { LOOPBACK, originOf, tokenOf } from "./token.ts";
import { refusal, TURN_OVER, toolNamed } from "./tools.ts";

interface Holder {
  turn(): Turn | undefined;
  /** Its agent has read the list of tools. */
  listed?(): void;
}

export interface Endpoint {
  mcpUrl: string;
  /** Gives a token that reaches the holder's turn until `signal` is aborted. */
  grant(holder: Holder, signal: AbortSignal): string;
}

async function call(holder: Holder, name: string, input: unknown): Promise<Receipt> {
  const turn = holder.turn();
  const tool = toolNamed(name);
  if (!tool) return refusal("There is no such tool.");
  return turn ? tool.call(turn, Object(input)) : TURN_OVER;
}

function appOf(holders: Map<string, Holder>) {
  const tooLarge = refusal(`That is over the limit of ${MAX_VALUE_BYTES} bytes. Send less.`);
  return new Hono<{ Variables: { holder: Holder } }>()
    .use(async (c, next) => {
      const holder = holders.get(c.req.header("authorization")?.replace(/^Bearer /i, "") ?? "");
      if (!holder) return c.json(TURN_OVER, 403);
      c.set("holder", holder);
      return next();
    })
    .use(bodyLimit({ maxSize: MAX_VALUE_BYTES, onError: (c) => c.json(tooLarge, 413) }))
    .post("/mcp", async (c) => {
      const { serveMcp } = await import("./mcp.ts");
      return serveMcp(c.req.raw, (name, input) => call(c.var.holder, name, input), c.var.holder.listed);
    })
    .all("/mcp", (c) => c.body(null, 405, { allow: "POST" }))
    .post("/:tool", async (c) => c.json(await call(c.var.holder, c.req.param("tool"), await c.req.json())))
    .onError((error, c) => c.json(refusal(messageOf(error)), 400));
}

export async function listen(core: Core): Promise<Endpoint> {
  const holders = new Map<string, Holder>();
  const { fetch } = appOf(holders);
  const server = createAdaptorServer({ fetch, overrideGlobalObjects: false }) as HttpServer;
  await once(server.listen(0, LOOPBACK).unref(), "listening");
  const { port } = server.address() as AddressInfo;
  // A turn may still answer during the engine's grace, so the last token to go closes the server.
  const closeIfDone = () => core.closing && holders.size === 0 && server.close();
  core.onClose.push(closeIfDone);
  return {
    mcpUrl: `${originOf(port)}/mcp`,
    grant(holder, signal) {
      signal.throwIfAborted();
      const token = tokenOf(port, randomBytes(16).toString("hex"));
      holders.set(token, holder);
      signal.addEventListener("abort", () => holders.delete(token) && closeIfDone());
      return token;
    },
  };
}
