// A TCP relay in front of a test's own Postgres, which breaks connections in the ways that networks do.
import { once } from "node:events";
import { connect, createServer } from "node:net";

/**
 * Gives `url` through the relay, and:
 * - `dropReply(text)`: lets the next request that holds `text` through, and cuts its connection in place of the answer.
 * - `dropRequest(text)`: cuts it in place of the request.
 * - `cut()`: resets every connection.
 * - `silence()`: every open connection swallows its bytes from now on, and never closes. New ones work.
 * - `away`: while true, new connections are refused.
 * - `count(text)`: a function that tells how many requests have held `text` since.
 */
export async function startProxy(url) {
  const target = new URL(url);
  const links = new Set();
  const drops = [];
  const counters = [];
  const server = createServer({ noDelay: true, allowHalfOpen: true }, (near) => {
    if (proxy.away) return near.destroy();
    const far = connect({ host: target.hostname, port: target.port || 5432, noDelay: true });
    const link = {
      cut() {
        links.delete(link);
        near.destroy();
        far.destroy();
      },
    };
    links.add(link);
    near.on("data", (bytes) => {
      if (link.silent) return;
      if (drops[0] && !link.dropped && bytes.includes(drops[0].text)) {
        const { resolve, unsent } = drops.shift();
        link.dropped = resolve;
        if (unsent) return link.cut();
      }
      for (const counter of counters) if (bytes.includes(counter.text)) counter.count++;
      far.write(bytes);
    });
    far.on("data", (bytes) => {
      if (link.dropped) link.cut();
      else if (!link.silent) near.write(bytes);
    });
    far.on("close", () => link.dropped?.());
    for (const socket of [near, far])
      for (const event of ["error", "end"]) socket.on(event, () => link.silent || link.cut());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy = {
    url: Object.assign(new URL(url), { host: `127.0.0.1:${server.address().port}` }).href,
    away: false,
    dropReply: (text) => new Promise((resolve) => drops.push({ text, resolve })),
    dropRequest: (text) => new Promise((resolve) => drops.push({ text, resolve, unsent: true })),
    cut() {
      for (const link of links) link.cut();
    },
    silence() {
      for (const link of links) link.silent = true;
    },
    count(text) {
      const counter = { text, count: 0 };
      counters.push(counter);
      return () => counter.count;
    },
    close() {
      server.close();
      proxy.cut();
    },
  };
  return proxy;
}
