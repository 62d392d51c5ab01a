import type { Command } from "commander";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  program
    .command("run")
    .description("run a workflow here, and print its output as JSON")
    .argument("<file>", "a file that exports the workflow")
    .argument("[args...]", "for the workflow's `prepare`; put -- before any that look like options")
    .option("--input <json|@file>", "the run's input")
    .option("--key <key>", "an idempotency key: the same key gives the same run")
    .option("--timeout <duration>", "a deadline for the run, such as 10m", numeric)
    .option("--continue <run>", "take up a run that was interrupted, or that ended without success")
    .option("--from <step>", "with --continue: do this step and those after it again")
    .option("--workflow <name>", "which workflow, when the file exports several")
    .action(async (file, args, options) => (await import("../run/run.ts")).run(file, args, options));
}
