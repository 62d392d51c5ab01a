// A Postgres and three nodes, each behind a relay of its own, and the things that can be done to them.
import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { query, startPostgres } from "../../scripts/postgres.js";
import { startProxy } from "../support/postgres-proxy.js";

const NODES = 3;
const SKEW_MS = 60_000;

export async function startFleet({ effectsFile, leaseMs }) {
  const cluster = await startPostgres();
  await query(cluster.url, "create table books (n int)");
  const proxies = await Promise.all(Array.from({ length: NODES + 1 }, () => startProxy(cluster.url)));
  const errors = [];
  const nodes = [];

  async function launch(index) {
    const args = [proxies[index].url, effectsFile, leaseMs, index === 0 ? SKEW_MS : 0];
    const node = fork(new URL("node.js", import.meta.url), args, { execArgv: [] });
    nodes[index] = node;
    node.on("message", ({ error }) => error && errors.push(`Node ${index} reported ${error}`));
    node.on(
      "exit",
      (code, signal) =>
        signal === "SIGKILL" || errors.push(`Node ${index} exited by itself with ${code ?? signal}`),
    );
    await Promise.race([once(node, "message"), once(node, "exit")]);
  }

  const kill = (node) => node.kill("SIGKILL") && once(node, "exit");
  const clear = () => {
    for (const node of nodes) node.kill("SIGKILL");
  };
  process.on("exit", clear);
  await Promise.all(Array.from({ length: NODES }, (_, index) => launch(index)));

  /** Each takes a node's number, and resolves once the harm is over. */
  const harms = {
    async kill(index) {
      await kill(nodes[index]);
      await launch(index);
    },
    async freeze(index) {
      nodes[index].kill("SIGSTOP");
      await sleep(1.5 * leaseMs + 1500);
      nodes[index].kill("SIGCONT");
    },
    async crash() {
      await cluster.crash();
      await cluster.start();
    },
    async cutMidCommit(index) {
      const cuts = [proxies[index], proxies[NODES]].flatMap((proxy) => [
        proxy.dropReply("commit_writes"),
        proxy.dropRequest("commit_writes"),
      ]);
      await Promise.race([Promise.all(cuts), sleep(2000)]);
    },
  };

  async function stop() {
    await Promise.all(nodes.map(kill));
    process.off("exit", clear);
    for (const proxy of proxies) proxy.close();
    await cluster.stop();
  }

  return { url: cluster.url, clientUrl: proxies[NODES].url, size: NODES, harms, errors, stop };
}
