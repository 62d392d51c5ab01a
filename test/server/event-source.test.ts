// The streams as a reader that follows the WHATWG standard sees them.
import { defineWorkflow } from "stepwell";
import { listen } from "stepwell/server";
import { Agent, EventSource } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { journalOf, until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { openServer, reading, SSE, upTo } from "./support.ts";

const CHUNKS = ["a\rb", "a\n\ndata: b\r\nid: 9\n\n", "\uFEFF: \0\u2028", " größe 语 \ud800"];

const talking = defineWorkflow({
  meta: { name: "talking" },
  async run(wf) {
    await wf.do("talk", async ({ stream }) => {
      for (const chunk of CHUNKS) await stream(chunk);
    });
    await wf.waitForEvent("go", { type: "go" });
  },
});

function openSource({ url, apiKey }, path) {
  const statuses = [];
  const dispatcher = new Agent().compose((dispatch) => (options, handler) => {
    const headers = { ...options.headers, authorization: `Bearer ${apiKey}` };
    const start = handler.onResponseStart.bind(handler);
    handler.onResponseStart = (controller, status, ...rest) => {
      statuses.push(status);
      return start(controller, status, ...rest);
    };
    return dispatch({ ...options, headers }, handler);
  });
  const source = new EventSource(`${url}/v1/api${path}`, { node: { dispatcher } });
  const messages = [];
  for (const type of ["message", "end"]) source.addEventListener(type, (message) => messages.push(message));
  onTestFinished(() => source.close());
  return { messages, statuses, closed: () => until(() => source.readyState === EventSource.CLOSED) };
}

test("an EventSource gets any text whole, and stops coming back after the end", async () => {
  const server = await openServer(sqlite, { workflows: [talking] });
  const { runId } = await server.engine.runs.start({ workflow: talking });
  await server.engine.runs.signal(runId, { event: "go" });
  const { messages, statuses, closed } = openSource(server, `/runs/${runId}/stream`);
  await closed();
  expect(messages.map(({ type, data }) => JSON.parse(data).chunk ?? type)).toEqual([...CHUNKS, "end"]);
  expect(statuses).toEqual([200, 204]);
});

test("an EventSource resumes across a restart, and a server that is full", async () => {
  const first = await openServer(sqlite, { workflows: [talking] });
  const { engine, url, http } = first;
  const { runId } = await engine.runs.start({ workflow: talking });
  const { messages, statuses, closed } = openSource(first, `/runs/${runId}/events?after=0`);
  await until(() => messages.some(({ data }) => data.includes("wait.started")));
  await first.server.close();
  const second = await listen(engine, { port: Number(new URL(url).port), maxStreams: 1 });
  onTestFinished(() => second.close({ grace: 0 }));
  const occupying = second.service.holds.open({ project: "default" }, { add() {}, delete() {} });
  expect((await http("GET", `/runs/${runId}/events`, undefined, SSE)).status).toBe(429);
  await until(() => statuses.length > 1);
  occupying.release();
  await engine.runs.signal(runId, { event: "go" });
  await closed();
  const ids = upTo((await journalOf(engine, runId)).length).slice(1);
  expect(messages.map(({ lastEventId }) => lastEventId)).toEqual([...ids.map(String), "end"]);
});

test("the type in Accept is read in any case", async () => {
  const { engine, http } = await openServer(sqlite);
  const { runId } = await engine.runs.start({ workflow: "echo" });
  const { response } = await http("GET", `/runs/${runId}/events`, undefined, { accept: "Text/Event-Stream" });
  await reading(response).shows(/event: end/);
});
