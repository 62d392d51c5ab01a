import type { Command } from "commander";

export default function (program: Command): void {
  program
    .command("workflows")
    .description("list the workflows that can be started")
    .action(async (options) => (await import("../server/workflows.ts")).workflows(options));
}
