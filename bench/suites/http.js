// Workload A over HTTP. The server has a process of its own, and so have its callers and its worker together.
import { Agent, request } from "node:http";
import { throughput } from "../lib/measure.js";
import { check } from "../lib/programs.js";

export const description =
  "A through the client, by plain requests, with HTTP workers, and with 1,000 streams open";

const STEPS = 3;

const WAYS = {
  client: { name: "A through stepwell/client", atLeast: 3 },
  plain: { name: "A, one plain HTTP request for each run", atLeast: 2 },
  workers: { name: "A, steps served by an HTTP worker", atLeast: 2 },
};

export default async function (bench) {
  const versus = await bench.peer("A", "restate");
  const rows = [];
  for (const contender of bench.stepwells()) {
    const measure = async (way, streams = 0) => {
      const server = bench.process(import.meta.url);
      const address = await server.call("serve", await bench.store(contender));
      const { samples, runs } = await bench.isolated(import.meta.url, "load", {
        ...address,
        way,
        streams,
        plan: bench.plan,
      });
      const cpuUs = (await server.call("stop").finally(server.stop)) / runs;
      return { contender, samples, cpuUs };
    };
    for (const [way, { name, atLeast }] of Object.entries(WAYS)) {
      const { samples, cpuUs } = await measure(way);
      const target = contender === "stepwell-sqlite" && { atLeast };
      rows.push({ name, contender, unit: "steps/s", samples, versus, ...target });
      rows.push({ name: `${name}: the server's CPU for each run`, contender, unit: "µs", samples: cpuUs });
      if (way !== "client") continue;
      const streams = bench.size(1000, 50);
      rows.push({
        name: `${name}, with ${streams} streams open`,
        contender,
        unit: "steps/s",
        samples: (await measure(way, streams)).samples,
        versus: { name: "no streams", samples },
        atLeast: 0.8,
      });
    }
  }
  return rows;
}

let running;

export async function serve(db) {
  const { openEngine } = await import("../contenders/stepwell.js");
  const { createKey, listen } = await import("../../dist/server/index.js");
  // As `stepwell serve` does.
  (await import("../../dist/server/own-process.js")).tuneProcess();
  const engine = await openEngine({ db });
  const server = await listen(engine, { port: 0 });
  const { apiKey } = await createKey(engine, { scopes: ["admin"] });
  running = { engine, server, cpu: process.cpuUsage() };
  return { url: server.url, apiKey };
}

/** Gives the microseconds of CPU that serving took. */
export async function stop() {
  const { user, system } = process.cpuUsage(running.cpu);
  await running.server.close();
  await running.engine.close();
  return user + system;
}

function sender({ url, apiKey }) {
  const agent = new Agent({ keepAlive: true });
  const { hostname, port } = new URL(url);
  return (method, path, headers, body) =>
    new Promise((resolve, reject) => {
      const options = {
        agent,
        hostname,
        port,
        method,
        path,
        headers: { authorization: `Bearer ${apiKey}`, ...headers },
      };
      request(options, resolve).on("error", reject).end(body);
    });
}

function byPlainRequests(address) {
  const send = sender(address);
  return async (input) => {
    const body = JSON.stringify({ workflow: "chain", input, wait_ms: 60_000 });
    const response = await send("POST", "/v1/api/runs", { "content-type": "application/json" }, body);
    const pieces = [];
    await new Promise((resolve) => response.on("data", (piece) => pieces.push(piece)).on("end", resolve));
    return JSON.parse(Buffer.concat(pieces)).output;
  };
}

/** The same sum as the `chain` program, with each step a task. */
const CHAIN_OF_TASKS = {
  steps: Array.from({ length: STEPS }, (_, index) => ({
    id: `step${index}`,
    kind: "task",
    type: "add",
    input: index === 0 ? "${input.id}" : `\${steps.step${index - 1}.output.n}`,
  })),
  output: `\${steps.step${STEPS - 1}.output.n}`,
};

/** Each follows a waiting run of its own. Gives the way to check that all stayed open, and see their ends. */
async function openStreams(address, runs, count) {
  const send = sender(address);
  const follow = async (_, id) => {
    const { runId } = await runs.start({ workflow: "gate", input: { id } });
    const response = await send("GET", `/v1/api/runs/${runId}/events`, { accept: "text/event-stream" });
    const text = response.toArray();
    return async () => {
      await runs.cancel(runId);
      if (!(await text).join("").includes("event: end"))
        throw new Error(`The stream of ${runId} was cut off.`);
    };
  };
  const endings = await Promise.all(Array.from({ length: count }, follow));
  return () => Promise.all(endings.map((end) => end()));
}

export async function load({ way, streams, plan, ...address }) {
  const { connect, serveTasks } = await import("../../dist/client/index.js");
  const { runs } = connect(address);
  const worker =
    way === "workers" &&
    (await serveTasks({
      ...address,
      definitions: [{ id: "tasks", body: CHAIN_OF_TASKS }],
      tasks: { add: async (n) => ({ n: n + 1 }) },
      concurrency: 200,
    }));
  const byClient = async (input) =>
    runs.wait((await runs.start({ workflow: worker ? "tasks" : "chain", input })).runId);
  const run = way === "plain" ? byPlainRequests(address) : byClient;
  const endStreams = await openStreams(address, runs, streams);
  let count = 0;
  const samples = await throughput(plan, async (id) => {
    const input = { id, steps: STEPS };
    check("chain", input, await run(input));
    count++;
  });
  await endStreams();
  if (worker) await worker.stop();
  return { samples: samples.map((perSecond) => perSecond * STEPS), runs: count };
}
