import type { Command } from "commander";

export default function (program: Command): void {
  program
    .command("init")
    .description("make a starter project, leaving every file that is there as it is")
    .argument("[folder]", "where to make it", ".")
    .option("--retention <duration>", "how long its app keeps ended runs, such as 30d (default: for ever)")
    .action(async (folder, options) => (await import("../init/init.ts")).init(folder, options));
}
