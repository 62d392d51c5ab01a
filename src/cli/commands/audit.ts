import type { Command } from "commander";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  program
    .command("audit")
    .description("show who read or commanded runs through a server, latest first")
    .option("--action <name>", "only this operation, such as get_run")
    .option("--target <id>", "only entries about this run, workflow or key")
    .option("--key-id <id>", "only what this key did")
    .option("--limit <number>", "at most so many (default: 50)", numeric)
    .option("--cursor <cursor>", "go on from an earlier page")
    .action(async (options) => (await import("../server/audit.ts")).audit(options));
}
