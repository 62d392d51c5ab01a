import { build } from "esbuild";
import fc from "fast-check";
import { RunFailedError } from "stepwell";
import { connect } from "stepwell/client";
import { listen } from "stepwell/server";
import { describe, expect, onTestFinished, test } from "vitest";
import { collect, echo, openServer, upTo } from "../server/support.ts";
import { ROOT } from "../support/cli.ts";
import { journalOf, until, untilPhase } from "../support/engine.ts";
import { sqlite, stores } from "../support/stores.ts";

describe.each(stores)("$name", (store) => {
  test("every read gives what the engine gives, types included", async () => {
    const { client, engine } = await openServer(store);
    const input = {
      at: "not a date",
      snake_case: new Map([[1n, new Date(0)]]),
      bytes: Uint8Array.of(1),
      gone: undefined,
    };
    const { runId } = await client.runs.start({ workflow: echo, input, idempotencyKey: "a/b?c" });
    expect(await client.runs.wait(runId)).toStrictEqual(input);
    const gate = await client.runs.start({ workflow: "gate", timeout: new Date("2099-01-01") });
    const failed = await client.runs.start({ workflow: "failing" });
    await client.definitions.put({
      id: "doc",
      body: { steps: [{ id: "a", kind: "task", step_timeout_ms: 5 }] },
    });
    await untilPhase(engine, gate.runId, "waiting");
    const error = await client.runs.wait(failed.runId).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(RunFailedError);
    expect(error.run).toStrictEqual((await engine.runs.get(failed.runId)).run);
    const reads = [
      ...[runId, gate.runId, failed.runId].flatMap((id) => [
        (api) => api.runs.get(id),
        (api) => api.runs.journal(id),
      ]),
      (api) => collect(api.runs.watch("a/b?c", { after: 1 })),
      (api) => api.runs.list({ limit: 2, cursor: null }),
      (api) => api.runs.why(failed.runId),
      (api) => api.definitions.get("doc"),
      (api) => api.definitions.list(),
      (api) => api.runs.get("run_none").catch(({ name, code, message }) => ({ name, code, message })),
      (api) => collect(api.runs.watch("run_none")).catch(({ code }) => code),
    ];
    for (const read of reads) expect(await read(client)).toEqual(await read(engine));
    expect(await client.runs.signal(gate.runId, { event: "go", payload: new Set([1]) })).toEqual({
      outcome: "delivered",
    });
    expect(await collect(client.runs.stream(gate.runId))).toStrictEqual(
      await collect(engine.runs.stream(gate.runId)),
    );
    expect((await client.runs.wait(gate.runId)).payload).toEqual(new Set([1]));
  });

  test("wait and watch carry on across a restart of the server", async () => {
    const { client, engine, server, url } = await openServer(store);
    const { runId } = await client.runs.start({ workflow: "gate" });
    const [output, events] = [client.runs.wait(runId), collect(client.runs.watch(runId))];
    await until(() => server.service.holds.size === 2);
    await server.close();
    await engine.runs.signal(runId, { event: "go", payload: "meanwhile" });
    const again = await listen(engine, { port: Number(new URL(url).port) });
    onTestFinished(() => again.close());
    expect((await output).payload).toBe("meanwhile");
    expect(await events).toEqual(await journalOf(engine, runId));
  });
});

test("any storable value comes back as it went", async () => {
  const { client } = await openServer(sqlite);
  const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
  const key = fc.constantFrom("input", "error", "created_at", "camelCase", "$bigint", "");
  const inputs = fc.sample(fc.anything({ ...kinds, key, stringUnit: "binary" }), { seed: 5, numRuns: 150 });
  const runs = await client.runs.startMany(inputs.map((input) => ({ workflow: echo, input })));
  expect(await Promise.all(runs.map(({ runId }) => client.runs.wait(runId)))).toEqual(inputs);
});

test("calls made together share requests, and neither a slow nor a bad one holds up the rest", async () => {
  const { url, apiKey } = await openServer(sqlite);
  let requests = 0;
  const counting = (...request) => {
    requests++;
    return fetch(...request);
  };
  const { runs } = connect({ url, apiKey, fetch: counting });
  const parked = await runs.start({ workflow: "gate" });
  const giveUp = new AbortController();
  const slow = runs.wait(parked.runId, { signal: giveUp.signal });
  const bad = [
    { workflow: "nope" },
    { workflow: "echo", input: () => 1 },
    { workflow: "echo", transaction: {} },
  ];
  const codes = Promise.all(bad.map((start) => runs.start(start).catch(({ code }) => code)));
  const started = upTo(300).map((input) => runs.start({ workflow: "echo", input }));
  expect((await Promise.all(started)).map(({ input }) => input)).toEqual(upTo(300));
  expect(await codes).toEqual(["unknown_workflow", "value_not_storable", "invalid_argument"]);
  // Besides these two, only the slow wait's polls.
  expect(requests).toBeLessThan(10);
  giveUp.abort(new Error("Enough"));
  await expect(slow).rejects.toThrow("Enough");
});

test("a watch that is left or aborted closes its stream", async () => {
  const { client, server } = await openServer(sqlite);
  const { runId } = await client.runs.start({ workflow: "gate" });
  for await (const _ of client.runs.watch(runId)) break;
  const stop = new AbortController();
  const watching = async () => {
    for await (const _ of client.runs.watch(runId, { signal: stop.signal })) stop.abort(new Error("Enough"));
  };
  await expect(watching()).rejects.toThrow("Enough");
  await until(() => server.service.holds.size === 0);
});

test("a stream that goes silent is cut and resumed after its last event", async () => {
  const asked = [];
  const silentOnce = async (url, { signal }) => {
    const ending = asked.push(url) > 1 ? "event: end\ndata: {}\n\n" : "";
    const text = `: keep-alive every 10 ms\n\nid: ${asked.length}\ndata: {"seq":${asked.length}}\n\n${ending}`;
    const start = (stream) => {
      stream.enqueue(new TextEncoder().encode(text));
      signal.addEventListener("abort", () => stream.error(signal.reason));
    };
    return new Response(new ReadableStream({ start }), { headers: { "content-type": "text/event-stream" } });
  };
  const { runs } = connect({ url: "http://app.test/base/", fetch: silentOnce });
  expect(await collect(runs.watch("k"))).toEqual([{ seq: 1 }, { seq: 2 }]);
  expect(asked[1]).toBe("http://app.test/base/v1/api/runs/k/events?after=1");
});

test("a wrong address or key is told plainly", async () => {
  const { url, server } = await openServer(sqlite);
  await expect(connect({ url }).runs.wait("k")).rejects.toMatchObject({ code: "unauthorized" });
  const page = async () => new Response("<html>", { headers: { "content-type": "text/html" } });
  await expect(connect({ url, fetch: page }).runs.list()).rejects.toMatchObject({
    code: "unexpected_answer",
  });
  expect(() => connect({ url: "localhost:7333" })).toThrow("url is not an address");
  await server.close();
  await expect(connect({ url }).runs.list()).rejects.toMatchObject({ code: "server_unreachable" });
});

test("the client bundles for a browser, with nothing of the engine or the server", async () => {
  const options = { bundle: true, platform: "browser", write: false, metafile: true, absWorkingDir: ROOT };
  const { metafile } = await build({ ...options, entryPoints: ["src/client/index.ts"] });
  const others = Object.keys(metafile.inputs).filter(
    (path) => !/^src\/(client|values)\/|devalue|eventsource|@opentelemetry\/api\//.test(path),
  );
  expect(others).toEqual(["src/engine/tasks/types.ts"]);
});
