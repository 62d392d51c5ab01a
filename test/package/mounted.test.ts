// The API under a path of a host's app, which has a body parser and routes of its own.
import { once } from "node:events";
import { createServer } from "node:http";
import { getRequestListener } from "@hono/node-server";
import express from "express";
import { Hono } from "hono";
import { compress } from "hono/compress";
import { connect } from "stepwell/client";
import { addPerson, createHandler, createKey, createLink, createNodeHandler } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { browser } from "../people/support.ts";
import { plain, reading, SSE, WORKFLOWS } from "../server/support.ts";
import { openEngine, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";

const basePath = "/ops/flows";

const HOSTS = {
  Express(engine, parsesFirst) {
    const app = express();
    if (parsesFirst) app.use(express.json());
    app.use(basePath, createNodeHandler(engine, { basePath }));
    return app
      .use(express.json(), express.urlencoded())
      .post("/own", ({ body }, answer) => answer.json(body));
  },
  Hono(engine, parsesFirst) {
    const handler = createHandler(engine, { basePath });
    const app = new Hono().use(compress());
    if (parsesFirst) app.use((c, next) => c.req.json().then(next));
    app.all(`${basePath}/*`, (c) => handler(c.req.raw)).post("/own", async (c) => c.json(await c.req.json()));
    return getRequestListener(app.fetch);
  },
};

const JSON_TYPE = { "content-type": "application/json" };

describe.each(Object.keys(HOSTS))("in %s", (host) => {
  async function open({ parsesFirst = false, ...options } = {}) {
    const engine = await openEngine({ db: await sqlite.newDb(), workflows: WORKFLOWS, ...options });
    const server = createServer(HOSTS[host](engine, parsesFirst)).listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => server.close().closeAllConnections());
    const origin = `http://127.0.0.1:${server.address().port}`;
    const url = origin + basePath;
    const { apiKey } = await createKey(engine, { scopes: ["admin"] });
    return { engine, origin, url, http: plain(url, apiKey), client: connect({ url, apiKey }) };
  }

  test("calls pass whole, streams flow and are let go, and the host's routes are its own", async () => {
    const { origin, url, http, client } = await open();
    const input = { text: "é".repeat(200_000), at: new Date(0) };
    expect(await client.runs.wait((await client.runs.start({ workflow: "echo", input })).runId)).toEqual(
      input,
    );

    const { run_id } = (await http("POST", "/runs", { workflow: "gate" }, JSON_TYPE)).body;
    const follow = async () =>
      reading((await http("GET", `/runs/${run_id}/events`, undefined, SSE)).response);
    const streamsAre = (count) =>
      until(async () =>
        (await (await fetch(`${url}/metrics`)).text()).includes(`\nstepwell_open_streams ${count}\n`),
      );
    const [kept, dropped] = [await follow(), await follow()];
    await kept.shows(/step\.completed/);
    await streamsAre(2);
    await dropped.cancel();
    await streamsAre(1);
    await client.runs.signal(run_id, { event: "go" });
    await kept.shows(/event: end/);

    const own = await fetch(`${origin}/own`, { method: "POST", headers: JSON_TYPE, body: '{"a":1}' });
    expect(await own.json()).toEqual({ a: 1 });
  });

  test("a person signs in, and gets the dashboard and its files", async () => {
    const { engine, url } = await open();
    await addPerson(engine, { email: "lead@example.test", role: "viewer" });
    const tab = browser(url);
    const signedIn = await tab.open((await createLink(engine, "lead@example.test", { url })).link, {
      method: "POST",
    });
    expect(signedIn.headers.get("location")).toBe(`${basePath}/`);
    expect(await (await tab.open(`${url}/v1/api/me`)).json()).toMatchObject({ role: "viewer" });
    for (const path of ["", "/", "/runs/run_1?tab=trace"]) {
      const page = await (await tab.open(url + path)).text();
      expect(page).toContain(`<base href="${basePath}/"`);
      const script = await tab.open(`${url}/${/assets\/[^"]+\.js/.exec(page)[0]}`);
      expect(await script.text()).toContain("/v1/api");
    }
  });

  test("behind a body parser, a call is refused with the remedy", async () => {
    const told = [];
    const { engine, http } = await open({ parsesFirst: true, onError: ({ code }) => told.push(code) });
    expect(await http("POST", "/runs", { workflow: "echo" }, JSON_TYPE)).toMatchObject({
      status: 500,
      body: { error: "body_already_read", message: expect.stringContaining("before body parsers") },
    });
    expect((await engine.runs.list()).runs).toEqual([]);
    expect(told).toEqual(["body_already_read"]);
  });
});
