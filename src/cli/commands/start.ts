import type { Command } from "commander";
import { numeric } from "../options.ts";

export default function (program: Command): void {
  program
    .command("start")
    .description("start a run for a server or app to work on, and print its id")
    .argument("<workflow>", "a name from `stepwell workflows`")
    .option("--input <json|@file>", "the run's input")
    .option("--key <key>", "an idempotency key: the same key gives the same run")
    .option("--timeout <duration>", "a deadline for the run, such as 10m", numeric)
    .option("--delay <duration>", "begin after this long", numeric)
    .option("--priority <number>", "from -100 to 100", numeric)
    .option("--subject <id>", "the person whose data the run holds")
    .option("--wait", "wait for the run to end, and print its output as JSON")
    .action(async (name, options) => (await import("../server/workflows.ts")).start(name, options));
}
