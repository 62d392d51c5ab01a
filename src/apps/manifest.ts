// wirl.json, checked.
import { Cron } from "croner";
import { checkFlows, checkQuotas } from "../flows/spec.ts";
import { bodyText } from "../flows/terms.ts";
import type { FlowQuotas, FlowSpec } from "../flows/types.ts";
import { checkChoice, checkKeys, checkName, invalid } from "../values/check.ts";
import { parseData } from "../values/data/parse.ts";
import { messageOf, quote, StepwellError } from "../values/errors.ts";
import { decodeText } from "../values/text.ts";
import { MAX_MANIFEST_BYTES, MAX_MANIFEST_ENTRIES } from "./limits.ts";

export const MANIFEST_FILE = "wirl.json";
export const CONNECTION_KINDS = ["bearer", "http_header"] as const;

export interface Connection {
  slug: string;
  hosts: string[];
  kind: (typeof CONNECTION_KINDS)[number];
}

export interface AppSchedule {
  name: string;
  cron: string;
  timezone: string;
  flow: string;
  input?: unknown;
}

export interface Manifest {
  app: string;
  server: string;
  flows: FlowSpec[];
  connections: Connection[];
  schedules: AppSchedule[];
  publicPaths: string[];
  quotas: FlowQuotas;
  previewQuotas: FlowQuotas;
}

const KEYS = [
  ...["app", "server", "flows", "connections", "schedules"],
  ...["public_paths", "quotas", "preview_quotas", "$schema"],
];

/** Two of these and two dashes make one label of a host name, which has at most 63 characters. */
export function checkLabel(name: unknown, what: string): string {
  if (typeof name === "string" && name.length <= 30 && /^[a-z0-9]+(-[a-z0-9]+)*$/.test(name)) return name;
  throw invalid(
    `${what} is ${quote(name)}. Give 1 to 30 lowercase letters or digits, with single dashes between them.`,
  );
}

export function checkHost(host: unknown, what: string): string {
  if (typeof host === "string" && host.length <= 253 && /^[a-z0-9-]+(\.[a-z0-9-]+)*$/i.test(host))
    return host.toLowerCase();
  throw invalid(`${what} is ${quote(host)}. Give a host name alone, such as "api.example.com".`);
}

function listOf<Entry>(
  given: unknown,
  what: string,
  check: (entry: unknown, what: string) => Entry,
): Entry[] {
  if (given === undefined) return [];
  if (!Array.isArray(given) || given.length > MAX_MANIFEST_ENTRIES)
    throw invalid(`${what} is ${quote(given)}. Give a list of at most ${MAX_MANIFEST_ENTRIES}.`);
  return given.map((entry, index) => check(entry, `${what}[${index}]`));
}

function refuseRepeats(names: string[], what: string): void {
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw invalid(`${what} has ${quote(twice)} twice. Keep one.`);
}

function checkConnection(entry: unknown, what: string): Connection {
  checkKeys(entry, what, ["slug", "hosts", "kind"]);
  const { slug, hosts, kind = "bearer" } = entry as Record<string, unknown>;
  const connection = {
    slug: checkLabel(slug, `${what}.slug`),
    hosts: listOf(hosts, `${what}.hosts`, checkHost),
    kind: checkChoice(kind, `${what}.kind`, CONNECTION_KINDS),
  };
  if (connection.hosts.length === 0)
    throw invalid(`${what}.hosts is empty. Name the hosts that get its key.`);
  return connection;
}

function checkSchedule(entry: unknown, what: string, flows: FlowSpec[]): AppSchedule {
  checkKeys(entry, what, ["name", "cron", "timezone", "flow", "input"]);
  const given = entry as Record<string, unknown>;
  const cron = checkName(given.cron, `${what}.cron`);
  const timezone = checkName(given.timezone ?? "UTC", `${what}.timezone`);
  try {
    // Croner would read a pattern with a colon in it as one date.
    if (cron.includes(":") || !new Cron(cron, { timezone }).nextRun()) throw new Error("it never repeats");
  } catch (error) {
    throw invalid(
      `${what}.cron ${quote(cron)} in timezone ${quote(timezone)} is not valid: ${messageOf(error)}`,
    );
  }
  bodyText(given.input, `${what}.input`);
  const flow = flows.find(({ name }) => name === given.flow)?.name;
  if (!flow) throw invalid(`${what}.flow is ${quote(given.flow)}. Give the name of one of the flows.`);
  return { name: checkLabel(given.name, `${what}.name`), cron, timezone, flow, input: given.input };
}

function checkPublicPath(path: unknown, what: string): string {
  if (typeof path === "string" && /^(\/[\w.~-]+)*\/([\w.~-]*|\*)$/.test(path)) return path;
  throw invalid(`${what} is ${quote(path)}. Give a path such as "/status", or "/hooks/*" for all under it.`);
}

function check(json: unknown): Manifest {
  checkKeys(json, "The manifest", KEYS);
  const given = json as Record<string, unknown>;
  const app = checkLabel(given.app, "app");
  const server = checkName(given.server, "server").replace(/^\.\//, "");
  if (!/\.m?js$/.test(server))
    throw invalid(`server is ${quote(server)}. Give the path of a .js or .mjs module.`);
  const flows = checkFlows(given.flows ?? []);
  const connections = listOf(given.connections, "connections", checkConnection);
  const schedules = listOf(given.schedules, "schedules", (entry, what) => checkSchedule(entry, what, flows));
  refuseRepeats(
    connections.map(({ slug }) => slug),
    "connections",
  );
  refuseRepeats(
    connections.flatMap(({ hosts }) => hosts),
    "connections",
  );
  refuseRepeats(
    schedules.map(({ name }) => name),
    "schedules",
  );
  return {
    ...{ app, server, flows, connections, schedules },
    publicPaths: listOf(given.public_paths, "public_paths", checkPublicPath),
    quotas: checkQuotas(given.quotas ?? {}, "quotas"),
    previewQuotas: checkQuotas(given.preview_quotas ?? {}, "preview_quotas"),
  };
}

export async function parseManifest(bytes: Uint8Array): Promise<Manifest> {
  try {
    if (bytes.length > MAX_MANIFEST_BYTES) throw new Error(`It is over ${MAX_MANIFEST_BYTES} bytes.`);
    const mistake = (problem: string, at: { line: number; column: number }) =>
      new Error(`Line ${at.line}, column ${at.column}: ${problem}`);
    return check(await parseData(MANIFEST_FILE, decodeText(bytes), mistake));
  } catch (cause) {
    const lead = cause instanceof StepwellError ? "is refused" : "cannot be read as JSON";
    throw new StepwellError("invalid_manifest", `${MANIFEST_FILE} ${lead}. ${messageOf(cause)}`, { cause });
  }
}
