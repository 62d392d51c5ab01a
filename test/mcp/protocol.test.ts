import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { MAX_BODY_BYTES } from "../../src/client/wire.ts";
import { LineTransport } from "../../src/mcp/stdio.ts";
import { openServer } from "../server/support.ts";
import { until } from "../support/engine.ts";
import { sqlite } from "../support/stores.ts";
import { bearer, overHttp } from "./support.ts";

const ping = (id) => ({ jsonrpc: "2.0", id, method: "ping" });
const LONG_ID = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"start_run","arguments":{"workflow":"echo","input":12345678901234567891}}}`;

test("/mcp answers with the protocol's statuses, codes and versions", async () => {
  const server = await openServer(sqlite);
  const always = {
    ...bearer(server),
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  const post = async (message, headers = {}) => {
    const body = typeof message === "string" ? message : JSON.stringify(message);
    const response = await fetch(`${server.url}/mcp`, {
      method: "POST",
      headers: { ...always, ...headers },
      body,
    });
    return [response.status, await response.json().catch(() => null)];
  };
  const hello = (protocolVersion) => ({
    ...{ ...ping(1), method: "initialize" },
    params: { protocolVersion, capabilities: {}, clientInfo: { name: "test", version: "1" } },
  });
  for (const version of ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"])
    expect(await post(hello(version))).toMatchObject([200, { result: { protocolVersion: version } }]);
  expect(await post([ping(1), ping(2)])).toMatchObject([200, [{ id: 1 }, { id: 2 }]]);
  expect(await post({ jsonrpc: "2.0", method: "notifications/initialized" })).toEqual([202, null]);
  expect(await post("{")).toMatchObject([400, { id: null, error: { code: -32700 } }]);
  expect(await post(LONG_ID)).toMatchObject([400, { id: 7, error: { code: -32602 } }]);
  expect(await post({ ...ping(1), method: "prompts/list" })).toMatchObject([
    200,
    { error: { code: -32601 } },
  ]);
  expect((await post(ping(1), { "mcp-protocol-version": "1999-01-01" }))[0]).toBe(400);
  expect((await post(ping(1), { origin: "http://elsewhere.test" }))[0]).toBe(403);
  expect((await post(ping(1), { origin: server.url }))[0]).toBe(200);
  for (const method of ["GET", "DELETE"])
    expect((await fetch(`${server.url}/mcp`, { method, headers: always })).status).toBe(405);
});

test("a tool says whether it reads, adds or destroys, and a result too large for a client is cut", async () => {
  const server = await openServer(sqlite);
  const { client, result } = await overHttp(server.url, bearer(server));
  const hints = Object.fromEntries(
    (await client.listTools()).tools.map((tool) => [tool.name, tool.annotations]),
  );
  expect(hints).toMatchObject({
    show_run: { readOnlyHint: true },
    start_run: { readOnlyHint: false, destructiveHint: false },
    delete_app: { readOnlyHint: false, destructiveHint: true },
  });
  const { runId: run } = await server.engine.runs.start({ workflow: "gate", input: "x".repeat(4 << 20) });
  const { isError, content } = await result("cancel_run", { run });
  expect([isError, content[0].text.length < 30_000]).toEqual([undefined, true]);
  expect(content[0].text).toMatch(/^The call succeeded/);
});

test("on standard input, a line that is no message is answered, and those after it are still read", async () => {
  const [input, answers, heard] = [new PassThrough(), [], []];
  const transport = new LineTransport(input, (text) => answers.push(JSON.parse(text)));
  transport.onmessage = ({ id }) => heard.push(id);
  await transport.start();
  const split = Buffer.from(`${JSON.stringify(ping("é"))}\r\n\r\n{\n${LONG_ID}\n{"id":8}\n`);
  for (const byte of split) input.write(Buffer.of(byte));
  input.write(Buffer.alloc(MAX_BODY_BYTES + 1, "x"));
  input.write(
    `\n${JSON.stringify({ ...ping(2), params: { file: "x".repeat(11 << 20) } })}\n${JSON.stringify([ping(3)])}\n`,
  );
  await until(() => heard.length === 3);
  expect(heard).toEqual(["é", 2, 3]);
  expect(answers.map(({ id, error }) => [id, error.code])).toEqual([
    [null, -32700],
    [7, -32602],
    [8, -32600],
    [null, -32600],
  ]);
});
