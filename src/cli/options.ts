import type { Command } from "commander";

/** Every action finds these among its options, wherever on the line they were given. */
export interface SharedOptions {
  db?: string;
  project?: string;
  url?: string;
  apiKey?: string;
  json?: boolean;
}

const SHARED = [
  ["--db <db>", "a SQLite file or a postgres:// URL (default: STEPWELL_DB, then .stepwell/stepwell.db)"],
  ["--project <name>", "which project of the database (default: default)"],
  ["--url <url>", "a Stepwell server, in place of --db"],
  ["--api-key <key>", "for --url (default: STEPWELL_API_KEY)"],
  ["--json", "print the result as JSON"],
] as const;

function addTo(command: Command): void {
  for (const [flags, description] of SHARED) command.option(flags, description);
  command.commands.forEach(addTo);
}

export function addSharedOptions(program: Command): void {
  addTo(program);
  program.hook("preAction", (_, command) => {
    for (const [key, value] of Object.entries(command.optsWithGlobals())) {
      if (command.getOptionValue(key) === undefined) command.setOptionValue(key, value);
    }
  });
}

/** An option's parser for numbers and durations. Other text is passed on, for the engine to refuse by name. */
export function numeric(text: string): number | string {
  return /^-?\d+$/.test(text) ? Number(text) : text;
}
