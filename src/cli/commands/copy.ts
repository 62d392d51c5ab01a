import type { Command } from "commander";
import type { SharedOptions } from "../options.ts";

export default function (program: Command): void {
  program
    .command("copy")
    .description("move a SQLite store, with its unfinished runs, into Postgres")
    .requiredOption("--to <url>", "a postgres:// URL whose schema has no runs")
    .action(async (options: SharedOptions & { to: string }) => (await import("../copy.ts")).copy(options));
}
