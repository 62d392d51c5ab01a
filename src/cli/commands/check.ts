import type { Command } from "commander";

export default function (program: Command): void {
  program
    .command("check")
    .description("say which unfinished runs new code would block, without running or writing anything")
    .argument("<paths...>", "the files and folders that hold the new code")
    .action(async (paths, options) => (await import("../check.ts")).check(paths, options));
}
