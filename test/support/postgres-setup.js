// Vitest's global setup: one Postgres for the whole run, started when a test first asks for it.
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createDatabase, findPostgres, query, startPostgres } from "../../scripts/postgres.js";

async function start(given) {
  if (!given) return startPostgres({ max_connections: 300 });
  const url = await createDatabase(given);
  return { url, stop: () => query(given, `drop database ${new URL(url).pathname.slice(1)} with (force)`) };
}

export default async function setup() {
  const given = process.env.STEPWELL_TEST_POSTGRES;
  if (!given && !findPostgres()) {
    const why = "Postgres is not installed and STEPWELL_TEST_POSTGRES is not set";
    if (process.env.CI === "true") throw new Error(`${why}. Under CI=true its tests may not be skipped.`);
    console.warn(`${why}, so the tests on Postgres are SKIPPED.`);
    return;
  }
  let started;
  const server = createServer(async (socket) => {
    started ??= start(given);
    socket.on("error", () => {}).end(JSON.stringify(await started.catch(({ message }) => ({ message }))));
  });
  const folder = mkdtempSync(join(tmpdir(), "stepwell-setup-"));
  process.env.STEPWELL_TEST_POSTGRES_SOCKET = join(folder, "socket");
  await once(server.listen(process.env.STEPWELL_TEST_POSTGRES_SOCKET), "listening");
  return async () => {
    server.close();
    rmSync(folder, { recursive: true, force: true });
    await (await started?.catch(() => {}))?.stop();
  };
}
