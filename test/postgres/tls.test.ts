import { execFileSync } from "node:child_process";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine, defineWorkflow } from "stepwell";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePort } from "../../scripts/free-port.js";
import { query } from "../../scripts/postgres.js";
import { openEngine, runToEnd } from "../support/engine.ts";
import { canCrash, ownCluster, poolOn } from "../support/postgres.ts";
import { hasPostgres, postgres, tempDir } from "../support/stores.ts";

const hello = defineWorkflow({ meta: { name: "hello" }, run: (wf) => wf.do("greet", () => "hi") });

/** A server that takes only TLS. Its certificate is also its authority's, and that of the user `app`. */
async function tlsCluster() {
  const dir = tempDir();
  const [cert, key, rules] = ["cert", "key", "rules"].map((name) => join(dir, name));
  const request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=app -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  writeFileSync(rules, "hostssl all app 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256\n");
  chmodSync(key, 0o600);
  if (process.getuid() === 0) execFileSync("chown", ["-R", "postgres", dir]);
  const files = { ssl_cert_file: cert, ssl_key_file: key, ssl_ca_file: cert, hba_file: rules };
  return { cert, key, ...(await ownCluster({ ssl: "on", ...files })) };
}

test.runIf(canCrash)(
  "runs over TLS, verifies the server by default, and says what a refusal needs",
  async () => {
    const { url, port, cert, key } = await tlsCluster();
    const warn = vi.spyOn(process, "emitWarning");
    onTestFinished(() => warn.mockRestore());
    const trusting = `${url}?sslmode=require&sslrootcert=${cert}`;
    await query(`${url}?sslmode=no-verify`, "create role app login superuser");
    for (const [db, remedy] of [
      [url, /no encryption.*add sslmode=verify-full/],
      [`${url}?sslmode=require`, /self.signed.*Add sslrootcert=/],
      [`${url}?sslrootcert=system`, /self.signed.*Add sslrootcert=/],
      [trusting.replace("127.0.0.1", "localhost"), /Connect by the name in the server's certificate/],
      [trusting.replace(/\/\/.*@/, "//app@"), /sslcert= and sslkey=/],
    ])
      await expect(createEngine({ db })).rejects.toThrow(remedy);

    const ssl = { ca: readFileSync(cert), cert: readFileSync(cert), key: readFileSync(key) };
    const pool = poolOn(undefined, { host: "127.0.0.1", port, user: "app", database: "postgres", ssl });
    for (const db of [trusting, pool]) {
      const engine = await openEngine({ db, workflows: [hello] });
      expect(await runToEnd(engine, hello)).toBe("hi");
      await engine.close();
    }
    expect(warn).not.toHaveBeenCalled();
  },
  90_000,
);

test.each([
  ["ssl=require", /Write sslmode=verify-full or sslmode=disable/],
  ["ssl=false", /Write sslmode=verify-full or sslmode=disable/],
  ["sslmode=required", /sslmode in the Postgres URL is "required"/],
  ["sslmode=verify-ca&uselibpqcompat=true", /Add sslrootcert=/],
])("refuses %s before it connects", async (settings, message) =>
  expect(createEngine({ db: `postgres://127.0.0.1:${await freePort()}/app?${settings}` })).rejects.toThrow(
    message,
  ),
);

test.runIf(hasPostgres)("names a read-only session", async () => {
  const db = `${await postgres.newDb()}&options=-cdefault_transaction_read_only%3Don`;
  await expect(createEngine({ db })).rejects.toThrow(/Connect as a user who may write/);
});
