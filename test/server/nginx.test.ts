import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "stepwell/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { startProcess } from "../support/cli.ts";
import { journalOf, until } from "../support/engine.ts";
import { stores, tempDir } from "../support/stores.ts";
import { collect, openServer, plain, reading, SSE, upTo } from "./support.ts";

const READ_TIMEOUT_MS = 1000;
const KEEP_ALIVE_MS = 100;

/** With its default buffering. Only the read timeout is set, to be short. */
async function startNginx(port, upstream) {
  const dir = tempDir();
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${dir};`,
  );
  const config = `daemon off; master_process off; pid ${dir}/pid; events {}
    http { access_log off; ${paths.join(" ")}
      server { listen 127.0.0.1:${port}; location / { proxy_pass ${upstream}; proxy_read_timeout ${READ_TIMEOUT_MS}ms; } } }`;
  writeFileSync(join(dir, "nginx.conf"), config);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = startProcess("nginx", ["-e", "stderr", "-c", join(dir, "nginx.conf")], { env });
  await until(() =>
    fetch(`http://127.0.0.1:${port}/healthz`).then(
      ({ ok }) => ok,
      () => false,
    ),
  );
  return nginx;
}

describe.each(stores)("$name", (store) => {
  test("behind nginx, events are prompt, idleness is outlasted, and a cut link loses and repeats nothing", async () => {
    const { url: upstream, apiKey, engine } = await openServer(store, { keepAlive: KEEP_ALIVE_MS });
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    const nginx = await startNginx(port, upstream);
    const { runs } = connect({ url, apiKey });
    const { runId } = await runs.start({ workflow: "gate" });
    const stop = new AbortController();
    onTestFinished(() => stop.abort());
    const { signal } = stop;
    const followed = Promise.all([collect(runs.watch(runId, { signal })), runs.wait(runId, { signal })]);
    const open = async (headers) =>
      reading(
        (await plain(url, apiKey)("GET", `/runs/${runId}/events`, undefined, { ...SSE, ...headers }))
          .response,
      );

    const before = await open({});
    await before.shows(/run\.idle/);
    await until(() => before.text.split(": keep-alive\n").length > (1.3 * READ_TIMEOUT_MS) / KEEP_ALIVE_MS);
    await nginx.kill();
    await before.ended;
    expect(before.text).not.toContain("event: end");

    await engine.runs.signal(runId, { event: "go", payload: "during the cut" });
    await startNginx(port, upstream);
    const after = await open({ "last-event-id": before.ids().at(-1) });
    await after.ended;
    const journal = await journalOf(engine, runId);
    expect([...before.ids(), ...after.ids()]).toEqual(upTo(journal.length));
    expect(after.text).toMatch(/event: end\ndata: \{\}\n\n$/);
    expect(await followed).toEqual([journal, expect.objectContaining({ payload: "during the cut" })]);
  });
});
