// The one place where a command gets at runs.

import type { Client } from "../client/connect.ts";
import type { Engine, EngineOptions, EngineProject } from "../create-engine.ts";
import { DEFAULT_DB, openStore } from "../store/open.ts";
import { invalid } from "../values/check.ts";
import { DEFAULT_PROJECT } from "../values/defaults.ts";
import { messageOf } from "../values/errors.ts";
import type { SharedOptions } from "./options.ts";
import { note } from "./output.ts";

export interface OpenOptions extends Omit<EngineOptions, "db"> {
  /** Make the database if there is none. Default false, so that a mistyped path leaves nothing behind. */
  create?: boolean;
}

export const reportTrouble = (error: unknown) => note(`stepwell: ${messageOf(error)}`, "yellow");

export function dbOf(options: SharedOptions): string {
  if (options.url !== undefined)
    throw invalid("This command needs the database itself. Give --db in place of --url.");
  if (options.apiKey !== undefined) throw invalid("--api-key is for a server. Name one with --url.");
  if (options.project !== undefined)
    throw invalid("This command is not for one project. Leave out --project.");
  return (options.db ?? (process.env.STEPWELL_DB || DEFAULT_DB)).trim();
}

/** For commands that need the database itself. The engine is closed when `use` ends. */
export async function withEngine<Result>(
  options: SharedOptions,
  { create = false, ...engineOptions }: OpenOptions,
  use: (engine: Engine) => Promise<Result>,
): Promise<Result> {
  const given = dbOf(options);
  // The store opens while the engine loads. One that is to be made waits for the engine to check its options.
  const [db, { createEngine }] = await Promise.all([
    create ? given : openStore({ db: given, schema: engineOptions.schema, create }),
    import("../create-engine.ts"),
  ]);
  // A command that brings no workflows only passes by, and must take up no work.
  const drive = engineOptions.workflows ? "all" : "started";
  const engine = await createEngine({ db, create, drive, onError: reportTrouble, ...engineOptions });
  try {
    return await use(engine);
  } finally {
    await engine.close();
  }
}

async function clientOf({ url, apiKey, db, project }: SharedOptions & { url: string }): Promise<Client> {
  if (db !== undefined) throw invalid("--url and --db each say where the runs are. Give one.");
  if (project !== undefined)
    throw invalid("With --url, the API key decides the project. Leave out --project.");
  const { connect } = await import("../client/connect.ts");
  return connect({ url, apiKey: apiKey ?? process.env.STEPWELL_API_KEY });
}

/** For commands that work both ways: through a server with --url, and otherwise on a project of the database. */
export async function withEither<Result>(
  options: SharedOptions,
  remote: (client: Client) => Promise<Result>,
  local: (engine: Engine, project: string) => Promise<Result>,
  opening: OpenOptions = {},
): Promise<Result> {
  const { url, project = DEFAULT_PROJECT } = options;
  if (url !== undefined) return remote(await clientOf({ ...options, url }));
  return withEngine({ ...options, project: undefined }, opening, (engine) => local(engine, project));
}

/** For commands that need only the runs API. */
export function withApi<Result>(
  options: SharedOptions,
  use: (api: EngineProject) => Promise<Result>,
): Promise<Result> {
  return withEither(options, use, (engine, project) => use(engine.project(project, { via: "cli" })));
}
