// The routes, derived from the table of operations.
import { type Context, Hono } from "hono";
import { API_PATH, VALUES_HEADER } from "../../client/wire.ts";
import { atMost, systemClock } from "../../engine/runtime.ts";
import { parseTraceparent } from "../../engine/tracer.ts";
import { invalid } from "../../values/check.ts";
import { quote, StepwellError } from "../../values/errors.ts";
import { RichPayloads } from "../arguments.ts";
import type { Caller } from "../caller.ts";
import { type Hold, Line } from "../holds.ts";
import { openApiText } from "../openapi.ts";
import { Call, type Operation } from "../operation.ts";
import { OPERATIONS } from "../operations/index.ts";
import { addPeopleRoutes } from "../people/routes.ts";
import { perform } from "../perform.ts";
import type { Service } from "../service.ts";
import {
  answerEnded,
  answerEvents,
  END_ID,
  JSON_HEADERS,
  refuse,
  refuseOrPutOff,
  wantsEvents,
  wireText,
} from "./answering.ts";
import { answerBatch } from "./batch.ts";
import { addDashboard } from "./dashboard.ts";
import { type Exchange, type NodeBindings, NodeExchange, WebExchange } from "./exchange.ts";
import { fromText, readObject, readQuery } from "./reading.ts";

const HEALTH_TIMEOUT_MS = 2000;

export type Env = { Bindings: { node?: NodeBindings } };

const exchangeOf = (c: Context<Env>): Exchange =>
  c.env?.node ? new NodeExchange(c.env.node) : new WebExchange(c.req.raw);

/** A route that nobody reaches without a credential. */
function guarded(
  service: Service,
  serve: (c: Context<Env>, exchange: Exchange, caller: Caller, rich?: RichPayloads) => Promise<Response>,
) {
  return async (c: Context<Env>) => {
    const exchange = exchangeOf(c);
    try {
      const caller = await service.authenticate(exchange);
      if (caller)
        return await serve(
          c,
          exchange,
          caller,
          exchange.header(VALUES_HEADER) === "rich" ? new RichPayloads() : undefined,
        );
      service.metrics.answered("authenticate", "unauthorized", 0);
      service.log?.info({ route: c.req.routePath, outcome: "unauthorized" }, "call refused");
      throw new StepwellError(
        "unauthorized",
        "The request has no valid API key. Send `Authorization: Bearer <key>`; `stepwell keys create --scope S` makes one.",
      );
    } catch (error) {
      return refuseOrPutOff(exchange, error);
    }
  };
}

function route(service: Service, operation: Operation) {
  const { input, stream, handle } = operation;
  return guarded(service, async (c, exchange, caller, rich) => {
    const args = c.req.param();
    const streaming = stream && (!handle || wantsEvents(exchange));
    const lastId = streaming && exchange.header("last-event-id");
    if (lastId === END_ID) return answerEnded(exchange);
    const more = async () => {
      const query = readQuery(input, c.req.url);
      if (lastId) query.after = fromText(input, "after", lastId);
      if (operation.method === "GET") return Object.assign(query, args);
      const [misplaced] = Object.keys(query);
      if (misplaced)
        throw invalid(`The query has ${quote(misplaced)}. Give this call's fields in a JSON body.`);
      return Object.assign(await readObject(exchange), args);
    };
    const call = new Call(service, caller, new Line((listener) => exchange.onGone(listener)));
    // The standard has a header that is not valid ignored.
    const traceparent = exchange.header("traceparent");
    if (traceparent && parseTraceparent(traceparent)) call.traceparent = traceparent;
    if (!streaming) {
      const text = wireText(await perform(operation, call, { args, more, rich }), !!rich);
      return exchange.answer(call.status, JSON_HEADERS, text);
    }
    let hold: Hold | undefined;
    try {
      const entries = await perform(operation, call, { args, more, rich }, (checked) => {
        hold = call.hold();
        return stream.open(checked, call, hold.signal);
      });
      return answerEvents(service, exchange, { entries, hold: hold as Hold, rich: !!rich });
    } catch (error) {
      hold?.release();
      throw error;
    }
  });
}

async function isHealthy({ core }: Service): Promise<boolean> {
  if (core.closing) return false;
  const probe = core.store.get([{ space: "health", key: "" }]);
  return Boolean(await atMost(systemClock, HEALTH_TIMEOUT_MS, probe).catch(() => false));
}

/** `basePath` is empty, or begins with a slash and does not end with one. */
export function createApp(service: Service, basePath = ""): Hono<Env> {
  const app = new Hono<Env>();
  const add = (method: string, path: string, handler: (c: Context<Env>) => Response | Promise<Response>) => {
    app.on(method, basePath + path.replace(/\{(\w+)\}/g, ":$1"), handler);
  };

  for (const operation of OPERATIONS.values())
    add(operation.method, API_PATH + operation.path, route(service, operation));
  add(
    "POST",
    `${API_PATH}/batch`,
    guarded(service, (_, exchange, caller, rich) => answerBatch(service, exchange, caller, rich)),
  );

  add(
    "POST",
    "/v1/traces",
    guarded(service, async (_, exchange, caller) =>
      (await import("./spans.ts")).answerSpans(service, exchange, caller),
    ),
  );

  add(
    "POST",
    "/mcp",
    guarded(service, async (c, exchange, caller) =>
      (await import("../../mcp/http.ts")).answerMcp(service, caller, exchange, c.req.raw),
    ),
  );
  // This tells an MCP client that the server has nothing to say unasked.
  add("GET", "/mcp", (c) =>
    refuse(exchangeOf(c), new StepwellError("method_not_allowed", "This route takes POST."), {
      allow: "POST",
    }),
  );
  addPeopleRoutes(add, service, basePath);

  // These three hold nothing of any project's.
  add("GET", `${API_PATH}/openapi.json`, (c) => c.body(openApiText(basePath), 200, JSON_HEADERS));
  add("GET", "/healthz", async (c) =>
    (await isHealthy(service)) ? c.json({ status: "ok" }) : c.json({ status: "unavailable" }, 503),
  );
  add("GET", "/metrics", async (c) => {
    const { registry } = service.metrics;
    return c.body(await registry.metrics(), 200, { "content-type": registry.contentType });
  });

  addDashboard(add, basePath);

  app.notFound((c) => {
    const fits = (method: string) => app.router.match(method, c.req.path)[0].length > 0;
    const allow = ["GET", "POST", "DELETE"].filter(fits).join(", ");
    const error = allow
      ? new StepwellError("method_not_allowed", `This route takes ${allow}.`)
      : new StepwellError(
          "route_not_found",
          `There is no route ${quote(c.req.path)}. ${basePath}${API_PATH}/openapi.json lists them.`,
        );
    return refuse(exchangeOf(c), error, allow ? { allow } : undefined);
  });
  app.onError((error, c) => {
    service.fault(error);
    return refuse(exchangeOf(c), error);
  });
  return app;
}
