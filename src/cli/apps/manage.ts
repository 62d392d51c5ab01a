// The commands that deploy and manage hosted apps.
import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { checkBundle } from "../../apps/bundle.ts";
import type { rollBack } from "../../apps/deploys.ts";
import type { AppView } from "../../server/operations/apps.ts";
import { invalid } from "../../values/check.ts";
import { relative, suggest } from "../describe.ts";
import { EXIT } from "../exit.ts";
import { note, print, printResult, writeErr } from "../output.ts";
import { type Cell, printTable } from "../table.ts";
import { plural } from "../text.ts";
import { call } from "./call.ts";
import { readApp } from "./files.ts";
import type { Where } from "./options.ts";

interface Deployed {
  app: AppView;
  version: number;
  waiting: { flow: string; runs: number; removed: boolean }[];
  cancelled: number;
}

const listApps = async (options: Where) => (await call<{ apps: AppView[] }>(options, "list_apps", {})).apps;

/** `--app` may be left out while the project has one app. */
export async function nameOf(options: Where): Promise<string> {
  if (options.app !== undefined) return options.app;
  const names = (await listApps(options)).map(({ app }) => app);
  if (names.length === 1) return names[0] as string;
  throw invalid(`Say which app, with --app. There are: ${names.join(", ") || "none"}.`);
}

export async function deploy(
  dir: string,
  options: Where & { name?: string; expires?: string },
): Promise<void> {
  const { name: preview, expires } = options;
  const files = readApp(dir, options.db);
  // Before a database is made for it.
  await checkBundle(files);
  const result = await call<Deployed>(options, "deploy_app", { files, preview, expires }, { create: true });
  const { app, version, waiting, cancelled } = result;
  printResult(options, result, () => {
    const url = preview ? app.previews.find(({ name }) => name === preview)?.url : app.url;
    const what = preview ? `the preview ${preview}` : "live";
    print(`Version ${version} of ${app.app} is ${what}${url ? ` at ${url}` : "."}`);
    for (const { flow, runs, removed } of waiting) {
      const fate = removed
        ? "will fail at the next step: the flow is no longer declared"
        : "will resume on it";
      print(`${plural(runs, "run")} of ${flow} ${fate}.`, removed ? "yellow" : undefined);
    }
    if (cancelled > 0) print(`Cancelled ${plural(cancelled, "run")} of its last build.`);
    if (!url) note("`stepwell serve` hosts it, and `stepwell apps` then shows its address.");
    for (const { slug } of app.connections.filter(({ hasKey }) => !hasKey))
      note(`${slug} has no key: ${suggest(options, "connections", "set", slug, "--app", app.app)}`, "yellow");
  });
}

export async function list(options: Where): Promise<void> {
  const apps = await listApps(options);
  const rowsOf = ({ app, version, visibility, url, node, previews }: AppView): Cell[][] => [
    [app, String(version ?? ""), visibility, url ?? "", node ?? ""],
    ...previews.map(({ name, version, url, expiresAt }) => {
      return [`  ${name}`, String(version), `expires ${relative(expiresAt)}`, url ?? "", ""];
    }),
  ];
  printResult(options, { apps }, () => {
    if (apps.length === 0) note("There are no apps. `stepwell deploy <dir>` adds one.");
    else printTable(["APP", "VERSION", "ACCESS", "URL", "NODE"], apps.flatMap(rowsOf));
  });
}

export async function rollback(app: string, options: Where & { to?: number }): Promise<void> {
  type Result = Awaited<ReturnType<typeof rollBack>>;
  const result = await call<Result>(options, "rollback_app", { app, version: options.to });
  const { version, fromVersion, count, runs } = result;
  printResult(options, result, () => {
    print(`Version ${version} of ${app} is live.`);
    if (count > 0)
      print(`Version ${fromVersion} last answered ${plural(count, "unfinished run")}:\n${runs.join("\n")}`);
  });
}

export async function remove(app: string, options: Where): Promise<void> {
  const { preview } = options;
  const operation = preview === undefined ? "delete_app" : "remove_preview";
  const result = await call<{ cancelled: number }>(options, operation, { app, preview });
  const what = preview === undefined ? app : `the preview ${preview} of ${app}`;
  printResult(options, result, () =>
    print(`Deleted ${what}, and cancelled ${plural(result.cancelled, "run")}.`),
  );
}

export async function share(
  emails: string[],
  options: Where & { visibility?: string; remove?: boolean; owner?: string },
) {
  const change = {
    visibility: options.visibility,
    owner: options.owner,
    [options.remove ? "remove" : "add"]: emails,
  };
  const view = await call<AppView>(options, "share_app", { app: await nameOf(options), ...change });
  const people = view.sharedWith.join(", ") || "nobody";
  const owned = view.owner ? ` Its owner is ${view.owner}.` : "";
  printResult(options, view, () =>
    print(`${view.app} is ${view.visibility}, and shared with ${people}.${owned}`),
  );
}

function printConnections(options: Where, apps: AppView[]): void {
  const connections = apps.flatMap(({ app, connections }) => connections.map((one) => ({ app, ...one })));
  const rows = connections.map(({ app, slug, hosts, kind, hasKey }): Cell[] => {
    return [app, slug, hosts.join(", "), kind, hasKey ? "set" : ["yellow", "missing"]];
  });
  printResult(options, { connections }, () => {
    if (rows.length === 0) note("There are no connections. An app declares them in its wirl.json.");
    else printTable(["APP", "CONNECTION", "HOSTS", "KIND", "KEY"], rows);
  });
}

export async function connections(options: Where): Promise<void> {
  const { app } = options;
  printConnections(
    options,
    app ? [await call<AppView>(options, "get_app", { app })] : await listApps(options),
  );
}

/** Never an argument, which other users of the machine and the shell's history would see. */
async function readSecret(): Promise<string> {
  if (!process.stdin.isTTY) return text(process.stdin);
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output, terminal: true });
  lines.on("SIGINT", () => process.exit(EXIT.cancelled));
  writeErr("Key (not shown): ");
  const secret = await lines.question("");
  lines.close();
  writeErr("\n");
  return secret;
}

export async function setConnection(slug: string, options: Where & { header?: string }): Promise<void> {
  const given = {
    app: await nameOf(options),
    slug,
    header: options.header,
    secret: (await readSecret()).trim(),
  };
  printConnections(options, [await call<AppView>(options, "set_connection", given)]);
}

export async function removeConnection(slug: string, options: Where): Promise<void> {
  const given = { app: await nameOf(options), slug };
  printConnections(options, [await call<AppView>(options, "remove_connection", given)]);
}
