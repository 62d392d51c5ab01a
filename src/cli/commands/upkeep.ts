import type { Command } from "commander";

export default function (program: Command): void {
  program
    .command("erase")
    .description("delete a person's ended runs and parked events")
    .argument("<subject>", "as given when the runs were started")
    .action(async (subject, options) => (await import("../upkeep/erase.ts")).erase(subject, options));
  program
    .command("backup")
    .description("take a consistent copy of the store while it is in use")
    .argument("<folder>", "a folder that does not exist yet")
    .action(async (folder, options) => (await import("../upkeep/backup.ts")).backup(folder, options));
  program
    .command("doctor")
    .description("check the store and its runs, and say what to do about each problem")
    .option("--free-disk-gb <number>", "the free disk of a Postgres server on another machine")
    .action(async (options) => (await import("../upkeep/doctor.ts")).doctor(options));
}
