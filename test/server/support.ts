// A real server on loopback, whose every answer is checked against its OpenAPI document.
import { Ajv2020 } from "ajv/dist/2020.js";
import formats from "ajv-formats";
import { defineWorkflow, NonRetryableError } from "stepwell";
import { connect } from "stepwell/client";
import { createKey, listen, openApiDocument } from "stepwell/server";
import { expect, onTestFinished } from "vitest";
import { openEngine, until } from "../support/engine.ts";

export const echo = defineWorkflow({
  meta: { name: "echo", description: "Gives its input back" },
  run: (wf, input) => wf.do("echo", () => input),
});

/** A step, a wait for `go`, and a step that streams. */
export const gate = defineWorkflow({
  meta: { name: "gate" },
  async run(wf, input) {
    await wf.do("before", () => 1);
    const { payload, from } = await wf.waitForEvent("go", { type: "go", key: input?.key, timeout: "1h" });
    await wf.do("after", ({ stream }) => {
      stream("one");
      stream(2n);
    });
    return { payload, from };
  },
});

export const failing = defineWorkflow({
  meta: { name: "failing" },
  run: (wf) =>
    wf.do("break", () => {
      throw Object.assign(new NonRetryableError("No stock"), { skuCode: 7 });
    }),
});

/** A task for each entry of its input, in a row. */
export const tasks = defineWorkflow({
  meta: { name: "tasks" },
  async run(wf, list) {
    const outputs = [];
    for (const options of list) outputs.push(await wf.task(options.type, options));
    return outputs;
  },
});

export const WORKFLOWS = [echo, gate, failing, tasks];

export const document = JSON.parse(JSON.stringify(openApiDocument()));

/** Objects are closed, so that a field missing from the document fails too. */
function closed(_, schema) {
  const isOpen = schema?.type === "object" && schema.properties && !("additionalProperties" in schema);
  return isOpen ? { ...schema, additionalProperties: false } : schema;
}

const ajv = new Ajv2020({ strict: false });
formats.default(ajv);
ajv.addSchema(JSON.parse(JSON.stringify(document), closed), "api");

export const routes = Object.entries(document.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, spec]) => ({ method: method.toUpperCase(), path, ...spec })),
);

export function routeOf(method, path) {
  const fits = (route) => new RegExp(`^${route.path.replace(/\{\w+\}/g, "[^/]+")}$`).test(path.split("?")[0]);
  return routes.find((route) => route.method === method && fits(route));
}

export function checkAgainstDocument(route, status, type, body) {
  const responses = route?.responses ?? routes[0].responses;
  const { $ref } = responses[status >= 400 ? "default" : status].content[type].schema;
  const validate = ajv.getSchema(`api${$ref}`);
  validate(body);
  expect(validate.errors, `${route?.operationId} gave ${JSON.stringify(body).slice(0, 500)}`).toBeNull();
}

/** Plain HTTP under /v1/api. A body that is text or bytes is sent as it is. */
export function plain(url, apiKey, send = fetch) {
  return async (method, path, body = undefined, headers = {}) => {
    const response = await send(`${url}/v1/api${path}`, {
      method,
      headers: { ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...headers },
      body: typeof body === "string" || body instanceof Uint8Array ? body : JSON.stringify(body),
    });
    const type = response.headers.get("content-type");
    if (type !== "application/json") return { status: response.status, response };
    const answer = { status: response.status, body: await response.json(), response };
    checkAgainstDocument(routeOf(method, `/v1/api${path}`), answer.status, type, answer.body);
    return answer;
  };
}

/** A server with an admin key. `as` gives the same for a new key. */
export async function openServer(
  store,
  { db = undefined, workflows = WORKFLOWS, clock = undefined, ...options } = {},
) {
  db ??= await store.newDb();
  const engine = await openEngine({ db, workflows, clock });
  const server = await listen(engine, { port: 0, ...options });
  onTestFinished(() => server.close({ grace: 0 }));
  const { url } = server;
  const as = async (scope, project = undefined) => {
    const { apiKey, keyId } = await createKey(engine, { scopes: [scope].flat(), project });
    return { apiKey, keyId, http: plain(url, apiKey), client: connect({ url, apiKey }) };
  };
  return { db, engine, server, url, as, ...(await as("admin")) };
}

/** Collects a stream's text as it comes. */
export function reading(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const stream = {
    text: "",
    ids: () => [...stream.text.matchAll(/^id: (.*)\ndata: .*\n\n/gm)].map(([, id]) => Number(id)),
    data: () => [...stream.text.matchAll(/^id: .*\ndata: (.*)\n\n/gm)].map(([, data]) => JSON.parse(data)),
    shows: (pattern) => until(() => pattern.test(stream.text)),
    cancel: () => reader.cancel(),
    ended: (async () => {
      for (let piece = await reader.read(); !piece.done; piece = await reader.read())
        stream.text += piece.value;
    })().catch(() => {}),
  };
  return stream;
}

export const SSE = { accept: "text/event-stream" };

export const upTo = (count) => Array.from({ length: count }, (_, index) => index);

export async function collect(entries) {
  const all = [];
  for await (const entry of entries) all.push(entry);
  return all;
}
