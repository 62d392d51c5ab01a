import { test } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { runPage } from "../support/docs.ts";

async function onFreePort() {
  const port = await freePort();
  const replace = {
    "127.0.0.1:7333": `127.0.0.1:${port}`,
    "--log-level error &": `--log-level error --port ${port} &`,
  };
  return { replace, env: { no_proxy: "127.0.0.1" } };
}

test("the page on the HTTP API works as written", async () => {
  await runPage("docs/http.md", await onFreePort());
}, 90_000);

test("the page on workers works as written", async () => {
  await runPage("docs/workers.md", await onFreePort());
}, 90_000);
