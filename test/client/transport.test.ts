import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "stepwell/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { until } from "../support/engine.ts";

const LINES = { "content-type": "application/x-ndjson" };

async function serving(answer) {
  const server = createServer((request, response) => request.resume().on("end", () => answer(response)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

describe.each([
  ["node:http", undefined],
  ["fetch", fetch],
])("by %s", (_, fetch) => {
  test("a character that is split between two pieces is read whole", async () => {
    const line = Buffer.from('{"index":0,"status":200,"body":{"why":"语"}}\n');
    const url = await serving((response) =>
      response.writeHead(200, LINES).write(line.subarray(0, -5), () => response.end(line.subarray(-5))),
    );
    expect(await connect({ url, fetch }).runs.why("k")).toBe("语");
  });

  test.each([
    ["before its answer", (response) => response.destroy()],
    ["in its answer", (response) => response.writeHead(200, LINES).write("{", () => response.destroy())],
    ["by a proxy", (response) => response.writeHead(502).end("Bad gateway")],
  ])("a call that is cut off %s is told so", async (_, answer) => {
    const { runs } = connect({ url: await serving(answer), fetch });
    await expect(runs.why("k")).rejects.toMatchObject({ code: "server_unreachable" });
  });

  test("an abort closes the connection, and gives its own reason", async () => {
    const open = new Set();
    const url = await serving((response) => {
      open.add(response.on("close", () => open.delete(response)));
      response.writeHead(200, LINES).write("\n");
    });
    const giveUp = new AbortController();
    const waiting = connect({ url, fetch }).runs.wait("k", { signal: giveUp.signal });
    await until(() => open.size === 1);
    giveUp.abort("enough");
    await expect(waiting).rejects.toBe("enough");
    await until(() => open.size === 0);
  });
});
