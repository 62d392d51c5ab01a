// Restate: its server with one partition, the SDK over HTTP/2, and calls by keep-alive node:http.
// Runs are service calls and signals are awakeables, which cost it less than keyed workflows.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createServer } from "node:http2";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { freePort } from "../../scripts/free-port.js";
import { until } from "../lib/measure.js";
import { definePrograms } from "../lib/programs.js";

// Read when the SDK loads; by default it logs two lines for each call.
process.env.RESTATE_LOGGING = "ERROR";
const { createEndpointHandler, RestatePromise, service } = await import("@restatedev/restate-sdk");

const HOST = "127.0.0.1";
const SERVER = `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;

const agent = new Agent({ keepAlive: true });

async function post(port, path, value) {
  const headers = { "content-type": "application/json" };
  const sent = request({ host: HOST, port, path, method: "POST", agent, headers });
  const [response] = await once(sent.end(JSON.stringify(value)), "response");
  const body = await text(response);
  if (response.statusCode >= 300)
    throw new Error(`Restate answered ${path} with ${response.statusCode}: ${body}`);
  return body && JSON.parse(body);
}

async function startServer(folder) {
  const [node, admin, ingress] = [await freePort(), await freePort(), await freePort()];
  const config = join(folder, "restate.toml");
  writeFileSync(
    config,
    `base-dir = ${JSON.stringify(folder)}
default-num-partitions = 1
disable-telemetry = true
log-filter = "error,octocrab=off"
listen-mode = "tcp"
bind-ip = "${HOST}"
advertised-host = "${HOST}"
bind-port = ${node}

[admin]
bind-port = ${admin}

[ingress]
bind-port = ${ingress}
`,
  );
  const server = spawn(fileURLToPath(import.meta.resolve(SERVER)), ["--no-logo", "--config-file", config], {
    stdio: "inherit",
  });
  process.on("exit", () => server.kill("SIGKILL"));
  return { server, admin, ingress };
}

export async function open({ db }) {
  const awakeables = new Map();
  const flowOf = (context) => ({
    step: (name, body) => context.run(name, body),
    all: (steps) => RestatePromise.all(steps),
    waitForSignal(id) {
      const awakeable = context.awakeable();
      awakeables.set(id, awakeable.id);
      return awakeable.promise;
    },
  });
  const handlers = definePrograms((_, run) => (context, input) => run(flowOf(context), input));
  const endpoint = createServer(createEndpointHandler({ services: [service({ name: "bench", handlers })] }));
  await once(endpoint.listen(0, HOST), "listening");

  const { server, admin, ingress } = await startServer(db);
  const exited = once(server, "exit");
  const accepts = (port, path, value) => () => {
    if (server.exitCode !== null) throw new Error(`Restate's server exited with ${server.exitCode}.`);
    return post(port, path, value).then(
      () => true,
      () => false,
    );
  };
  await until(accepts(admin, "/deployments", { uri: `http://${HOST}:${endpoint.address().port}` }));
  await until(accepts(ingress, "/bench/chain", { id: 0, steps: 1 }));

  return {
    start: (program, input) => ({
      result: post(ingress, `/bench/${program}`, input),
      signal: (payload) => post(ingress, `/restate/awakeables/${awakeables.get(input.id)}/resolve`, payload),
      isWaiting: () => awakeables.has(input.id),
    }),
    serverMemoryMb: () =>
      (Number(execFileSync("ps", ["-o", "rss=", "-p", server.pid], { encoding: "utf8" })) * 1024) / 1e6,
    async close() {
      server.kill("SIGKILL");
      await exited;
    },
  };
}
