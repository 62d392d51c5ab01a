// A server that hosts apps, stand-ins for their vendors, and a visitor with a cookie jar. All on loopback.
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { addPerson, createLink } from "stepwell/server";
import { request } from "undici";
import { onTestFinished } from "vitest";
import { openServer } from "../server/support.ts";
import { until } from "../support/engine.ts";
import { sqlite, tempDir } from "../support/stores.ts";

/** A request's `?do=` and a run's input say what it does. */
export const PROBE = `
const VERSION = "one";
const actions = {
  echo: (request) => Response.json({ url: request.url, headers: Object.fromEntries(request.headers), VERSION }),
  env: () => Response.json({ env: process.env, pid: process.pid }),
  async fetch(request) {
    const { url, ...init } = await request.json();
    return fetch(url, init).catch((error) => new Response(error.message, { status: 599 }));
  },
  async sql(request, env) {
    return Response.json((await env.DB.prepare(await request.text()).all()).results);
  },
  cookies: () => new Response("", { headers: [["set-cookie", "a=1; Domain=localhost; Path=/"], ["set-cookie", "stepwell_session_x=2"], ["referrer-policy", "unsafe-url"]] }),
  exit: () => process.exit(3),
  spin() { for (;;); },
  fail() { throw new Error("private detail"); },
};
export default {
  async fetch(request, env) {
    const url = new URL(request.url);
    if (!request.headers.get("x-wirl-flow")) return actions[url.searchParams.get("do") ?? "echo"](request, env);
    const { step, input, event } = await request.json();
    console.log("at", step);
    if (input === "throw") throw new Error("no luck");
    if (input === "exit" && step === "start") process.exit(3);
    if (input === "sleep" && step === "start") return Response.json({ next: "end", sleep: "1d" });
    if (step === "start") return Response.json({ next: "end", wait: { event: "go", timeout: "1d", otherwise: "end" } });
    return Response.json({ done: true, output: { VERSION, event, url: request.url } });
  },
};`;

export function filesOf(manifest = {}, source = PROBE) {
  const whole = { app: "probe", server: "server.js", flows: [{ name: "job", retries: 0 }], ...manifest };
  const files = { "wirl.json": JSON.stringify(whole), "server.js": source };
  return Object.entries(files).map(([path, text]) => ({
    path,
    content: Buffer.from(text).toString("base64"),
  }));
}

/** Whatever host an address names, the connection goes to its port on 127.0.0.1. */
export function visitor(always = {}) {
  const jar = new Map();
  return async function visit(address, { method = "GET", headers = {}, body, follow = true, path } = {}) {
    const { host, port, pathname, search } = new URL(address);
    const cookies = jar.get(host) ?? [];
    const answer = await request(`http://127.0.0.1:${port}`, {
      ...{ method, body, path: path ?? pathname + search },
      headers: { host, ...always, ...headers, cookie: [...cookies, headers.cookie ?? []].flat().join("; ") },
    });
    const set = [answer.headers["set-cookie"] ?? []].flat().map((cookie) => cookie.split(";")[0]);
    jar.set(host, [...set, ...cookies]);
    const text = await answer.body.text();
    if (follow && answer.statusCode === 303) return visit(new URL(answer.headers.location, address));
    return { status: answer.statusCode, headers: answer.headers, text, json: () => JSON.parse(text) };
  };
}

export async function openHost(
  store = sqlite,
  { db = undefined, notices = undefined, clock = undefined, ...options } = {},
) {
  const apps = { remoteDeploys: true, folder: tempDir(), ...options };
  const server = await openServer(store, { db, workflows: [], apps, notices, clock });
  const { http, engine, url, apiKey } = server;
  const at = (scope = "probe") => `http://${scope}.localhost:${new URL(url).port}`;
  const admin = visitor({ authorization: `Bearer ${apiKey}` });
  const show = async (run, query = "") => (await http("GET", `/flow-runs/${run}?${query}`)).body;
  return {
    ...{ ...server, at, admin, show, folder: apps.folder },
    deploy: async (manifest, { source, ...more } = {}) =>
      (await http("POST", "/deploys", { files: filesOf(manifest, source), ...more })).body,
    start: async (key, more = {}) => (await http("POST", "/flows/job/runs", { key, ...more })).body,
    reaches: (run, status, query) =>
      until(async () => {
        const shown = await show(run, query);
        // Each read is audited, and so is a write.
        return shown.status === status ? shown : setTimeout(50, false);
      }),
    /** Has the app itself make a call. */
    fetchFrom: (url, init = {}, { as = admin, scope, headers } = {}) =>
      as(`${at(scope)}/?do=fetch`, { method: "POST", headers, body: JSON.stringify({ url, ...init }) }),
    async signIn(email, role = "viewer", project = undefined) {
      await addPerson(engine, { email, role, project });
      const visit = visitor();
      await visit((await createLink(engine, email, { url })).link, { method: "POST", follow: false });
      return visit;
    },
  };
}

export async function standIn(answer = (_request, response) => response.end("ok")) {
  const seen = [];
  const server = createServer(async (request, response) => {
    seen.push({ url: request.url, headers: request.headers, body: await text(request) });
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, seen };
}
