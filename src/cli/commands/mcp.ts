import type { Command } from "commander";

export default function (program: Command): void {
  program
    .command("mcp")
    .description("serve runs to a model over MCP, on standard input and output")
    .argument("[paths...]", "files and folders that hold workflows for this process to run")
    .option(
      "--scope <scope>",
      "read, execute, or admin to manage apps too (default: execute); with --url, the key decides",
    )
    .action(async (paths, options) => (await import("../mcp.ts")).mcp(paths, options));
}
