// Two stages for a flow: an app in memory on virtual time, and a real HTTP server.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createEngine } from "stepwell";
import { expect, onTestFinished } from "vitest";
import { FlowRuns, httpStatusOf } from "../../src/flows/runs.ts";
import { checkFlow } from "../../src/flows/spec.ts";
import { flowProgram, flowWorkflow } from "../../src/flows/workflow.ts";
import { MemoryStore } from "../../src/store/sqlite/memory-store.ts";
import { VirtualClock } from "../../src/testing/virtual-clock.ts";
import { toMs } from "../../src/values/duration.ts";
import { latch, openEngine, until } from "../support/engine.ts";

export const T0 = Date.parse("2027-03-01T08:00:00Z");
export const ms = (duration) => toMs(duration, "A test's duration");
export const RAVI = { via: "visitor", userId: "u1", email: "ravi@example.test", session: true };

class Reply {
  constructor(fields) {
    Object.assign(this, fields);
  }
}

/** A reply other than 200 with JSON. */
export const reply = (status, body = "", retryAfter = undefined) =>
  new Reply({ status, body: Buffer.from(body), retryAfter });

/** Holds up every call of one of a store's methods. Gives the way to let them through. */
export function stall(store, method) {
  const { opened, open } = latch();
  const real = store[method].bind(store);
  store[method] = (...args) => opened.then(() => real(...args));
  return open;
}

export const never = () => new Promise(() => {});

/** An app whose `answer`, `spec`, `version`, `pool` and `gone` can be changed between steps. */
export function fakeApp(answer, { flow = {}, pool = undefined, now = Date.now } = {}) {
  const app = {
    answer,
    spec: checkFlow({ name: "order", ...flow }),
    version: 1,
    pool: pool && { name: "the live runs of shop", ...pool },
    gone: undefined,
    calls: [],
    notices: [],
    steps: () => app.calls.map(({ step }) => step),
    /** The milliseconds between one call and the next. */
    gaps: () => app.calls.slice(1).map(({ at }, index) => at - app.calls[index].at),
    flow: (options = {}) =>
      flowWorkflow(
        { name: app.spec.name, scope: "shop", stage: "live", program: "apps", pool: app.pool, ...options },
        app.endpoint,
      ),
    endpoint: {
      find: () => app.gone ?? { spec: app.spec, appId: "app_1", pool: app.pool },
      async send(call) {
        const body = JSON.parse(call.body);
        app.calls.push({ ...body, at: now(), headers: call.headers, signal: call.signal });
        call.servedBy(app.version);
        const aborted = once(call.signal, "abort").then(() => Promise.reject(call.signal.reason));
        const given = await Promise.race([(async () => app.answer(body, call))(), aborted]);
        return given instanceof Reply || given?.gone ? given : reply(200, JSON.stringify(given ?? {}));
      },
      notify: (notice) => app.notices.push(notice),
    },
    attach: (core) => core.catalog.programs.set("apps", flowProgram(app.endpoint)),
  };
  return app;
}

const runsOf = (engine, name = "shop") => new FlowRuns(engine.core, { project: "default", name });

export async function onVirtualTime(answer, options = {}) {
  const clock = new VirtualClock(T0);
  const app = fakeApp(answer, { ...options, now: () => clock.now() });
  const reported = [];
  const onError = (error) => reported.push(error);
  const engine = await createEngine({ db: new MemoryStore(), clock, attach: app.attach, onError });
  onTestFinished(async () => {
    await clock.finish(engine.close({ grace: 0 }));
    expect(reported).toEqual([]);
  });
  const runs = runsOf(engine);
  return {
    ...{ app, clock, engine, runs, reported },
    scope: (name) => runsOf(engine, name),
    pass: (duration) => clock.advance(ms(duration)),
    /** Gives the run's id, once all has happened that takes no time. */
    async start(start = {}, flow = {}) {
      const { run } = await runsOf(engine, flow.scope).start(app.flow(flow), start);
      await clock.settle();
      return run;
    },
  };
}

export async function nodeFor(app, options) {
  const engine = await openEngine({ ...options, attach: app.attach });
  const runs = runsOf(engine);
  const reaches = (id, status) => until(async () => (await runs.read(id)).status === status);
  return { engine, runs, reaches };
}

/** The status and name that a refusal is answered with, or "taken". */
export const outcomeOf = (promise) =>
  promise.then(
    () => "taken",
    (error) => `${httpStatusOf(error)} ${error.code}`,
  );

/** A server on loopback. What `answer` returns is sent as JSON, unless it has answered by itself. */
export async function endpoint(answer) {
  const requests = [];
  const server = createServer({ requestTimeout: 0 }, async (request, response) => {
    const raw = await text(request);
    requests.push({ url: request.url, method: request.method, headers: request.headers, raw });
    const given = await answer(JSON.parse(raw), response);
    if (!response.headersSent && !response.destroyed) response.end(JSON.stringify(given ?? {}));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server };
}
