// The one place where a command gets at runs.
import { existsSync } from "node:fs";
import { createEngine, type Engine, type EngineOptions } from "../create-engine.ts";
import type { Project } from "../engine/api/project.ts";
import { DEFAULT_DB } from "../store/open.ts";
import { DEFAULT_PROJECT } from "../values/defaults.ts";
import { messageOf, StepwellError } from "../values/errors.ts";
import type { SharedOptions } from "./options.ts";
import { note } from "./output.ts";

export interface OpenOptions extends Omit<EngineOptions, "db"> {
  /** Make the database if there is none. Default false, so that a mistyped path leaves nothing behind. */
  create?: boolean;
}

export const reportTrouble = (error: unknown) => note(`stepwell: ${messageOf(error)}`, "yellow");

export function dbOf(options: SharedOptions): string {
  return options.db ?? (process.env.STEPWELL_DB || DEFAULT_DB);
}

/** The database that the options name, which must be there. */
export function existingDb(options: SharedOptions): string {
  const db = dbOf(options);
  if (db.includes("://") || existsSync(db)) return db;
  throw new StepwellError(
    "no_database",
    `There is no database at ${db}. Name yours with --db or STEPWELL_DB, or start a run with \`stepwell run\`.`,
  );
}

/** For commands that need the database itself. The engine is closed when `use` ends. */
export async function withEngine<Result>(
  options: SharedOptions,
  { create = false, ...engineOptions }: OpenOptions,
  use: (engine: Engine) => Promise<Result>,
): Promise<Result> {
  const db = dbOf(options);
  // A command that brings no workflows only passes by, and must take up no work.
  const drive = engineOptions.workflows ? "all" : "started";
  const engine = await createEngine({ db, create, drive, onError: reportTrouble, ...engineOptions });
  try {
    return await use(engine);
  } finally {
    await engine.close();
  }
}

/** For commands that need only the runs API. */
export function withApi<Result>(
  options: SharedOptions,
  use: (api: Project) => Promise<Result>,
): Promise<Result> {
  return withEngine(options, {}, (engine) => use(engine.project(DEFAULT_PROJECT, { via: "cli" })));
}
