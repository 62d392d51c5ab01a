// Where a Postgres store is, and how to name it without its password.
import pg from "pg";
import { checkChoice, invalid } from "../../values/check.ts";
import { quote } from "../../values/errors.ts";
import type { PgPool } from "./types.ts";

const DEFAULT_SCHEMA = "stepwell";
const SCHEMA_NAME = /^(?!pg_)[a-z_][a-z0-9_]{0,62}$/;

export interface Target {
  /** Safe to print. */
  label: string;
  /** Quoted, and so ready for SQL. */
  schema: string;
  schemaName: string;
  config: pg.ClientConfig;
  /** The user's own, which is never ended here. */
  pool?: pg.Pool;
}

const badUrl = () =>
  invalid(
    "The Postgres URL is not valid. Write postgres://user:password@host:5432/database, and percent-encode any of / ? # @ % in the password.",
  );

function addressOf(config: pg.ClientConfig): string {
  try {
    const { user, host, port, database } = new pg.Client(config);
    return `postgres://${user ?? ""}@${host}:${port}/${database ?? ""}`;
  } catch (error) {
    // A parser's own error would show the whole URL. This one is of a certificate that the URL names.
    if (error instanceof Error && "path" in error)
      throw invalid(`The Postgres URL names a file that cannot be read: ${error.message}`);
    throw badUrl();
  }
}

const SSL_MODES = ["disable", "no-verify", "allow", "prefer", "require", "verify-ca", "verify-full"];

/** `pg` verifies the server in all modes but two. It warns, on every thread, that it will stop doing so. */
function withTlsSpeltOut(url: string): string {
  const [address, query] = url.split(/\?(.*)/s);
  const settings = new URLSearchParams(query);
  const [ssl, mode] = [settings.get("ssl"), settings.get("sslmode")];
  // With any other value `pg` throws where nothing can catch it.
  if (ssl && !mode && !["true", "1", "0", "no-verify"].includes(ssl))
    throw invalid(`The Postgres URL has ssl=${quote(ssl)}. Write sslmode=verify-full or sslmode=disable.`);
  if (mode) checkChoice(mode, "sslmode in the Postgres URL", SSL_MODES);
  // libpq's word for the usual authorities, which `pg` takes for a file.
  const bySystem = settings.get("sslrootcert") === "system";
  if (bySystem) settings.delete("sslrootcert");
  const asLibpq = settings.get("uselibpqcompat") === "true";
  if (!bySystem && asLibpq && mode === "verify-ca" && !settings.get("sslrootcert"))
    throw invalid(
      "The Postgres URL has sslmode=verify-ca alone. Add sslrootcert= and the path of a certificate.",
    );
  if (!bySystem && (asLibpq || !mode || mode === "disable" || mode === "no-verify")) return url;
  settings.set("sslmode", "verify-full");
  return `${address}?${settings}`;
}

export function targetOf(where: string | PgPool, given?: string): Target {
  // A URL that was read from a file may bring its BOM or line ending.
  const db = typeof where === "string" ? where.trim() : where;
  const pool = typeof db === "string" ? undefined : (db as pg.Pool);
  // After a bare / ? or #, the rest of a password would be taken for a host or a database, and printed.
  if (typeof db === "string" && /^[^/]*\/\/[^/?#]*[/?#].*@/s.test(db)) throw badUrl();
  const inUrl = typeof db === "string" ? new URLSearchParams(db.split("?")[1]).get("schema") : null;
  const schemaName = given ?? inUrl ?? DEFAULT_SCHEMA;
  if (typeof schemaName !== "string" || !SCHEMA_NAME.test(schemaName)) {
    throw invalid(
      `schema is ${quote(schemaName)}. Give up to 63 lower-case letters, digits and underscores that begin with neither a digit nor pg_.`,
    );
  }
  // `pg` hides a pool's password from a spread.
  const config = pool
    ? { ...pool.options, password: pool.options.password }
    : { connectionString: withTlsSpeltOut(db as string), fallback_application_name: "stepwell" };
  const label = addressOf(config) + (schemaName === DEFAULT_SCHEMA ? "" : `?schema=${schemaName}`);
  return { label, schema: `"${schemaName}"`, schemaName, config, pool };
}
