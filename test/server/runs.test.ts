import { defineWorkflow } from "stepwell";
import { createHandler, createKey } from "stepwell/server";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { journalOf, openEngine, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";
import {
  checkAgainstDocument,
  failing,
  openServer,
  plain,
  reading,
  routeOf,
  SSE,
  upTo,
  WORKFLOWS,
} from "./support.ts";

describe.each(stores)("$name", (store) => {
  test("a start is 201, its repeat is 200, and payloads keep their keys", async () => {
    const { http } = await openServer(store);
    const input = JSON.parse(
      '{"camelCase":{"snake_case":[1,null,"\\u0000é"]},"created_at":"x","__proto__":1}',
    );
    const start = { workflow: "echo", input, idempotency_key: "a/b c", wait_ms: 20_000 };
    const first = await http("POST", "/runs", start);
    expect(first).toMatchObject({ status: 201, body: { status: "succeeded", idempotency_key: "a/b c" } });
    expect(JSON.stringify(first.body.output)).toBe(JSON.stringify(input));
    expect(await http("POST", "/runs", start)).toMatchObject({ status: 200, body: first.body });
    const byKey = await http("GET", `/runs/${encodeURIComponent("a/b c")}`);
    expect(byKey.body).toMatchObject({ run: first.body, attempts: [{ name: "echo", status: "succeeded" }] });
    const other = await http("POST", "/runs", { ...start, workflow: "gate" });
    expect(other).toMatchObject({ status: 409, body: { error: "key_in_use" } });
  });

  test("a definition is stored, started by definition_id, and its subject erased", async () => {
    const { http } = await openServer(store);
    const body = { steps: [{ id: "nap", kind: "sleep", ms: 1 }], output: "${input.userName}" };
    expect((await http("POST", "/definitions", { id: "nap", body })).body).toEqual({ id: "nap", version: 1 });
    expect((await http("GET", "/definitions/nap?version=1")).body.body).toEqual(body);
    expect((await http("GET", "/definitions")).body.definitions).toMatchObject([{ id: "nap" }]);
    const { workflows } = (await http("GET", "/workflows")).body;
    expect(workflows.map(({ name, kind }) => `${name} ${kind}`)).toEqual([
      ...["echo code", "failing code", "gate code", "nap definition", "tasks code"],
    ]);
    const start = { definition_id: "nap", input: { userName: "u" }, correlation: { user_id: "u-1" } };
    const { body: run } = await http("POST", "/runs", { ...start, wait_ms: 20_000 });
    expect(run).toMatchObject({ workflow: "nap", subject: "u-1", output: "u" });
    expect((await http("GET", "/runs?definition_id=nap")).body.runs).toHaveLength(1);
    expect((await http("DELETE", "/subjects/u-1")).body).toMatchObject({ runs_erased: 1, runs_in_flight: 0 });
    expect(JSON.stringify((await http("GET", "/audit")).body)).not.toContain("u-1");
    const bad = await http("POST", "/definitions", {
      id: "bad",
      body: { steps: [{ id: "a", kind: "nope" }] },
    });
    expect(bad).toMatchObject({ status: 400, body: { error: "invalid_definition" } });
  });

  test("events reach a run, and say which key sent them", async () => {
    const { http, keyId, engine } = await openServer(store);
    const { body: run } = await http("POST", "/runs", { workflow: "gate", input: { key: "Q" }, wait_ms: 1 });
    expect(run.status).toBe("running");
    await untilPhase(engine, run.run_id, "waiting");
    expect((await http("GET", `/runs/${run.run_id}?attempts=false`)).body).toMatchObject({
      attempts: [],
      waits: [{ event: "go", key: "Q" }],
      timers: [{ kind: "timeout" }],
    });
    expect((await http("GET", `/runs/${run.run_id}/why`)).body.why).toContain('the event "go"');
    expect((await http("GET", `/runs/${run.run_id}/result`)).body.status).toBe("running");
    const event = { event: "go", key: "Q", payload: { byWhom: "ops" }, event_id: "hook-1" };
    expect((await http("POST", "/events", event)).body.outcome).toBe("delivered");
    expect((await http("POST", "/events", event)).body.outcome).toBe("duplicate");
    expect((await http("POST", "/events", { event: "go", key: "R" })).body.outcome).toBe("parked");
    const { output } = (await http("GET", `/runs/${run.run_id}/result?wait_ms=20000`)).body;
    expect(output).toEqual({ payload: { byWhom: "ops" }, from: { via: "key", keyId, name: null } });
    const late = await http("POST", `/runs/${run.run_id}/signal`, { event: "go" });
    expect(late).toMatchObject({ status: 409, body: { error: "run_terminal" } });
  });

  test("runs are paused, resumed, cancelled, retried and forked, one by one and in bulk", async () => {
    const { http, engine } = await openServer(store);
    const { runs } = (
      await http("POST", "/bulk/start", { starts: upTo(3).map(() => ({ workflow: "gate" })) })
    ).body;
    for (const run of runs) await untilPhase(engine, run.run_id, "waiting");
    const command = async (name, body = undefined) =>
      (await http("POST", `/runs/${runs[0].run_id}/${name}`, body)).body;
    expect((await command("pause")).phase).toBe("paused");
    expect((await command("resume")).phase).not.toBe("paused");
    expect((await command("retry")).error).toBe("run_not_ended");
    expect((await command("cancel", { reason: "No need" })).error.message).toContain("No need");
    expect((await command("cancel")).status).toBe("cancelled");
    expect((await command("fork", { from: "before" })).run_id).not.toBe(runs[0].run_id);
    expect(await command("retry", { timeout: "2099-01-01T01:00:00+01:00" })).toMatchObject({
      generation: 1,
      deadline: "2099-01-01T00:00:00.000Z",
    });
    expect((await http("POST", "/bulk/cancel", {})).status).toBe(400);
    expect((await http("POST", "/bulk/cancel", { filter: { workflow: "gate" } })).body.count).toBe(4);
    expect((await http("POST", "/bulk/retry", { filter: { status: "cancelled" } })).body.count).toBe(4);
  });

  test("lists and journals come by pages", async () => {
    const { http, engine } = await openServer(store);
    const ids = [];
    for (const input of upTo(5))
      ids.unshift((await http("POST", "/runs", { workflow: "echo", input, wait_ms: 20_000 })).body.run_id);
    const listed = [];
    for (let cursor = ""; cursor !== null; ) {
      const { body } = await http("GET", `/runs?status=succeeded&limit=2&cursor=${cursor}`);
      listed.push(...body.runs.map((run) => run.run_id));
      cursor = body.cursor;
    }
    expect(listed).toEqual(ids);
    const kinds = (await journalOf(engine, ids[0])).map(({ kind }) => kind);
    const first = (await http("GET", `/runs/${ids[0]}/events?limit=2`)).body;
    const rest = (await http("GET", `/runs/${ids[0]}/events?after=1`)).body;
    expect([first.more, rest.more]).toEqual([true, false]);
    expect([...first.events, ...rest.events].map(({ kind }) => kind)).toEqual(kinds);
  });

  test("the journal and the steps' chunks stream from a node that does not drive the run", async () => {
    const { db, engine } = await openServer(store);
    const { http } = await openServer(store, { db, workflows: [] });
    const { runId } = await engine.runs.start({ workflow: "gate" });
    const events = reading((await http("GET", `/runs/${runId}/events`, undefined, SSE)).response);
    const chunks = reading((await http("GET", `/runs/${runId}/stream`)).response);
    await events.shows(/wait\.started/);
    await engine.runs.signal(runId, { event: "go" });
    await Promise.all([events.ended, chunks.ended]);
    expect(events.ids()).toEqual(upTo((await journalOf(engine, runId)).length));
    expect(chunks.data().map(({ chunk }) => chunk)).toEqual(["one", { $bigint: "2" }]);
    for (const [path, stream] of Object.entries({ events, stream: chunks })) {
      expect(stream.text).toMatch(/event: end\ndata: \{\}\n\n$/);
      for (const entry of stream.data())
        checkAgainstDocument(routeOf("GET", `/v1/api/runs/x/${path}`), 200, "text/event-stream", entry);
    }
    const resumed = await http("GET", `/runs/${runId}/events?after=0`, undefined, {
      ...SSE,
      "last-event-id": "3",
    });
    const tail = reading(resumed.response);
    await tail.ended;
    expect(tail.ids()).toEqual(events.ids().slice(4));
    expect((await http("GET", "/runs/run_none/events", undefined, SSE)).status).toBe(404);
  });

  test("a cause goes back through its own branch, its wait and its parent", async () => {
    const parent = defineWorkflow({
      meta: { name: "parent" },
      async run(wf) {
        await wf.waitForEvent("ask", { type: "ask" });
        await wf.parallel(["a", "b"], async (item) => {
          await wf.do(`fetch ${item}`, () => item);
          if (item === "a") await wf.child("ship", failing);
        });
      },
    });
    const { http, engine, keyId } = await openServer(store, { workflows: [parent, failing] });
    const { runId } = await engine.runs.start({ workflow: parent });
    await http("POST", `/runs/${runId}/signal`, { event: "ask" });
    await expect(engine.runs.wait(runId)).rejects.toThrow("No stock");
    const [child] = (await engine.runs.list({ workflow: "failing" })).runs;
    const { chain, more } = (await http("GET", `/runs/${child.runId}/cause`)).body;
    expect(chain.map(({ relation, type, name }) => `${relation} ${type} ${name}`)).toEqual([
      ...["subject step break", "within run failing", "within child ship", "after step fetch a"],
      ...["within group parallel", "after wait ask", "within run parent"],
    ]);
    expect([more, chain[0].error.skuCode, chain[5].from.key_id]).toEqual([false, 7, keyId]);
    const cut = (await http("GET", `/runs/${runId}/cause?step=fetch+b&limit=2`)).body;
    expect(cut).toMatchObject({ chain: [{ name: "fetch b" }, { type: "group" }], more: true });
    expect((await http("GET", `/runs/${runId}/cause?step=nope`)).body.error).toBe("step_not_found");
  });

  test("bad input is refused by name, and starts nothing", async () => {
    const typed = defineWorkflow({
      meta: { name: "typed" },
      input: z.object({ cents: z.number() }),
      run() {},
    });
    const { http, engine } = await openServer(store, { workflows: [...WORKFLOWS, typed] });
    const start = (fields) => ({ workflow: "echo", ...fields });
    const deep = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
    const cases = [
      ['{"workflow":', 400, /not JSON/],
      [new Uint8Array([0x7b, 0xff, 0x7d]), 400, /UTF-8/],
      ["[]", 400, /JSON object/],
      [{}, 400, /workflow is missing/],
      [start({ workflow: 7 }), 400, /^workflow: /],
      [start({ workflow: "nope" }), 404, /no workflow "nope"/],
      [start({ definition_id: "gate" }), 400, /workflow and definition_id differ/],
      [start({ idempotencyKey: "k" }), 400, /unknown field "idempotencyKey".*idempotency_key/],
      [start({ idempotency_key: "k".repeat(257) }), 400, /^idempotency_key: /],
      [start({ subject: "a\u0000" }), 400, /^subject is/],
      [start({ timeout: "soon" }), 400, /^timeout is "soon"/],
      [start({ delay: "2027-02-30T00:00:00Z" }), 400, /^delay is/],
      [start({ wait_ms: 60_001 }), 400, /^wait_ms: /],
      [start({ workflow: "typed", input: { cents: "9" } }), 400, /cents/],
      [`{"workflow":"echo","input":${deep}}`, 400, /^input .* deeper than 100/],
      [`{"workflow":"echo","correlation":${deep}}`, 400, /correlation.*too deeply/],
      ['{"workflow":"echo","input":{"id":12345678901234567891}}', 400, /12345678901234567891.*as a string/],
      ['{"workflow":"echo","input":1e999}', 400, /1e999/],
      [start({ input: ["x".repeat(17 << 20)] }), 413, /^input .*16 MiB/],
      [new Uint8Array(41 << 20), 413, /over the limit/],
    ];
    for (const [body, status, message] of cases) {
      const answer = await http("POST", "/runs", body);
      expect([answer.status, answer.body.message]).toEqual([status, expect.stringMatching(message)]);
    }
    const queries = {
      "limit=1001": /^limit/,
      "limit=ten": /^limit/,
      "status=done": /^status/,
      "cursor=x": /^cursor/,
    };
    for (const [query, message] of Object.entries({
      ...queries,
      "limit=1&limit=2": /twice/,
      "stat=1": /"stat"/,
    })) {
      const answer = await http("GET", `/runs?${query}`);
      expect([answer.status, answer.body.message]).toEqual([400, expect.stringMatching(message)]);
    }
    expect((await http("POST", "/runs?wait_ms=1", start())).body.message).toMatch(/"wait_ms".*JSON body/);
    expect((await http("GET", "/runs/%00")).status).toBe(400);
    expect((await http("GET", "/runs/%E0%A4%A")).status).toBe(404);
    expect((await http("GET", "/nowhere")).body.error).toBe("route_not_found");
    expect((await http("DELETE", "/runs")).response.headers.get("allow")).toBe("GET, POST");
    expect((await engine.runs.list()).runs).toEqual([]);
  });
});

test("a body as editors and other languages write it is taken", async () => {
  const { http } = await openServer(sqlite);
  const input = '["12345678901234567891", 9007199254740991, 0.12345678901234567, "\\":12345678901234567891"]';
  const body = `\uFEFF{\r\n"workflow":"echo",\r\n"subject":null,"wait_ms":20000,"input":${input}}\r\n`;
  expect((await http("POST", "/runs", body)).body).toMatchObject({
    subject: null,
    output: JSON.parse(input),
  });
});

test("open streams are bounded for each project, and a closed one frees its place", async () => {
  const { http, as, engine, url } = await openServer(sqlite, { maxStreams: 2 });
  const { runId } = await engine.runs.start({ workflow: "gate" });
  const open = () => http("GET", `/runs/${runId}/events`, undefined, SSE);
  const streams = [reading((await open()).response), reading((await open()).response)];
  expect(await open()).toMatchObject({ status: 429, body: { error: "too_many_streams" } });
  expect((await http("POST", "/runs", { workflow: "echo", wait_ms: 1000 })).status).toBe(429);
  expect((await engine.runs.list()).runs).toHaveLength(1);
  const other = await as("execute", "other");
  expect((await other.http("POST", "/runs", { workflow: "echo", wait_ms: 20_000 })).status).toBe(201);
  const metrics = async () => (await fetch(`${url}/metrics`)).text();
  expect(await metrics()).toContain(
    'stepwell_calls_total{operation="start_run",outcome="too_many_streams"} 1',
  );
  expect(await metrics()).toContain("stepwell_open_streams 2");
  for (const stream of streams) await stream.cancel();
  await until(async () => (await metrics()).includes("stepwell_open_streams 0"));
});

test("a start that is waiting when the server stops still gives its run", async () => {
  const { http, engine, server } = await openServer(sqlite);
  const answer = http("POST", "/runs", { workflow: "gate", wait_ms: 60_000 });
  const [run] = await until(async () => (await engine.runs.list({ phase: "waiting" })).runs.at(0)).then(
    (one) => [one],
  );
  await server.close();
  expect(await answer).toMatchObject({ status: 201, body: { run_id: run.runId, status: "running" } });
});

test("a handler mounts under a path, streams, and says when its engine is closed", async () => {
  const engine = await openEngine({ db: await sqlite.newDb(), workflows: WORKFLOWS });
  const handler = createHandler(engine, { basePath: "/flows/" });
  const send = (url, init = {}) => handler(new Request(url, init));
  const base = "http://app.test/flows";
  const http = plain(base, (await createKey(engine, { scopes: ["execute"] })).apiKey, send);
  const { body: run } = await http("POST", "/runs", { workflow: "gate" });
  const [left, kept] = await Promise.all(
    upTo(2).map(async () =>
      reading((await http("GET", `/runs/${run.run_id}/events`, undefined, SSE)).response),
    ),
  );
  await left.shows(/run\.idle/);
  await left.cancel();
  await until(async () => (await (await send(`${base}/metrics`)).text()).includes("stepwell_open_streams 1"));
  expect((await http("POST", "/runs", new Uint8Array(41 << 20))).status).toBe(413);
  expect((await (await send(`${base}/v1/api/openapi.json`)).json()).servers).toEqual([{ url: "/flows" }]);
  expect((await send(`${base}/healthz`)).status).toBe(200);
  await engine.close();
  await kept.ended;
  expect(kept.text).not.toMatch(/^event:/m);
  expect((await send(`${base}/healthz`)).status).toBe(503);
  expect((await http("GET", "/runs")).status).toBe(503);
});

test("short payloads that repeat their parts count toward the body's limit as written out", async () => {
  const { engine, client } = await openServer(sqlite);
  const input = [new Date(0), ...Array(100).fill("x".repeat(100_000))];
  const starts = (count) => Array(count).fill({ workflow: "echo", input });
  await expect(client.runs.startMany(starts(5))).rejects.toMatchObject({
    code: "body_too_large",
    message: expect.stringContaining("starts.4.input"),
  });
  expect((await engine.runs.list()).runs).toEqual([]);
  expect(await client.runs.startMany(starts(2))).toHaveLength(2);
});
