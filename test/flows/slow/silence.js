// Takes over five minutes of real time: npm run test:slow
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { createEngine, httpFlow } from "stepwell";

/** Past the 300 s that HTTP clients give up at by default. */
const SILENCE_MS = 310_000;

test("only the declared timeout applies to a silent step, before its headers or after", async (t) => {
  let requests = 0;
  const server = createServer(async (request, response) => {
    requests++;
    request.resume();
    if (request.url.endsWith("/body")) response.flushHeaders();
    await sleep(SILENCE_MS);
    response.end('{"done":true,"output":"late"}');
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  const workflows = ["headers", "body"].map((name) =>
    httpFlow({ name, url, stepTimeout: "15m", retries: 0 }),
  );
  const folder = mkdtempSync(join(tmpdir(), "stepwell-"));
  const engine = await createEngine({ db: join(folder, "test.db"), workflows });
  t.after(async () => {
    await engine.close();
    server.closeAllConnections();
    server.close();
    rmSync(folder, { recursive: true });
  });
  for (const { runId } of await engine.runs.startMany(workflows.map((workflow) => ({ workflow })))) {
    assert.equal(await engine.runs.wait(runId), "late");
    assert.equal((await engine.runs.get(runId)).attempts.length, 1);
  }
  assert.equal(requests, 2);
});
